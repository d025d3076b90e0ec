package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"example.com/commitlab/store"
)

const defaultSegmentBytes = 16 << 20

// shelf is an open store. Its queues share nothing.
type shelf []*queue

func open(config store.Config) (store.Store, error) {
	dirs := make([]string, config.Queues())
	for i := range dirs {
		dirs[i] = filepath.Join(config.Dir, strconv.Itoa(i))
		if err := os.MkdirAll(dirs[i], 0o755); err != nil {
			return nil, err
		}
	}
	if err := syncDir(config.Dir); err != nil {
		return nil, err
	}
	var s shelf
	for i, dir := range dirs {
		q := &queue{
			dir:          dir,
			segmentBytes: cmp.Or(config.LogFileBytes, defaultSegmentBytes),
			syncAppends:  config.Promise == store.Power,
		}
		s = append(s, q)
		if err := q.restore(); err != nil {
			return nil, errors.Join(fmt.Errorf("queue %d: %w", i, err), s.Abandon())
		}
	}
	return s, nil
}

func (s shelf) Append(queue int, messages []store.Message) (int64, error) {
	return s[queue].append(messages)
}

func (s shelf) Read(queue int, from int64, visit func(int64, store.Message)) error {
	return s[queue].read(from, visit)
}

func (s shelf) Bounds(queue int) (low, end int64, err error) {
	return s[queue].bounds()
}

func (s shelf) Truncate(queue int, end int64) error {
	return s[queue].truncate(end)
}

func (s shelf) Expire(before []int64) error {
	return s.each(func(i int, q *queue) error { return q.expire(before[i]) })
}

func (s shelf) Sync() error {
	return s.each(func(_ int, q *queue) error { return q.sync() })
}

func (s shelf) Close() error {
	return s.each(func(_ int, q *queue) error { return q.close() })
}

func (s shelf) Abandon() error {
	return s.each(func(_ int, q *queue) error { return q.release() })
}

// each visits every queue, even after an error.
func (s shelf) each(do func(int, *queue) error) error {
	var failures []error
	for i, q := range s {
		if err := do(i, q); err != nil {
			failures = append(failures, fmt.Errorf("queue %d: %w", i, err))
		}
	}
	return errors.Join(failures...)
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
