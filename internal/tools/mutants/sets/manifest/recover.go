package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"example.com/commitlab/store"
)

const defaultSegmentBytes = 4 << 20

func open(config store.Config) (*logStore, error) {
	s := &logStore{
		dir:          config.Dir,
		syncAppends:  config.Promise == store.Power,
		segmentBytes: config.LogFileBytes,
		queues:       make([]index, config.Queues()),
	}
	if s.segmentBytes <= 0 {
		s.segmentBytes = defaultSegmentBytes
	}
	s.synced = sync.NewCond(&s.mu)
	if err := s.load(); err != nil {
		return nil, errors.Join(err, closeSegments(s.segments))
	}
	return s, nil
}

func (s *logStore) load() error {
	m, err := loadManifest(s.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return s.create()
	}
	if err != nil {
		return err
	}
	if len(m.Lows) != len(s.queues) {
		return fmt.Errorf("the store has %d queues, not %d", len(m.Lows), len(s.queues))
	}
	for i, listed := range m.Segments {
		if err := s.replay(listed, i == len(m.Segments)-1); err != nil {
			return fmt.Errorf("segment %d: %w", listed.ID, err)
		}
	}
	for i := range s.queues {
		q := &s.queues[i]
		q.low = m.Lows[i]
		if !q.dense() {
			return fmt.Errorf("the offsets of queue %d: %w", i, errDamaged)
		}
		q.visible = q.next()
	}
	// The last process may have renamed this manifest without making that durable.
	if err := newManifest(s.segments, s.lows()).save(s.dir); err != nil {
		return err
	}
	return s.removeUnlisted()
}

// create starts a new store, unless the folder holds messages.
func (s *logStore) create() error {
	files, err := os.ReadDir(s.dir)
	if err != nil {
		return err
	}
	for _, file := range files {
		info, err := file.Info()
		if err != nil {
			return err
		}
		if filepath.Ext(file.Name()) == ".log" && info.Size() > 0 {
			return fmt.Errorf("%s has records, but there is no manifest", file.Name())
		}
	}
	first, err := createSegment(s.dir, 1)
	if err != nil {
		return err
	}
	s.segments = []*segment{first}
	return newManifest(s.segments, s.lows()).save(s.dir)
}

// replay opens a segment and adds its records to the queues.
func (s *logStore) replay(listed listedSegment, active bool) error {
	file, err := os.OpenFile(logPath(s.dir, listed.ID), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	g := &segment{id: listed.ID, size: listed.Size, file: file}
	s.segments = append(s.segments, g)

	var entries []entry
	if active {
		entries, err = s.recoverActive(g)
		s.unsealed = entries
	} else {
		entries, err = s.readSealed(g)
	}
	if err != nil {
		return err
	}
	for _, e := range entries {
		if e.queue >= len(s.queues) {
			return errDamaged
		}
		s.queues[e.queue].apply(g, e)
	}
	return nil
}

func (s *logStore) readSealed(g *segment) ([]entry, error) {
	entries, end, err := readHint(s.dir, g.id)
	if err != nil || end == g.size {
		return entries, err
	}
	data, err := io.ReadAll(g.file)
	if err != nil {
		return nil, err
	}
	entries, end = scan(data, g.id)
	if end < g.size {
		return nil, fmt.Errorf("byte %d: %w", end, errDamaged)
	}
	return entries, nil
}

// recoverActive drops the torn tail of the active segment, and makes the rest durable.
func (s *logStore) recoverActive(g *segment) ([]entry, error) {
	content, err := io.ReadAll(g.file)
	if err != nil {
		return nil, fmt.Errorf("reading the tail of the log: %w", err)
	}
	entries, valid := scan(content, g.id)
	g.size = valid
	if err := g.file.Truncate(valid); err != nil {
		return nil, err
	}
	// A failed fsync leaves pages readable but clean. Only a new write saves them.
	if _, err := g.file.WriteAt(content[:valid], 0); err != nil {
		return nil, err
	}
	return entries, g.file.Sync()
}

// removeUnlisted deletes what an unfinished roll or expiry left behind.
func (s *logStore) removeUnlisted() error {
	listed := map[string]bool{}
	for _, g := range s.segments {
		listed[logPath(s.dir, g.id)] = true
		listed[hintPath(s.dir, g.id)] = true
	}
	files, err := os.ReadDir(s.dir)
	if err != nil {
		return err
	}
	for _, file := range files {
		path := filepath.Join(s.dir, file.Name())
		kind := filepath.Ext(path)
		if listed[path] || (kind != ".log" && kind != ".hint") {
			continue
		}
		if err := removeIfPresent(path); err != nil {
			return err
		}
	}
	return nil
}
