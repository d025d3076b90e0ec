// Command commitlab-driver-jetstream serves NATS JetStream's file store, with
// one stream for each queue, from a server inside this process.
package main

import (
	"flag"
	"fmt"
	"runtime"
	"time"

	"example.com/commitlab/peers/internal/peer"
	"example.com/commitlab/store"
)

func main() {
	peer.Main(store.Driver{
		Name:     "jetstream",
		Note:     "JetStream's file store is not exported, so each message also passes through a client and the server, over an in-memory pipe.",
		Promises: []store.Promise{store.Power, store.Kill},
		Describe: func(config store.Config) (store.Offer, error) {
			s, err := configure(config)
			offer := store.Offer{Settings: s.effective, Claims: []store.Claim{store.Overlap, store.BodyChecksums, store.Gaps, store.Pipelining}}
			if s.atomicBatches {
				offer.Claims = append(offer.Claims, store.AtomicBatches)
			}
			// Between its own syncs JetStream orders no writes, and it has no call that syncs.
			if config.Promise == store.Kill {
				offer.Claims = append(offer.Claims, store.NoPowerSafety)
			}
			return offer, err
		},
		Open: open,
	}, "github.com/nats-io/nats-server/v2")
}

const (
	syncAlways          = "always"
	defaultSyncInterval = "2m"
)

type settings struct {
	syncAlways    bool
	syncInterval  time.Duration
	atomicBatches bool
	smallBlocks   bool
	connections   uint
	effective     map[string]string
}

func configure(config store.Config) (s settings, err error) {
	interval := defaultSyncInterval
	if config.Promise == store.Power {
		interval = syncAlways
	}
	var flags flag.FlagSet
	flags.StringVar(&interval, "sync_interval", interval, "")
	// An atomic batch costs one sync, and a plain one a sync for each message.
	flags.BoolVar(&s.atomicBatches, "allow_atomic", config.Promise == store.Power, "")
	flags.BoolVar(&s.smallBlocks, "small_blocks", config.LogFileBytes > 0 && config.LogFileBytes < 1<<20, "")
	flags.UintVar(&s.connections, "connections", uint(runtime.GOMAXPROCS(0)), "")
	s.effective, err = peer.Override(&flags, config.Options)
	if err != nil {
		return s, err
	}
	if s.connections < 1 || s.connections > 1024 {
		return s, fmt.Errorf("option connections=%d: it must be from 1 to 1024", s.connections)
	}
	s.syncAlways = interval == syncAlways
	if !s.syncAlways {
		s.syncInterval, err = time.ParseDuration(interval)
		if err != nil || s.syncInterval < time.Millisecond {
			return s, fmt.Errorf("option sync_interval=%s: it must be %s, or a duration of 1ms or more", interval, syncAlways)
		}
	}
	return s, nil
}
