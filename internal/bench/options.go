package bench

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"example.com/commitlab/internal/text/units"
	"example.com/commitlab/workloads"
)

// Options say what to measure. The strings are as the user wrote them.
type Options struct {
	Stores, Workloads []string
	Promises          []string // none means each workload's own, else kill
	StoreOptions      []string // each STORE.KEY=VALUE

	// These replace the workloads' own, unless they are zero.
	Duration time.Duration
	Warmup   *time.Duration
	Rate     string
	Sweep    string // KNOB=V1,V2,...

	Runs       int
	Seed       uint64
	MaxBytes   int64         // for each run; 0 chooses by the duration
	Timeout    time.Duration // for each call to a driver, on top of the work that it was given
	CountSyncs bool

	Dir, Out string
	Command  []string // for the record

	// Progress, if set, is told of each step as it starts, and the share done.
	Progress func(done float64, doing string)
}

const maxRuns = 1000

func (o Options) check() error {
	switch {
	case len(o.Stores) == 0 || len(o.Workloads) == 0:
		return errors.New("a --store and a --workload are needed")
	case o.Runs < 1 || o.Runs > maxRuns:
		return fmt.Errorf("--runs %d: it must be from 1 to %d", o.Runs, maxRuns)
	case o.Timeout <= 0:
		return fmt.Errorf("--op-timeout %v: it must be above 0", o.Timeout)
	case o.Rate != "" && strings.HasPrefix(o.Sweep, "rate="):
		return fmt.Errorf("--rate and --sweep %s contradict each other", o.Sweep)
	}
	for flag, values := range map[string][]string{"workload": o.Workloads, "promise": o.Promises} {
		for i, value := range values {
			if slices.Contains(values[:i], value) {
				return fmt.Errorf("--%s %s is given twice", flag, value)
			}
		}
	}
	return nil
}

// parseRate reads a number of messages a second, or "max", for which it returns 0.
func parseRate(text string) (float64, error) {
	if text == "max" {
		return 0, nil
	}
	rate, err := units.ParseCount(text)
	if err != nil || rate <= 0 {
		return 0, fmt.Errorf("%q is not a rate such as 5000, 50k, 1.5M or max", text)
	}
	return rate, nil
}

func parseCount(text string) (float64, error) {
	count, err := strconv.ParseUint(text, 10, 31)
	if err != nil || count == 0 {
		return 0, fmt.Errorf("%q is not a count such as 1 or 64", text)
	}
	return float64(count), nil
}

// ParseBytes reads a size such as 100, 4KiB or 2GiB.
func ParseBytes(text string) (float64, error) {
	bytes, err := humanize.ParseBytes(text)
	if err != nil || bytes > 1<<50 || strings.Contains(text, ",") {
		return 0, fmt.Errorf("%q is not a size such as 100, 4KiB or 2GiB", text)
	}
	return float64(bytes), nil
}

// knob is a setting that can be swept.
type knob struct {
	parse func(string) (float64, error)
	set   func(w *workloads.Workload, value float64)
}

var knobs = map[string]knob{
	"rate": {parseRate, func(w *workloads.Workload, rate float64) { w.Rate, w.FindRate = rate, false }},
	"producers": {parseCount, func(w *workloads.Workload, n float64) {
		w.Producers, w.ProducersKeepToTopics = int(n), false
	}},
	"in-flight": {parseCount, func(w *workloads.Workload, n float64) { w.InFlight = int(n) }},
	"queues":    {parseCount, setQueues},
	"size": {ParseBytes, func(w *workloads.Workload, n float64) {
		w.Sizes = []workloads.SizeRange{{Min: int(n), Max: int(n), Weight: 1}}
		w.Payload = nil // a payload file has a size of its own
	}},
	"batch":   {parseCount, func(w *workloads.Workload, n float64) { w.BatchSizes = []int{int(n)} }},
	"history": {ParseBytes, func(w *workloads.Workload, n float64) { w.HistoryBytes = int64(n) }},
}

// setQueues spreads n queues over as many topics as it can. All topics must have the
// same number of queues, and producers that keep to topics must divide evenly among
// them, so the new number of topics has to divide both n and the old number.
func setQueues(w *workloads.Workload, n float64) {
	topics := w.Topics
	for int(n)%topics != 0 || w.Topics%topics != 0 {
		topics--
	}
	w.BatchTopics = w.BatchTopics * topics / w.Topics
	w.Topics, w.QueuesPerTopic = topics, int(n)/topics
}

// parseSweep returns a single value, with no knob, when there is no sweep.
func parseSweep(text string) (name string, values []float64, err error) {
	if text == "" {
		return "", []float64{0}, nil
	}
	name, list, _ := strings.Cut(text, "=")
	knob, ok := knobs[name]
	if !ok || list == "" {
		return "", nil, fmt.Errorf("--sweep %q: it must be KNOB=V1,V2,..., for one of rate, producers, in-flight, queues, size, batch and history", text)
	}
	for item := range strings.SplitSeq(list, ",") {
		value, err := knob.parse(strings.TrimSpace(item))
		if err != nil {
			return "", nil, fmt.Errorf("--sweep %s: %w", name, err)
		}
		if slices.Contains(values, value) {
			return "", nil, fmt.Errorf("--sweep %s: %s is given twice", name, item)
		}
		values = append(values, value)
	}
	return name, values, nil
}
