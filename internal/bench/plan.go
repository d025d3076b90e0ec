package bench

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"example.com/commitlab/internal/bench/machine"
	benchresult "example.com/commitlab/internal/bench/result"
	"example.com/commitlab/internal/driver"
	"example.com/commitlab/internal/text/plain"
	"example.com/commitlab/internal/text/units"
	"example.com/commitlab/store"
	"example.com/commitlab/store/protocol"
	"example.com/commitlab/workloads"
)

const (
	// A run may write this much for each second of its duration, unless told otherwise.
	defaultBytesPerSecond = 1 << 30
	leastDefaultBytes     = 512 << 20
	leastRoomBytes        = 8 << 20

	// Guesses at what a store adds to a body, and needs for an empty queue.
	messageOverheadBytes = 128
	queueOverheadBytes   = 16 << 10

	// shortestScaledWarmup is about what a JVM needs, however short the run.
	shortestScaledWarmup = 2 * time.Second
	endless              = 30 * 24 * time.Hour
)

// load is one workload under one promise at one point of a sweep: what the
// stores of one table are given.
type load struct {
	workloads.Workload
	id       benchresult.BenchCase // with no store
	maxBytes int64                 // for one run
}

func (l *load) note(format string, args ...any) {
	l.Notes = append(slices.Clip(l.Notes), fmt.Sprintf(format, args...))
}

// messageBytes is the disk space that one message is taken to need, timings included.
func (l *load) messageBytes() float64 {
	return l.MeanSize() + messageOverheadBytes + float64(protocol.TimingSize*l.ConsumerGroups)
}

func (l *load) messagesIn(bytes int64) int64 { return max(1, int64(float64(bytes)/l.messageBytes())) }

func (l *load) meanBatch() float64 {
	sum := 0
	for _, size := range l.BatchSizes {
		sum += size
	}
	return float64(sum) / float64(len(l.BatchSizes))
}

func (l *load) historyMessages() int64 { return int64(float64(l.HistoryBytes) / l.MeanSize()) }

func (l *load) retainedMessages() int64 { return int64(float64(l.RetentionBytes) / l.MeanSize()) }

func (l *load) backlogMessages() int64 {
	return int64(float64(l.BacklogBytes) / l.MeanSize() / float64(max(1, l.ConsumerGroups)))
}

// planLoads lists the loads in the order in which they run.
func planLoads(o Options) ([]*load, error) {
	knob, values, err := parseSweep(o.Sweep)
	if err != nil {
		return nil, err
	}
	var loads []*load
	taken := map[string]bool{}
	for _, source := range o.Workloads {
		base, err := loadScaled(source, o)
		if err != nil {
			return nil, err
		}
		name := base.Name
		for n := 2; taken[name]; n++ {
			name = fmt.Sprintf("%s (%d)", base.Name, n)
		}
		taken[name] = true
		promises := o.Promises
		if len(promises) == 0 {
			promises = []string{string(cmp.Or(base.Promise, store.Kill))}
		}
		for _, promise := range promises {
			for _, value := range values {
				l := base
				l.id = benchresult.BenchCase{Workload: name, Promise: promise, Knob: knob, Value: value}
				if err := l.applyCase(); err != nil {
					return nil, err
				}
				loads = append(loads, &l)
			}
		}
	}
	return loads, nil
}

// applyCase gives the workload the promise and the sweep's value that its id names.
func (l *load) applyCase() (err error) {
	l.Promise, err = driver.ParsePromise(l.id.Promise)
	if err != nil {
		return err
	}
	if l.id.Knob != "" {
		knobs[l.id.Knob].set(&l.Workload, l.id.Value)
	}
	if err := l.Check(); err != nil {
		return fmt.Errorf("%s, with the flags given: %w", l, err)
	}
	return nil
}

func (l *load) String() string {
	text := fmt.Sprintf("%s under %s", plain.Line(l.id.Workload), l.id.Promise)
	if point := l.id.Point(); point != "" {
		text += " at " + point
	}
	return text
}

// loadScaled reads a workload and applies --rate, --duration and --warmup. Files
// written for a cluster ask for minutes of warm-up and a backlog of many GiB, so
// those shrink along with the duration and the rate, and a note says so.
func loadScaled(source string, o Options) (l load, err error) {
	l.Workload, err = workloads.Load(source)
	if err != nil {
		return l, err
	}
	file := l.Workload
	if o.Rate == "0" {
		l.Rate, l.FindRate = 0, true
	} else if o.Rate != "" {
		l.Rate, err = parseRate(o.Rate)
		if err != nil {
			return l, fmt.Errorf("--rate: %w", err)
		}
		l.FindRate = false
	}
	l.Duration = cmp.Or(o.Duration, l.Duration)
	shrink := 1.0
	if l.Duration < file.Duration {
		shrink = float64(l.Duration) / float64(file.Duration)
	}
	if o.Warmup != nil {
		l.Warmup = *o.Warmup
	} else if l.Duration != file.Duration {
		scaled := time.Duration(float64(file.Warmup) * float64(l.Duration) / float64(cmp.Or(file.Duration, endless)))
		l.Warmup = min(file.Warmup, max(scaled.Round(time.Millisecond), min(l.Duration, shortestScaledWarmup)))
	}
	if 0 < l.Rate && l.Rate < file.Rate {
		shrink *= l.Rate / file.Rate
	}
	l.BacklogBytes = int64(float64(l.BacklogBytes) * shrink)
	l.noteScaling(file)
	return l, nil
}

func (l *load) noteScaling(file workloads.Workload) {
	changed := func(what, from, to string) {
		if from != to {
			l.note("%s scaled from %s to %s", what, from, to)
		}
	}
	changed("duration", durationText(file.Duration), durationText(l.Duration))
	changed("warm-up", file.Warmup.String(), l.Warmup.String())
	changed("rate", rateText(file), rateText(l.Workload))
	changed("backlog", units.Bytes(float64(file.BacklogBytes)), units.Bytes(float64(l.BacklogBytes)))
}

func durationText(d time.Duration) string {
	if d == 0 {
		return "endless"
	}
	return d.String()
}

func rateText(w workloads.Workload) string {
	switch {
	case w.FindRate:
		return "the highest sustainable"
	case w.Rate == 0:
		return "flat out"
	}
	return units.Count(w.Rate) + " messages/s"
}

// fit bounds the load in bytes, or says why it cannot run on this machine.
func (l *load) fit(m benchresult.Machine, dir string, maxBytes int64) error {
	if l.Promise == store.Power && machine.InMemory(m) {
		return fmt.Errorf("%s: %s is on %s, where a sync does nothing; choose a --dir on a disk", l, dir, m.FileSystem)
	}
	// Half is left for stores that write everything twice.
	fixed := float64(l.historyMessages())*l.messageBytes() + float64(l.Queues())*queueOverheadBytes + float64(l.LogFileBytes)
	fixed += float64(l.retainedMessages()) * l.messageBytes()
	room := m.FreeBytes/2 - int64(fixed)
	if needed := max(maxBytes, leastRoomBytes); room < needed {
		return fmt.Errorf("%s needs %s free in %s, which has %s; free some space, or choose another --dir or a lower --max-bytes",
			l, units.Bytes(2*(fixed+float64(needed))), dir, units.Bytes(float64(m.FreeBytes)))
	}
	l.Duration = cmp.Or(l.Duration, endless)
	byDuration := max(leastDefaultBytes, int64(l.Duration.Seconds()*defaultBytesPerSecond))
	l.maxBytes = cmp.Or(maxBytes, min(room/2, byDuration))
	if allowed := l.messagesIn(l.maxBytes / 2); l.backlogMessages() > allowed {
		before := l.BacklogBytes
		l.BacklogBytes = int64(float64(before) * float64(allowed) / float64(l.backlogMessages()))
		l.note("backlog cut from %s to %s, to fit the limit of %s a run (--max-bytes)",
			units.Bytes(float64(before)), units.Bytes(float64(l.BacklogBytes)), units.Bytes(float64(l.maxBytes)))
	}
	return nil
}
