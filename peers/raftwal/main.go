// Command commitlab-driver-raft-wal serves hashicorp/raft-wal, with one log for each queue.
package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"

	"github.com/hashicorp/raft"
	wal "github.com/hashicorp/raft-wal"

	"example.com/commitlab/peers/internal/peer"
	"example.com/commitlab/store"
)

func main() {
	peer.Main(store.Driver{
		Name:     "raft-wal",
		Note:     "raft-wal syncs every append, and writers do not share a sync.",
		Promises: []store.Promise{store.Power},
		Describe: func(config store.Config) (store.Offer, error) {
			_, settings, err := configure(config)
			return store.Offer{Settings: settings, Claims: []store.Claim{store.Overlap, store.Truncate, store.AtomicBatches}}, err
		},
		Open: store.FromLog(open),
	}, "github.com/hashicorp/raft-wal")
}

func configure(config store.Config) (segmentSize int, settings map[string]string, err error) {
	var flags flag.FlagSet
	flags.IntVar(&segmentSize, "SegmentSize", cmp.Or(int(config.LogFileBytes), wal.DefaultSegmentSize), "")
	settings, err = peer.Override(&flags, config.Options)
	if err == nil && (segmentSize < 1 || segmentSize > math.MaxInt32) {
		err = fmt.Errorf("option SegmentSize=%d: it must be from 1 to %d", segmentSize, math.MaxInt32)
	}
	return segmentSize, settings, err
}

func open(config store.Config) (store.Log, error) {
	segmentSize, _, err := configure(config)
	if err != nil {
		return nil, err
	}
	found, err := os.ReadDir(config.Dir)
	if err != nil {
		return nil, err
	}
	opened, err := wal.Open(config.Dir, wal.WithSegmentSize(segmentSize))
	if err != nil {
		return nil, err
	}
	l := &log{WAL: opened}
	for _, file := range found {
		l.inherited = append(l.inherited, filepath.Join(config.Dir, file.Name()))
	}
	if len(found) > 0 {
		l.inherited = append(l.inherited, config.Dir)
	}
	return l, nil
}

// log keeps the entry at offset n under the library's index n + 1.
//
// An emptied Raft log forgets its index, by design: Raft has it in its snapshot. So an
// expiry leaves the last entry that it covers in the library, and the log starts after
// that one. No truncation can then empty a log that does not start at offset 0.
type log struct {
	*wal.WAL
	inherited []string // What an earlier process left, until the first Sync.
}

func (l *log) Append(entries [][]byte) (int64, error) {
	last, err := l.LastIndex()
	if err != nil {
		return 0, err
	}
	batch := make([]*raft.Log, len(entries))
	for i, entry := range entries {
		batch[i] = &raft.Log{Index: last + 1 + uint64(i), Term: 1, Data: entry}
	}
	return int64(last), l.StoreLogs(batch)
}

func (l *log) Read(offset int64) ([]byte, error) {
	var entry raft.Log
	err := l.GetLog(uint64(offset)+1, &entry)
	return entry.Data, err
}

func (l *log) Bounds() (low, end int64, err error) {
	first, firstErr := l.FirstIndex()
	last, lastErr := l.LastIndex()
	if first > 1 {
		low = int64(first)
	}
	return low, int64(last), errors.Join(firstErr, lastErr)
}

func (l *log) Expire(before int64) error { return l.DeleteRange(1, uint64(before)-1) }

func (l *log) Truncate(end int64) error {
	last, err := l.LastIndex()
	if err != nil {
		return err
	}
	return l.DeleteRange(uint64(end)+1, last)
}

// Sync has no counterpart in the library, which syncs each append before it returns. But
// the protocol's sync also covers what was recovered, and a killed process may have left
// that unsynced. So the first Sync syncs the files that were there before the log opened.
func (l *log) Sync() error {
	for _, path := range l.inherited {
		file, err := os.Open(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue // The library has deleted that segment since.
		}
		if err != nil {
			return err
		}
		if err := errors.Join(file.Sync(), file.Close()); err != nil {
			return err
		}
	}
	l.inherited = nil
	return nil
}
