package bench

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"example.com/commitlab/internal/bench/machine"
	benchresult "example.com/commitlab/internal/bench/result"
	"example.com/commitlab/internal/driver"
	"example.com/commitlab/store"
	"example.com/commitlab/store/protocol"
)

const (
	// A warm-up goes on in rounds of half its length while the store still gets
	// faster by this factor, as a JVM does.
	stillWarming    = 1.1
	maxWarmupRounds = 8
	maxWarmupRound  = 30 * time.Second

	// maxTouchedBytes bounds the time spent on touching memory before each run.
	maxTouchedBytes = 4 << 30
)

// storeSpec is a store that was asked for, with its --opt settings.
type storeSpec struct {
	driver.Spec
	options map[string]string
}

func resolveStores(o Options) ([]storeSpec, error) {
	specs, err := driver.ResolveAll(o.Stores)
	if err != nil {
		return nil, err
	}
	options, err := driver.ParseOptions(o.StoreOptions, driver.Names(specs))
	if err != nil {
		return nil, err
	}
	var stores []storeSpec
	for _, spec := range specs {
		stores = append(stores, storeSpec{spec, options[spec.Name]})
	}
	return stores, nil
}

// environment is what all the stores of a benchmark run in.
type environment struct {
	scratch string
	timeout time.Duration // for each call, on top of the work that it was given
	cores   int
}

// storeUnderTest is one store, set up for one load. Its driver stays alive between
// repetitions, because a new process would have to be warmed up again.
type storeUnderTest struct {
	spec    storeSpec
	script  *script
	env     environment
	drivers *driver.Keeper

	ranUnder store.Promise // the load's promise, or the store's next stronger one
	rate     float64       // the load's, or the one that a search found; 0 is flat out
}

func newStoreUnderTest(spec storeSpec, script *script, env environment) *storeUnderTest {
	settings := protocol.Open{Options: spec.options, LogFileBytes: script.load.LogFileBytes}
	return &storeUnderTest{
		spec: spec, script: script, env: env,
		drivers:  &driver.Keeper{Spec: spec.Spec, Settings: settings, Timeout: env.timeout},
		ranUnder: script.load.Promise, rate: script.load.Rate,
	}
}

func (s *storeUnderTest) id() benchresult.BenchCase {
	id := s.script.load.id
	id.Store = s.spec.Name
	return id
}

func (s *storeUnderTest) claims(claim store.Claim) bool {
	return driver.Claims(s.drivers.Hello(), s.ranUnder, claim)
}

func (s *storeUnderTest) writeOnly() bool { return s.claims(store.WriteOnly) }

// start replaces the driver with a new process.
func (s *storeUnderTest) start(ctx context.Context) error {
	if _, err := s.drivers.Restart(ctx); err != nil {
		return err
	}
	ranUnder, err := driver.ChoosePromise(s.drivers.Hello(), s.script.load.Promise)
	if err != nil {
		return err
	}
	s.ranUnder = ranUnder
	return nil
}

func (s *storeUnderTest) stop() { s.drivers.Stop() }

// ensureWarm leaves a warm driver that may open another folder. It does not replace
// one that died between repetitions: that is a failure, which the next call reports.
func (s *storeUnderTest) ensureWarm(ctx context.Context) error {
	if s.drivers.CanOpen() {
		return nil
	}
	if err := s.start(ctx); err != nil {
		return err
	}
	if s.script.load.Warmup == 0 || !s.canWarmUp() {
		return nil
	}
	return s.inFolder(ctx, func(f *folder) error { return s.warmUp(ctx, f) })
}

// canWarmUp is false for a driver whose only open would be spent on the warm-up.
func (s *storeUnderTest) canWarmUp() bool { return s.drivers.Hello().MaxOpens != 1 }

// warmUp writes for the load's warm-up time, and then for as long as the store still
// improves. At a fixed rate its throughput cannot rise, so latency is watched too.
func (s *storeUnderTest) warmUp(ctx context.Context, f *folder) error {
	l := s.script.load
	length := min((l.Warmup+1)/2, maxWarmupRound)
	planned := int((l.Warmup + length - 1) / length)
	rounds := max(planned, maxWarmupRounds)
	var bestSpeed, bestQuickness float64
	for round := range rounds {
		r := newRecording()
		if err := f.play(ctx, s.script, f.traffic(s.rate, length, l.maxBytes/int64(rounds)), r); err != nil {
			return err
		}
		if r.messages == 0 {
			return nil // a warm-up that is too short for one append is no reason to fail
		}
		s.script.expect(r)
		speed := r.messagesPerSecond()
		quickness := 1 / float64(r.service.Summary().P50+1)
		improved := speed >= bestSpeed*stillWarming || quickness >= bestQuickness*stillWarming
		if round+1 >= planned && !improved {
			break
		}
		bestSpeed = max(bestSpeed, speed)
		bestQuickness = max(bestQuickness, quickness)
	}
	return nil
}

// inFolder opens a new store for use, and deletes it afterwards. After an error the
// driver is in an unknown state, so it is stopped before its files go.
func (s *storeUnderTest) inFolder(ctx context.Context, use func(*folder) error) error {
	f := &folder{
		root:    filepath.Join(s.env.scratch, "run"),
		drivers: s.drivers, timeout: s.env.timeout,
		script: s.script, promise: s.ranUnder, readable: !s.writeOnly(),
		overlaps: s.claims(store.Overlap), pipelines: s.claims(store.Pipelining),
		sent: make(ledger, s.script.load.Queues()),
	}
	err := f.create(ctx)
	if err == nil {
		err = use(f)
	}
	if err == nil {
		err = f.do(ctx, protocol.OpAbandon)
	}
	if err != nil {
		s.stop()
	}
	return errors.Join(err, f.remove())
}

// inTimedFolder is inFolder for work that is timed: the driver is warm, and the memory
// that the run will fill has been touched (see [machine.TouchMemory]). To be fair,
// every store gets as much touched as the hungriest needs, with a margin.
func (s *storeUnderTest) inTimedFolder(ctx context.Context, use func(*folder) error) error {
	if err := s.ensureWarm(ctx); err != nil {
		return err
	}
	l := s.script.load
	needed := s.script.peakBytes*5/4 + l.HistoryBytes + l.BacklogBytes + 2*l.LogFileBytes
	machine.TouchMemory(ctx, min(needed, maxTouchedBytes))
	return s.inFolder(ctx, use)
}

// calibrate times a fixed piece of the work that the store mostly waits for: syncing
// under the promise power, and otherwise computing. It is 0 if that cannot be done.
func (s *storeUnderTest) calibrate() float64 {
	if s.ranUnder != store.Power {
		return machine.ComputeTime()
	}
	ns, _ := machine.SyncTime(s.env.scratch) // the run itself reports a failing disk
	return float64(ns)
}
