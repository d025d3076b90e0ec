package compare

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	benchresult "example.com/commitlab/internal/bench/result"
)

// measured is a store's true speed and p99, and the noise on each run.
type measured struct {
	store             string
	speed, p99, noise float64
}

func result(rng *rand.Rand, runs int, stores ...measured) benchresult.Bench {
	b := benchresult.Bench{Started: time.Unix(rng.Int64N(1e9), 0), Machine: benchresult.Machine{CPU: "cpu", Cores: 2, MemoryBytes: 1 << 30}}
	for _, m := range stores {
		id := benchresult.BenchCase{Store: m.store, Workload: "w", Promise: "kill"}
		b.Summaries = append(b.Summaries, benchresult.BenchSummary{BenchCase: id})
		for range runs {
			b.Runs = append(b.Runs, benchresult.BenchRun{
				BenchCase: id, Verdict: benchresult.BenchHeld, MessagesPerSecond: new(1e6 * m.speed * (1 + m.noise*rng.NormFloat64())),
				AppendNS: benchresult.Latency{P99: int64(1e4 * m.p99 * (1 + 3*m.noise*rng.NormFloat64()))},
			})
		}
	}
	return b
}

func TestVerdicts(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	same, slow, raw := measured{"a", 1, 1, 0.005}, measured{"a", 0.8, 1, 0.005}, measured{"raw", 1, 1, 0.005}
	six := func(stores ...measured) benchresult.Bench { return result(rng, 6, stores...) }
	with := func(b benchresult.Bench, change func(*benchresult.Bench)) benchresult.Bench { change(&b); return b }
	busy := func(b *benchresult.Bench) {
		for i := range b.Runs {
			b.Runs[i].Interference = 0.4
		}
	}
	// timed gives the runs a calibration, which wavers by a share from run to run.
	timed := func(b benchresult.Bench, ns, wavering float64) benchresult.Bench {
		for i := range b.Runs {
			b.Runs[i].CalibrationNS = ns * (1 + wavering*float64(i%3-1))
		}
		return b
	}
	speeds := func(each ...float64) benchresult.Bench {
		b := six(same)
		for i := range b.Runs {
			b.Runs[i].MessagesPerSecond = &each[i]
		}
		return b
	}
	usual, wild := timed(six(same), 100, 0.003), speeds(1e5, 2e5, 3e5, 4e5, 5e5, 6e5)
	beside := func(other, b benchresult.Bench) benchresult.Bench { b.Started = other.Started; return b }
	for name, c := range map[string]struct {
		before, after benchresult.Bench
		want          Verdict
		says          string
	}{
		"unchanged":       {six(same), six(same), Held, "Verdict: held"},
		"better":          {six(same), six(measured{"a", 2, 0.5, 0.005}), Held, "+"},
		"a little slower": {six(same), six(measured{"a", 0.95, 1.05, 0.005}), Held, "-"},
		"slower":          {six(same, raw), six(slow, raw), Regression, "messages/s  REGRESSION"},
		"longer tail":     {six(same), six(measured{"a", 1, 1.2, 0.005}), Regression, "append p99  REGRESSION"},
		"renamed":         {six(same), six(measured{"b", 0.8, 1, 0.005}), Regression, "a → b"},
		"slower machine":  {six(same, raw), six(slow, measured{"raw", 0.8, 1, 0.005}), Undecided, "raw changed with it"},
		"busy in NEW":     {six(same), with(six(slow), busy), Undecided, "during NEW"},
		"busy in OLD":     {with(six(same), busy), six(same), Undecided, "could hide"},
		"busy in both":    {with(six(same), busy), with(six(slow), busy), Regression, "REGRESSION"},
		"only raw slower": {six(same, raw), six(same, measured{"raw", 0.5, 1, 0.005}), Held, "not gated"},
		"only raw":        {six(raw), six(raw), Undecided, "no store to compare"},
		"five runs":       {six(same), result(rng, 5, slow), Undecided, "needs 6 scored runs"},
		"store missing":   {six(same, measured{"b", 1, 1, 0}), six(same), Undecided, "only OLD has it"},
		"store added":     {six(same), six(same, measured{"b", 1, 1, 0}), Held, "only NEW has it"},
		"other machine":   {six(same), with(six(slow), func(b *benchresult.Bench) { b.Machine.Cores = 4 }), Undecided, `cores "2" and "4"`},
		"other shape":     {six(same), with(six(slow), func(b *benchresult.Bench) { b.Summaries[0].Shape.Queues = 9 }), Undecided, "differs"},
		"partial":         {six(same), with(six(same), func(b *benchresult.Bench) { b.Partial = "interrupted" }), Undecided, "NEW is partial"},
		"lost messages": {six(same), with(result(rng, 1, same), func(b *benchresult.Bench) {
			b.Runs[0].Verdict, b.Runs[0].MessagesPerSecond = benchresult.BenchViolated, nil
		}), Regression, "NEW lost messages"},
		"noisy and worse":      {six(same), speeds(7e5, 7e5, 7e5, 7e5, 2e6, 2e6), Undecided, "within the noise"},
		"too noisy to pass":    {six(same), speeds(4e5, 5e5, 9e5, 11e5, 2e6, 2e6), Undecided, "rule out a fall of 20%"},
		"steady calibration":   {usual, timed(six(slow), 100, 0.003), Regression, "REGRESSION"},
		"machine drifted down": {usual, timed(six(slow), 125, 0.003), Undecided, "machine's own speed changed"},
		"machine drifted up":   {usual, timed(six(same), 80, 0.003), Undecided, "machine was faster"},
		"drift is not all":     {usual, timed(six(measured{"a", 0.6, 1, 0.005}), 125, 0.003), Regression, "REGRESSION"},
		"store ignores drift":  {timed(six(same), 100, 0.2), timed(six(slow), 125, 0.2), Regression, "REGRESSION"},
		"interleaved":          {usual, beside(usual, timed(six(slow), 125, 0.003)), Regression, "REGRESSION"},
		"begun together":       {usual, with(beside(usual, timed(six(slow), 125, 0.003)), func(b *benchresult.Bench) { b.Seconds++ }), Undecided, "machine's own speed changed"},
		"worse in each round":  {wild, beside(wild, speeds(8e4, 16e4, 24e4, 32e4, 40e4, 48e4)), Regression, "compared one by one"},
		"noisy rounds":         {wild, beside(wild, speeds(6e5, 5e5, 1e5, 1e5, 1e5, 1e5)), Undecided, "use more runs\n"},
		"equal in each round":  {wild, wild, Held, "Verdict: held"},
	} {
		comparison := Results(c.before, c.after, 0.1)
		var text strings.Builder
		comparison.Print(&text)
		if comparison.Verdict != c.want || !strings.Contains(text.String(), c.says) {
			t.Errorf("%s: want %v and %q, got\n%s", name, c.want, c.says, &text)
		}
	}
}

func TestErrorRatesUnderNoise(t *testing.T) {
	const trials, noise = 500, 0.05
	rng := rand.New(rand.NewPCG(2, 2))
	regressions := func(speed float64) (n int) {
		for range trials {
			if Results(result(rng, 6, measured{"a", 1, 1, noise}), result(rng, 6, measured{"a", speed, 1, noise}), 0.1).Verdict == Regression {
				n++
			}
		}
		return n
	}
	if alarms, caught := regressions(1), regressions(0.8); alarms > trials/50 || caught < trials*49/50 {
		t.Errorf("of %d: %d false alarms, and %d slowdowns of 20%% caught", trials, alarms, caught)
	}
}
