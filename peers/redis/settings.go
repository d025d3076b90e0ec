package main

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"slices"

	"example.com/commitlab/peers/internal/peer"
	"example.com/commitlab/store"
)

// The values of appendfsync.
const (
	fsyncAlways   = "always"
	fsyncEverysec = "everysec"
	fsyncNo       = "no"
)

// fsyncFor gives each promise its setting. everysec does not keep the promise kill:
// while a sync is under way it acknowledges writes that are only in its own buffer.
var fsyncFor = map[store.Promise]string{store.Power: fsyncAlways, store.Kill: fsyncNo, store.None: fsyncEverysec}

const (
	appendfsync = "appendfsync"
	corruptTail = "aof-load-corrupt-tail-max-size"

	defaultRewriteBytes = 64 << 20
	defaultHz, maxHz    = 10, 500
)

// settings are directives of redis.conf, by name.
type settings map[string]string

func configure(config store.Config) (settings, error) {
	// The server starts and finishes a rewrite only on its timer, whose usual period
	// is longer than most sessions of a crash test.
	hz := uint(defaultHz)
	if config.LogFileBytes > 0 && config.LogFileBytes < 1<<20 {
		hz = maxHz
	}
	var flags flag.FlagSet
	flags.String(appendfsync, fsyncFor[config.Promise], "")
	flags.Uint64("auto-aof-rewrite-min-size", cmp.Or(uint64(config.LogFileBytes), defaultRewriteBytes), "")
	flags.Uint("auto-aof-rewrite-percentage", 100, "")
	flags.Uint64(corruptTail, 0, "")
	flags.UintVar(&hz, "hz", hz, "")
	s, err := peer.Override(&flags, config.Options)
	switch {
	case err != nil:
		return nil, err
	case !slices.Contains([]string{fsyncAlways, fsyncEverysec, fsyncNo}, s[appendfsync]):
		return nil, fmt.Errorf("option %s=%s: it must be %s, %s or %s", appendfsync, s[appendfsync], fsyncAlways, fsyncEverysec, fsyncNo)
	case hz < 1 || hz > maxHz:
		return nil, fmt.Errorf("option hz=%d: it must be from 1 to %d", hz, maxHz)
	}
	s["appendonly"] = "yes"
	s["save"] = ""             // The server loads no snapshot while it has an append-only file.
	s["rdbcompression"] = "no" // No other peer compresses.
	return s, nil
}

func describe(config store.Config) (store.Offer, error) {
	s, err := configure(config)
	offer := store.Offer{Settings: s, Claims: []store.Claim{store.Overlap, store.AtomicBatches, store.Gaps}}
	// With this setting the server leaves syncing to the kernel, and has no call that syncs.
	if s[appendfsync] == fsyncNo && config.Promise != store.Power {
		offer.Claims = append(offer.Claims, store.NoPowerSafety)
	}
	return offer, err
}

// arguments spells the settings for redis-server's command line.
func (s settings) arguments() []string {
	var arguments []string
	for _, name := range slices.Sorted(maps.Keys(s)) {
		// Older servers do not know this one, and 0 is its default.
		if name != corruptTail || s[name] != "0" {
			arguments = append(arguments, "--"+name, s[name])
		}
	}
	return arguments
}
