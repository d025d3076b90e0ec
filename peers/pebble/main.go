// Command commitlab-driver-pebble serves Pebble as one log for each queue.
package main

import (
	"cmp"
	"flag"

	"github.com/cockroachdb/pebble/v2"

	"example.com/commitlab/peers/internal/peer"
	"example.com/commitlab/store"
)

func main() {
	peer.Main(store.Driver{
		Name: "pebble",
		Note: "Pebble is a sorted key-value store, built here without cgo. Compactions still owed at the end of a run are not timed.",
		// Unsynced writes wait in the process's own buffer, so nothing keeps kill but a sync.
		Promises: []store.Promise{store.Power, store.None},
		Describe: func(config store.Config) (store.Offer, error) {
			s, err := configure(config)
			claims := []store.Claim{store.Overlap, store.Truncate, store.AtomicBatches, store.BodyChecksums}
			if s.sync {
				claims = append(claims, store.Pipelining)
			}
			return store.Offer{Settings: s.effective, Claims: claims}, err
		},
		Open: open,
	}, "github.com/cockroachdb/pebble/v2")
}

const (
	minMemTableBytes = 4 << 10
	// Small memtables get their log files recycled early, and a sync of blocks
	// that were written before needs no journal commit.
	syncedMemTableBytes   = 4 << 20
	unsyncedMemTableBytes = 64 << 20
)

type settings struct {
	options   *pebble.Options
	sync      bool
	effective map[string]string
}

func configure(config store.Config) (s settings, err error) {
	o := &pebble.Options{Logger: quietLogger{pebble.DefaultLogger}}
	synced := config.Promise == store.Power
	memTable, cache := uint64(unsyncedMemTableBytes), int64(256<<20)
	if synced {
		memTable = syncedMemTableBytes
	}
	if config.LogFileBytes > 0 {
		memTable = min(memTable, uint64(max(config.LogFileBytes, minMemTableBytes)))
		cache = min(cache, max(16*config.LogFileBytes, 1<<20))
	}
	var compress bool
	separation := pebble.ValueSeparationPolicy{MinimumSize: 256, MaxBlobReferenceDepth: 100, TargetGarbageRatio: 1}

	var flags flag.FlagSet
	flags.BoolVar(&s.sync, "Sync", synced, "")
	flags.BoolVar(&o.DisableWAL, "DisableWAL", !synced, "")
	flags.Uint64Var(&o.MemTableSize, "MemTableSize", memTable, "")
	flags.IntVar(&o.MemTableStopWritesThreshold, "MemTableStopWritesThreshold", 4, "")
	flags.IntVar(&o.L0CompactionThreshold, "L0CompactionThreshold", 4, "")
	flags.IntVar(&o.L0StopWritesThreshold, "L0StopWritesThreshold", 1000, "")
	flags.Int64Var(&o.CacheSize, "CacheSize", cache, "")
	flags.Int64Var(&o.MaxManifestFileSize, "MaxManifestFileSize", cmp.Or(config.LogFileBytes, 128<<20), "")
	flags.Uint64Var((*uint64)(&o.FormatMajorVersion), "FormatMajorVersion", uint64(pebble.FormatNewest), "")
	flags.BoolVar(&compress, "Compression", false, "")
	flags.BoolVar(&separation.Enabled, "ValueSeparation", true, "")
	s.effective, err = peer.Override(&flags, config.Options)

	if !compress {
		o.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionNone })
	}
	o.Experimental.ValueSeparationPolicy = func() pebble.ValueSeparationPolicy { return separation }
	s.options = o
	return s, err
}

// quietLogger leaves the driver's last lines of output to errors.
type quietLogger struct{ pebble.Logger }

func (quietLogger) Infof(string, ...any) {}
