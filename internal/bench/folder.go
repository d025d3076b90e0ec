package bench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"example.com/commitlab/internal/bench/machine"
	"example.com/commitlab/internal/driver"
	"example.com/commitlab/store"
	"example.com/commitlab/store/protocol"
)

// On top of the timeout, a call may take some time for each queue, and several
// times as long as the writing did, to read, recover or close.
const (
	timePerQueue = 20 * time.Millisecond
	readSlowdown = 5
)

// folder is one store folder, from its first open until it is deleted.
type folder struct {
	root     string // holds the store's folder, and the driver's output beside it
	drivers  *driver.Keeper
	timeout  time.Duration // for each call, before allowTime adds to it
	script   *script
	promise  store.Promise // whose settings the store is opened with
	readable bool          // false for a write-only store

	overlaps, pipelines bool // what the store claims

	sent    ledger
	expired int64         // messages, as of the read-back
	writing time.Duration // spent on writing so far
	created time.Duration // how long making the store and its queues took
}

func (f *folder) driver() *driver.Driver { return f.drivers.Current() }

func (f *folder) do(ctx context.Context, op protocol.Op) error { return f.driver().Do(ctx, op) }

func (f *folder) storeDir() string { return filepath.Join(f.root, "store") }

// remove syncs the deletion, or the next store's first sync would pay for it.
func (f *folder) remove() error {
	if err := os.RemoveAll(f.root); err != nil {
		return err
	}
	parent, err := os.Open(filepath.Dir(f.root))
	if err != nil {
		return err
	}
	_ = parent.Sync() // not every file system syncs folders, and only fairness rests on it
	return parent.Close()
}

func (f *folder) allowTime() {
	f.driver().Timeout = f.timeout + timePerQueue*time.Duration(len(f.sent)) + readSlowdown*f.writing
}

func (f *folder) open(ctx context.Context) (time.Duration, error) {
	open := f.drivers.Settings
	open.Dir = f.storeDir()
	open.Promise = string(f.promise)
	open.Topics = f.script.load.StoreTopics()
	f.allowTime()
	return f.driver().Open(ctx, open)
}

// openInNewProcess times an open that no cache inside the driver can have helped.
func (f *folder) openInNewProcess(ctx context.Context) (time.Duration, error) {
	if _, err := f.drivers.Restart(ctx); err != nil {
		return 0, err
	}
	return f.open(ctx)
}

// create opens the empty folder and puts a message in each queue. Otherwise a
// store that makes its queues on demand would be timed for it, and one that makes
// them when it opens would not.
func (f *folder) create(ctx context.Context) error {
	if err := os.MkdirAll(f.storeDir(), 0o755); err != nil {
		return err
	}
	opening, err := f.open(ctx)
	if err != nil {
		return err
	}
	priming := newRecording()
	queues := int64(len(f.sent))
	limit := f.driver().Timeout
	if err := f.play(ctx, f.script.primer, phase{duration: limit, messages: queues}, priming); err != nil {
		return err
	}
	if priming.messages < queues {
		return fmt.Errorf("only %d of %d queues were made within %v; raise --op-timeout", priming.messages, queues, limit)
	}
	f.created = opening + priming.elapsed
	return nil
}

// write is play for the load's own traffic, which must make at least one append.
func (f *folder) write(ctx context.Context, p phase, into *recording) error {
	if err := f.play(ctx, f.script, p, into); err != nil {
		return err
	}
	if into.messages == 0 {
		return errors.New("the driver made no append; is the duration too short?")
	}
	return nil
}

// play runs a phase, and adds what was measured to the recording, also when the
// driver fails part-way.
func (f *folder) play(ctx context.Context, s *script, p phase, into *recording) error {
	dir, err := os.MkdirTemp(f.root, "timings-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	run := executed{Run: s.request(p, dir)}
	stopWatching := machine.Watch(f.driver().Pids())
	began := time.Now()
	if p.expires {
		run.startNS, run.endNS, err = f.runWithinRoom(ctx, run.Run)
	} else {
		run.startNS, run.endNS, err = f.driver().Run(ctx, run.Run, nil)
	}
	wall := time.Since(began)
	into.addUsage(stopWatching(), dir)
	f.writing += wall
	f.allowTime()
	if err != nil {
		into.salvage(s, run.Run, f.sent, wall)
		return err
	}
	if !run.plausible(wall) {
		return fmt.Errorf("the driver timed a run from %d to %d ns, but the call took %v", run.startNS, run.endNS, wall)
	}
	if err := into.readProducers(s, run, f.sent); err != nil {
		return err
	}
	if into.messages == 0 {
		return nil
	}
	_, err = into.readConsumers(run, f.sent)
	return err
}

// addUsage adds what the driver used of the machine. Its timings files are the
// instrument's writes and not the store's, so they are taken off.
func (r *recording) addUsage(used machine.Usage, timingsDir string) {
	files, _ := os.ReadDir(timingsDir) // reading the timings reports what is wrong with them
	for _, file := range files {
		if info, err := file.Info(); err == nil {
			used.WrittenBytes -= info.Size()
		}
	}
	r.usage.CPUSeconds += used.CPUSeconds
	r.usage.OthersCPUSeconds += used.OthersCPUSeconds
	r.usage.WrittenBytes += max(0, used.WrittenBytes)
	r.usage.PeakAnonRSSBytes = max(r.usage.PeakAnonRSSBytes, used.PeakAnonRSSBytes)
}

// expires reports whether old messages are to be expired beside the writes.
func (f *folder) expires() bool { return f.script.keep != nil && f.overlaps }

// traffic returns the load's phase at a rate, with consumers that start at the
// queues' present ends.
func (f *folder) traffic(rate float64, duration time.Duration, maxBytes int64) phase {
	l := f.script.load
	p := phase{rate: rate, duration: duration, messages: l.messagesIn(maxBytes)}
	if f.expires() {
		// The store's space is then bounded, and only the timings go on growing.
		p.expires = true
		p.messages = max(p.messages, maxBytes/int64(protocol.TimingSize*(1+l.ConsumerGroups)))
	}
	if l.InFlight > 1 && f.pipelines {
		p.inFlight = l.InFlight
	}
	if l.Messages > 0 {
		p.messages = min(p.messages, l.Messages)
	}
	if l.ConsumerGroups > 0 && f.readable {
		p.readFrom = f.sent.ends()
	}
	return p
}

// readBack scans the whole store, and compares it with what was acknowledged.
func (f *folder) readBack(ctx context.Context) error {
	out := filepath.Join(f.root, "scan")
	defer os.Remove(out)
	bounds, err := f.driver().Scan(ctx, out, len(f.sent), true, f.script.stamped)
	if err != nil {
		return err
	}
	if !f.expires() {
		return f.sent.compare(out, bounds, f.script.shared)
	}
	for _, bound := range bounds {
		f.expired += bound.Min
	}
	return f.sent.compareRetained(out, bounds, f.script)
}
