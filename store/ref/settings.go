package ref

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/commitlab/refstore"
	"example.com/commitlab/store"
)

// tinyLogFile is the size up to which log files are taken to mean a crash test.
const tinyLogFile = 1 << 20

// A setting is one option that a user can override.
type setting struct {
	get func() string
	set func(string) error
}

func settingsOf(o *refstore.Options) map[string]setting {
	return map[string]setting{
		"flush":               flushSetting(&o.Flush),
		"flush-interval":      durationSetting(&o.FlushInterval),
		"checkpoint-interval": durationSetting(&o.CheckpointInterval),
		"prepare-ahead":       numberSetting(&o.PrepareAhead),
		"mapped-queue-files":  numberSetting(&o.MappedQueueFiles),
		"max-message-size":    numberSetting(&o.MaxMessageSize),
		"log-file-size":       numberSetting(&o.LogFileSize),
		"queue-file-entries":  numberSetting(&o.QueueFileEntries),
	}
}

func flushSetting(mode *refstore.FlushMode) setting {
	names := []string{refstore.AsyncFlush: "async", refstore.SyncFlush: "sync"}
	return setting{
		get: func() string { return names[*mode] },
		set: func(text string) error {
			if !slices.Contains(names, text) {
				return errors.New("want sync or async")
			}
			*mode = refstore.FlushMode(slices.Index(names, text))
			return nil
		},
	}
}

func durationSetting(d *time.Duration) setting {
	return setting{
		get: func() string { return d.String() },
		set: func(text string) (err error) {
			*d, err = time.ParseDuration(text)
			if err != nil || *d <= 0 {
				return errors.New("want a positive duration, such as 500ms")
			}
			return nil
		},
	}
}

func numberSetting[N int | int64](n *N) setting {
	return setting{
		get: func() string { return strconv.FormatInt(int64(*n), 10) },
		set: func(text string) error {
			parsed, err := strconv.ParseInt(text, 10, 32)
			if err != nil || parsed <= 0 {
				return errors.New("want a positive whole number below 2^31")
			}
			*n = N(parsed)
			return nil
		},
	}
}

func optionsFor(config store.Config) (refstore.Options, error) {
	o := refstore.Options{
		LogFileSize:        cmp.Or(config.LogFileBytes, refstore.DefaultLogFileSize),
		QueueFileEntries:   cmp.Or(config.QueueFileEntries, refstore.DefaultQueueFileEntries),
		MaxMessageSize:     refstore.DefaultMaxMessageSize,
		FlushInterval:      refstore.DefaultFlushInterval,
		CheckpointInterval: refstore.DefaultCheckpointInterval,
		PrepareAhead:       refstore.DefaultPrepareAhead,
		MappedQueueFiles:   refstore.DefaultMappedQueueFiles,
	}
	if config.Promise == store.Power {
		o.Flush = refstore.SyncFlush
	}
	if o.LogFileSize <= tinyLogFile {
		// A crash test's runs are brief, and should still see flushes,
		// checkpoints, preparation in steps, and evictions.
		o.FlushInterval, o.CheckpointInterval = 3*time.Millisecond, 5*time.Millisecond
		o.PrepareAhead, o.MappedQueueFiles = 8<<10, 4
	}
	settings := settingsOf(&o)
	for _, name := range slices.Sorted(maps.Keys(config.Options)) {
		s, known := settings[name]
		if !known {
			return o, fmt.Errorf("refstore has no option %q; it has %s", name, strings.Join(slices.Sorted(maps.Keys(settings)), ", "))
		}
		if err := s.set(config.Options[name]); err != nil {
			return o, fmt.Errorf("refstore option %s=%q: %w", name, config.Options[name], err)
		}
	}
	o.BatchQueueFileEntries = o.QueueFileEntries
	return o, nil
}

func describe(config store.Config) (store.Offer, error) {
	options, err := optionsFor(config)
	if err != nil {
		return store.Offer{}, err
	}
	offer := store.Offer{
		Settings: map[string]string{},
		Claims:   []store.Claim{store.DurableRecovery, store.FullChecksums, store.RocketMQFormat, store.Overlap},
	}
	for name, s := range settingsOf(&options) {
		offer.Settings[name] = s.get()
	}
	// The claim goes with the promise, so that an override that breaks it is caught.
	if config.Promise == store.Power {
		offer.Claims = append(offer.Claims, store.SeenStays)
	}
	return offer, nil
}
