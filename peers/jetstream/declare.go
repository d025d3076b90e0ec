package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"
)

// declaredFile is an empty file that the driver makes once the server has acknowledged
// the creation of every stream. From then on a missing stream is the server's fault.
// The driver does not sync it, since that would also save names that the server left unsynced.
const declaredFile = "streams-declared"

// declare creates the streams of a new folder. It never creates one a second time: the
// new stream would take over the old one's blocks, and hide that the server had lost it.
func (s *streams) declare() error {
	marker := filepath.Join(s.dir, declaredFile)
	_, err := os.Stat(marker)
	if errors.Is(err, fs.ErrNotExist) {
		if err := s.eachStream(s.create); err != nil {
			return err
		}
		err = os.WriteFile(marker, nil, 0o644)
	}
	if err != nil {
		return err
	}
	return s.eachStream(s.configure)
}

func (s *streams) eachStream(do func(*queueStream) error) error {
	var group errgroup.Group
	group.SetLimit(apiRequests)
	for queue := range s.queues {
		q := &s.queues[queue]
		group.Go(func() error {
			if err := do(q); err != nil {
				return fmt.Errorf("%s: %w", q.name, err)
			}
			return nil
		})
	}
	return group.Wait()
}

func (s *streams) wantedConfig(q *queueStream) jetstream.StreamConfig {
	return jetstream.StreamConfig{Name: q.name, AllowDirect: true, AllowAtomicPublish: s.atomicBatches}
}

// create makes the queue's stream, unless an open that was interrupted has made it.
func (s *streams) create(q *queueStream) error {
	_, err := q.client.Stream(context.Background(), q.name)
	if !errors.Is(err, jetstream.ErrStreamNotFound) {
		return err
	}
	config := s.wantedConfig(q)
	if s.smallBlocks {
		// The server sizes blocks from a stream's limit, and keeps that size
		// when the limit is lifted, until it restarts.
		config.MaxBytes = server.FileStoreMinBlkSize
	}
	_, err = q.client.CreateStream(context.Background(), config)
	return err
}

// configure lifts the limit that create set, and applies a changed allow_atomic.
func (s *streams) configure(q *queueStream) error {
	stream, err := q.client.Stream(context.Background(), q.name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return errors.New("an acknowledged stream was not recovered")
	}
	if err != nil {
		return err
	}
	if found := stream.CachedInfo().Config; found.MaxBytes > 0 || found.AllowAtomicPublish != s.atomicBatches {
		_, err = q.client.UpdateStream(context.Background(), s.wantedConfig(q))
	}
	return err
}
