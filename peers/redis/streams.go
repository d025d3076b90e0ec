package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/commitlab/store"
)

const (
	// Each call in flight has a connection, so that writers share the server's sync. This
	// many fit the server's queue of 511 connections that it has yet to accept.
	connections     = 500
	messagesPerRead = 256
	field           = "m"
	// exitNotice is how long a broken connection waits for the server's last words.
	exitNotice = time.Second
)

// streams keeps queue n in the stream qn. The message at offset n has the ID 0-(n+1),
// which the server counts up itself when it is given the ID 0-*.
type streams struct {
	dir       string
	fsync     string
	server    *server
	client    *redis.Client
	inherited bool // whether an earlier server may have left files unsynced
}

func open(program string, config store.Config) (*streams, error) {
	settings, err := configure(config)
	if err != nil {
		return nil, err
	}
	sockets := os.Getenv("COMMITLAB_SOCKETS")
	if !filepath.IsAbs(sockets) {
		return nil, errors.New("COMMITLAB_SOCKETS must name a folder for the server's socket, as it does under bench and crashtest")
	}
	found, err := os.ReadDir(config.Dir)
	if err != nil {
		return nil, err
	}
	socket := filepath.Join(sockets, "redis")
	server, err := startServer(program, config.Dir, socket, settings)
	if err != nil {
		return nil, err
	}
	// No call is made twice, and none times out: the harness has deadlines of its own.
	client := redis.NewClient(&redis.Options{
		Network: "unix", Addr: socket, Protocol: 2, DisableIdentity: true,
		MaxRetries: -1, DialerRetries: 1, ReadTimeout: -2, WriteTimeout: -2,
		PoolSize: connections, PipelinePoolSize: -1, PoolTimeout: time.Hour,
	})
	return &streams{dir: config.Dir, fsync: settings[appendfsync], server: server, client: client, inherited: len(found) > 0}, nil
}

func key(queue int) string { return "q" + strconv.Itoa(queue) }

func idOf(offset int64) string { return "0-" + strconv.FormatInt(offset+1, 10) }

func offsetOf(id string) (int64, error) {
	sequence, err := strconv.ParseInt(strings.TrimPrefix(id, "0-"), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("the server gave the ID %q, which is not of the form 0-N", id)
	}
	return sequence - 1, nil
}

// explain puts the reason for the server's exit in place of a broken connection's error.
func (s *streams) explain(err error) error {
	if _, answered := errors.AsType[redis.Error](err); err == nil || answered {
		return err
	}
	select {
	case <-s.server.ended:
		if s.server.failure != nil {
			return s.server.failure
		}
	case <-time.After(exitNotice):
	}
	return err
}

func (s *streams) Append(queue int, messages []store.Message) (int64, error) {
	ctx := context.Background()
	add := func(to redis.Cmdable, m store.Message) *redis.StringCmd {
		return to.XAdd(ctx, &redis.XAddArgs{Stream: key(queue), ID: "0-*", Values: []any{field, m.Encode(nil)}})
	}
	var first *redis.StringCmd
	var err error
	if len(messages) == 1 {
		first = add(s.client, messages[0])
		err = first.Err()
	} else {
		transaction := s.client.TxPipeline()
		first = add(transaction, messages[0])
		for _, m := range messages[1:] {
			add(transaction, m)
		}
		_, err = transaction.Exec(ctx)
	}
	if err != nil {
		return 0, s.explain(err)
	}
	return offsetOf(first.Val())
}

func (s *streams) Read(queue int, from int64, visit func(int64, store.Message)) error {
	entries, err := s.client.XRangeN(context.Background(), key(queue), idOf(from), "+", messagesPerRead).Result()
	if err != nil {
		return s.explain(err)
	}
	for _, entry := range entries {
		offset, err := offsetOf(entry.ID)
		if err != nil {
			return err
		}
		value, _ := entry.Values[field].(string) // An entry without the field fails to decode.
		m, err := store.DecodeMessage([]byte(value))
		if err != nil {
			return fmt.Errorf("entry %s: %w", entry.ID, err)
		}
		visit(offset, m)
	}
	return nil
}

func (s *streams) Bounds(queue int) (low, end int64, err error) {
	info, err := s.client.XInfoStream(context.Background(), key(queue)).Result()
	if redis.HasErrorPrefix(err, "no such key") { // A stream begins with its first message.
		return 0, 0, nil
	}
	if err != nil {
		return 0, 0, s.explain(err)
	}
	last, err := offsetOf(info.LastGeneratedID)
	if err != nil || info.Length == 0 {
		return last + 1, last + 1, err
	}
	low, err = offsetOf(info.FirstEntry.ID)
	return low, last + 1, err
}

func (s *streams) Expire(before []int64) error {
	ctx := context.Background()
	trims := s.client.Pipeline()
	for queue, limit := range before {
		if limit > 0 {
			trims.XTrimMinID(ctx, key(queue), idOf(limit))
		}
	}
	_, err := trims.Exec(ctx)
	return s.explain(err)
}

func (s *streams) Close() error {
	defer s.client.Close()
	// A server that obeys closes the connection, and one that refuses says why.
	err := s.client.Do(context.Background(), "SHUTDOWN").Err()
	if _, refused := errors.AsType[redis.Error](err); refused {
		s.server.kill()
		return err
	}
	return s.server.wait()
}
