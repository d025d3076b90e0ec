package main

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// syncKey is written by each Sync. WAITAOF waits only for its own connection's writes,
// and the server's one file has this write behind all that were acknowledged before it.
const syncKey = "sync"

// statusEvery is how often a wait for a sync asks whether the server has met an error.
const statusEvery = 100 * time.Millisecond

func (s *streams) Sync() error {
	if err := s.explain(s.awaitServer()); err != nil {
		return err
	}
	// Redis has no call that syncs under appendfsync no, and none for what it recovered.
	if s.fsync == fsyncNo || s.inherited {
		if err := syncTree(s.dir); err != nil {
			return err
		}
		s.inherited = false
	}
	return nil
}

// awaitServer returns once the server has written all that it has acknowledged, and has
// synced that too if it syncs at all. A server that holds back a failed write refuses new ones.
func (s *streams) awaitServer() error {
	ctx := context.Background()
	conn := s.client.Conn()
	defer conn.Close()
	if err := conn.Set(ctx, syncKey, "", 0).Err(); err != nil || s.fsync == fsyncNo {
		return err
	}
	for {
		synced, err := conn.Do(ctx, "WAITAOF", 1, 0, statusEvery.Milliseconds()).Int64Slice()
		if err != nil || len(synced) > 0 && synced[0] > 0 {
			return err
		}
		// WAITAOF has no answer for a failed write or sync, and would wait for ever.
		status, err := conn.Info(ctx, "persistence").Result()
		if err != nil {
			return err
		}
		if strings.Contains(status, string(writeFailed)) {
			return writeFailed
		}
	}
}

// statusError is a line of the server's INFO. It is a [redis.Error], since the server said it.
type statusError string

const writeFailed statusError = "aof_last_write_status:err"

var _ redis.Error = writeFailed

func (e statusError) Error() string { return "the server reports " + string(e) }
func (statusError) RedisError()     {}

func syncTree(dir string) error {
	return filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err == nil {
			err = syncPath(path)
		}
		if errors.Is(err, fs.ErrNotExist) { // A rewrite has replaced the file.
			return nil
		}
		return err
	})
}

func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
