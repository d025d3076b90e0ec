package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync"
)

// Log is a plain write-ahead log, whose entries are numbered from 0. No two
// calls on one Log overlap.
type Log interface {
	// Append adds the entries and returns the index of the first. A nil error
	// acknowledges them. Their memory is reused once Append returns.
	Append(entries [][]byte) (first int64, err error)

	// Read returns an entry, which need only be valid until the next call.
	Read(index int64) ([]byte, error)

	// Bounds returns the lowest readable index, and the one after the highest.
	Bounds() (low, end int64, err error)

	// Sync makes every entry survive power loss.
	Sync() error

	// Close shuts the log down cleanly.
	Close() error
}

// LogExpirer is a [Log] that can drop old entries.
type LogExpirer interface {
	// Expire drops as many entries as it can below before, which is above the
	// log's lowest index and at most its end.
	Expire(before int64) error
}

// LogTruncater is a [Log] that can cut its tail, as it must for its store to claim [Truncate].
type LogTruncater interface {
	// Truncate makes end, which is within the log's bounds, its next index. It
	// promises what [Truncater] does.
	Truncate(end int64) error
}

// FromLog returns a [Driver.Open] that keeps each queue in a log of its own.
// For each queue it makes a durable subfolder, and calls open with that as the
// Config's Dir. Each log has a lock, so the store may always claim [Overlap].
func FromLog(open func(Config) (Log, error)) func(Config) (Store, error) {
	return func(config Config) (Store, error) {
		dirs, err := makeQueueDirs(config)
		if err != nil {
			return nil, err
		}
		var logs logStore
		for queue, dir := range dirs {
			config.Dir = dir
			log, err := open(config)
			if err != nil {
				return nil, errors.Join(fmt.Errorf("queue %d: %w", queue, err), logs.Close())
			}
			logs = append(logs, &queueLog{log: log})
		}
		return logs, nil
	}
}

func makeQueueDirs(config Config) ([]string, error) {
	dirs := make([]string, config.Queues())
	for queue := range dirs {
		dirs[queue] = filepath.Join(config.Dir, strconv.Itoa(queue))
		if err := os.MkdirAll(dirs[queue], 0o755); err != nil {
			return nil, err
		}
	}
	// Also when they were there: the process that made them may have died before its sync.
	parent, err := os.Open(config.Dir)
	if err != nil {
		return nil, err
	}
	return dirs, errors.Join(parent.Sync(), parent.Close())
}

// entriesPerRead bounds how long a reader keeps a queue's writers waiting.
const entriesPerRead = 64

type logStore []*queueLog

type queueLog struct {
	sync.Mutex
	log     Log
	encoded []byte // reused by each append, as are the entries that point into it
	entries [][]byte
}

func (s logStore) Append(queue int, messages []Message) (int64, error) {
	q := s[queue]
	q.Lock()
	defer q.Unlock()
	q.encoded, q.entries = q.encoded[:0], q.entries[:0]
	for _, m := range messages {
		start := len(q.encoded)
		q.encoded = m.Encode(q.encoded)
		q.entries = append(q.entries, q.encoded[start:len(q.encoded):len(q.encoded)])
	}
	return q.log.Append(q.entries)
}

func (s logStore) Read(queue int, from int64, visit func(int64, Message)) error {
	q := s[queue]
	q.Lock()
	defer q.Unlock()
	_, end, err := q.log.Bounds()
	if err != nil {
		return err
	}
	for offset := from; offset < min(end, from+entriesPerRead); offset++ {
		m, err := q.message(offset)
		if err != nil {
			return fmt.Errorf("offset %d: %w", offset, err)
		}
		visit(offset, m)
	}
	return nil
}

func (q *queueLog) message(offset int64) (Message, error) {
	entry, err := q.log.Read(offset)
	if err != nil {
		return Message{}, err
	}
	return DecodeMessage(entry)
}

func (s logStore) Bounds(queue int) (low, end int64, err error) {
	q := s[queue]
	q.Lock()
	defer q.Unlock()
	return q.log.Bounds()
}

func (s logStore) Expire(before []int64) error {
	return s.each(func(queue int, log Log) error {
		expirer, ok := log.(LogExpirer)
		if !ok {
			return nil
		}
		low, end, err := log.Bounds()
		if limit := min(before[queue], end); err == nil && limit > low {
			return expirer.Expire(limit)
		}
		return err
	})
}

func (s logStore) Truncate(queue int, end int64) error {
	q := s[queue]
	q.Lock()
	defer q.Unlock()
	truncater, ok := q.log.(LogTruncater)
	if !ok {
		return errors.New("the log cannot truncate: it is no store.LogTruncater")
	}
	return truncater.Truncate(end)
}

func (s logStore) Sync() error {
	return s.each(func(_ int, log Log) error { return log.Sync() })
}

func (s logStore) Close() error {
	return s.each(func(_ int, log Log) error { return log.Close() })
}

// each visits every log, even after an error, and returns the first.
func (s logStore) each(do func(queue int, log Log) error) (first error) {
	for queue, q := range s {
		q.Lock()
		err := do(queue, q.log)
		q.Unlock()
		if err != nil && first == nil {
			first = fmt.Errorf("queue %d: %w", queue, err)
		}
	}
	return first
}
