// Command commitlab-driver-wal serves tidwall/wal, with one log for each queue.
package main

import (
	"cmp"
	"errors"
	"flag"

	"github.com/tidwall/wal"

	"example.com/commitlab/peers/internal/peer"
	"example.com/commitlab/store"
)

func main() {
	peer.Main(store.Driver{
		Name:     "wal",
		Note:     "tidwall/wal writes no checksums, and writers do not share a sync.",
		Promises: []store.Promise{store.Power, store.Kill},
		Describe: func(config store.Config) (store.Offer, error) {
			_, settings, err := configure(config)
			return store.Offer{Settings: settings, Claims: []store.Claim{store.Overlap}}, err
		},
		Open: store.FromLog(open),
	}, "github.com/tidwall/wal")
}

func configure(config store.Config) (*wal.Options, map[string]string, error) {
	options := *wal.DefaultOptions
	options.NoCopy, options.AllowEmpty = true, true
	var flags flag.FlagSet
	flags.BoolVar(&options.NoSync, "NoSync", config.Promise != store.Power, "")
	flags.IntVar(&options.SegmentSize, "SegmentSize", cmp.Or(int(config.LogFileBytes), options.SegmentSize), "")
	flags.IntVar(&options.SegmentCacheSize, "SegmentCacheSize", options.SegmentCacheSize, "")
	settings, err := peer.Override(&flags, config.Options)
	return &options, settings, err
}

func open(config store.Config) (store.Log, error) {
	options, _, err := configure(config)
	if err != nil {
		return nil, err
	}
	opened, err := wal.Open(config.Dir, options)
	if err != nil {
		return nil, err
	}
	return &log{Log: opened}, nil
}

// log numbers from 0 the entries that the library numbers from 1.
type log struct {
	*wal.Log
	batch wal.Batch
}

func (l *log) Append(entries [][]byte) (int64, error) {
	last, err := l.LastIndex()
	if err != nil {
		return 0, err
	}
	l.batch.Clear()
	for i, entry := range entries {
		l.batch.Write(last+1+uint64(i), entry)
	}
	return int64(last), l.WriteBatch(&l.batch)
}

func (l *log) Read(index int64) ([]byte, error) { return l.Log.Read(uint64(index) + 1) }

func (l *log) Bounds() (low, end int64, err error) {
	first, firstErr := l.FirstIndex()
	last, lastErr := l.LastIndex()
	return int64(first) - 1, int64(last), errors.Join(firstErr, lastErr)
}

func (l *log) Expire(before int64) error { return l.TruncateFront(uint64(before) + 1) }
