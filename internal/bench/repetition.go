package bench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"example.com/commitlab/internal/bench/latency"
	"example.com/commitlab/internal/bench/machine"
	benchresult "example.com/commitlab/internal/bench/result"
	"example.com/commitlab/internal/text/units"
	"example.com/commitlab/store"
	"example.com/commitlab/store/protocol"
)

// The kernel counts CPU time in ticks of 10 ms, so in a shorter run than this one tick
// would pass for notable interference.
const shortestForInterference = 100 * time.Millisecond

// outcome is what a repetition returns, however it ended.
type outcome struct {
	row      benchresult.BenchRun // its verdict says how it ended
	measured *recording           // the histograms behind the row
	began    time.Time
	notes    []string
}

// repetition is one timed run on a new folder, with what its load asks for before
// and after. Each stage fills in the fields that it measures.
type repetition struct {
	folder *folder // nil if the store could not be opened
	load   *load
	rate   float64

	measured *recording
	complete bool // the timed part ran to its end
	notes    []string

	device      *machine.DeviceCount // from the start of the timed part; nil before, and without a device
	deviceBytes int64

	backlog                       *benchresult.Backlog
	coldRead                      *benchresult.ColdRead
	openAfterKill, openAfterClose time.Duration
}

// repeat makes one repetition. A failure is no error here: it is the row's verdict.
func repeat(ctx context.Context, s *storeUnderTest, number int) outcome {
	r := &repetition{load: s.script.load, rate: s.rate, measured: newRecording()}
	began := time.Now()
	var calibrationBefore float64
	err := s.inTimedFolder(ctx, func(f *folder) error {
		r.folder = f
		calibrationBefore = s.calibrate()
		began = time.Now()
		return r.run(ctx)
	})
	calibrationAfter := s.calibrate()
	if r.load.Reopen {
		s.stop() // the process that reopened the folder has not been warmed up
	}
	if isInterruption(ctx, err) {
		err = errors.New(interrupted)
	}

	row := s.row(number, r.measured, err)
	row.Partial = !r.complete
	row.Backlog, row.ColdRead = r.backlog, r.coldRead
	row.DeviceBytes = r.deviceBytes
	if err == nil && r.load.RetentionBytes > 0 {
		row.Sustained = r.sustained()
	}
	row.OpenAfterKillNS = int64(r.openAfterKill)
	row.OpenAfterCloseNS = int64(r.openAfterClose)
	if calibrationBefore > 0 && calibrationAfter > 0 {
		row.CalibrationNS = (calibrationBefore + calibrationAfter) / 2
	}
	if r.folder != nil {
		row.CreateNS = int64(r.folder.created)
	}
	return outcome{row: row, measured: r.measured, began: began, notes: r.notes}
}

// row describes a recording, and the failure that ended it, if one did.
func (s *storeUnderTest) row(number int, m *recording, failure error) benchresult.BenchRun {
	row := benchresult.BenchRun{
		BenchCase: s.id(), Repetition: number, Rate: s.rate, Verdict: s.verdict(failure),
		Messages: m.messages, PayloadBytes: m.payloadBytes, Seconds: m.elapsed.Seconds(), Unsent: m.unsent,
		AppendNS: m.append.Summary(), ServiceNS: m.service.Summary(),
		EndToEndNS: ifAny(m.endToEnd), PacerLateNS: ifAny(m.pacerLate),
		AnonRSSBytes: m.usage.PeakAnonRSSBytes, CPUSeconds: m.usage.CPUSeconds, WrittenBytes: m.usage.WrittenBytes,
		Timeline: m.timeline,
	}
	if m.elapsed >= shortestForInterference {
		row.Interference = min(1, m.usage.OthersCPUSeconds/m.elapsed.Seconds()/float64(s.env.cores))
	}
	if failure != nil {
		row.Reason, row.Partial = failure.Error(), true
	} else {
		row.MessagesPerSecond = new(m.messagesPerSecond())
	}
	return row
}

func ifAny(h *latency.Histogram) *benchresult.Latency {
	if h.Count() == 0 {
		return nil
	}
	return new(h.Summary())
}

func (s *storeUnderTest) verdict(failure error) benchresult.BenchVerdict {
	switch {
	case isLoss(failure):
		return benchresult.BenchViolated
	case failure != nil:
		return benchresult.BenchUndecided
	case s.writeOnly():
		return benchresult.BenchUnchecked
	}
	return benchresult.BenchHeld
}

func (r *repetition) note(format string, args ...any) {
	r.notes = append(r.notes, fmt.Sprintf(format, args...))
}

// run takes the stages that the load asks for. The kill comes straight after the timed
// part, so that recovery meets as much unfinished work as a crash under load leaves.
// The store is read back after that, which also shows that the kill lost nothing.
func (r *repetition) run(ctx context.Context) error {
	l, readable := r.load, r.folder.readable
	for _, stage := range []struct {
		wanted bool
		do     func(context.Context) error
	}{
		{l.historyMessages() > 0, r.writeHistory},
		{true, r.measure},
		{readable && l.Reopen, r.reopenAfterKill},
		{true, r.countDeviceBytes},
		{readable && l.ColdRead, r.readCold},
		{readable, r.folder.readBack},
		{readable && l.Reopen, r.reopenAfterClose},
	} {
		if !stage.wanted {
			continue
		}
		if err := stage.do(ctx); err != nil {
			return err
		}
	}
	return nil
}

// fill writes flat out, untimed, and reports whether it finished in time.
func (r *repetition) fill(ctx context.Context, messages int64, limit time.Duration) (written int64, finished bool, err error) {
	filled := newRecording()
	err = r.folder.write(ctx, phase{duration: limit, messages: messages}, filled)
	return filled.messages, filled.elapsed < limit, err
}

func (r *repetition) writeHistory(ctx context.Context) error {
	_, finished, err := r.fill(ctx, r.load.historyMessages(), r.folder.timeout)
	if err != nil {
		return err
	}
	if !finished {
		return fmt.Errorf("the history was not written within %v; raise --op-timeout", r.folder.timeout)
	}
	return r.folder.do(ctx, protocol.OpSync)
}

func (r *repetition) measure(ctx context.Context) (err error) {
	l := r.load
	if l.backlogMessages() > 0 && r.folder.readable {
		err = r.drainBacklog(ctx)
	} else {
		r.device = machine.CountDevice(r.folder.root)
		err = r.folder.write(ctx, r.folder.traffic(r.rate, l.Duration, l.maxBytes), r.measured)
	}
	// A loss is found only once the run is over, so its timings are whole.
	r.complete = err == nil || isLoss(err)
	byCount := l.Messages > 0 && r.folder.traffic(r.rate, l.Duration, l.maxBytes).messages == l.Messages
	if r.measured.reachedLimit && !byCount {
		r.note("runs ended early, at the limit of %s (--max-bytes)", units.Bytes(float64(l.maxBytes)))
	}
	return err
}

// drainBacklog measures until the backlog has cleared, and then for the load's
// duration. When it cleared is known only afterwards, so a second phase makes up
// the time.
func (r *repetition) drainBacklog(ctx context.Context) error {
	l := r.load
	draining := r.folder.traffic(r.rate, l.Duration, l.maxBytes/4)
	limit := max(4*l.Duration, 10*time.Second)
	unread, finished, err := r.fill(ctx, l.backlogMessages(), limit)
	if err != nil {
		return err
	}
	if !finished {
		r.note("its backlog is smaller: only what it could write in %v", limit)
	}
	r.measured.drain = newDrain(unread, l.ConsumerGroups, draining.longest())
	r.device = machine.CountDevice(r.folder.root)
	if err := r.folder.write(ctx, draining, r.measured); err != nil {
		return err
	}
	r.backlog = r.measured.drain.outcome(l.DrainRatio)
	r.measured.drain = nil
	if !r.backlog.WhileWriting {
		r.note("the backlog cleared only after the writing had stopped")
	}
	rest := min(l.Duration, time.Duration(r.backlog.Seconds*float64(time.Second)))
	return r.folder.write(ctx, r.folder.traffic(r.rate, rest, l.maxBytes/4), r.measured)
}

// countDeviceBytes has everything written back, so it must not come between a run and its kill.
func (r *repetition) countDeviceBytes(context.Context) error {
	if r.device != nil {
		r.deviceBytes = r.device.Written()
	}
	return nil
}

func (r *repetition) reopenAfterKill(ctx context.Context) (err error) {
	if r.folder.promise == store.None { // it may lose what it has not synced
		if err := r.folder.do(ctx, protocol.OpSync); err != nil {
			return err
		}
	}
	r.folder.driver().Kill()
	r.openAfterKill, err = r.folder.openInNewProcess(ctx)
	return err
}

func (r *repetition) reopenAfterClose(ctx context.Context) (err error) {
	if err := r.folder.do(ctx, protocol.OpClose); err != nil {
		return err
	}
	r.openAfterClose, err = r.folder.openInNewProcess(ctx)
	if err != nil {
		return err
	}
	return r.folder.readBack(ctx)
}

// readCold has one consumer read every queue from the disk.
func (r *repetition) readCold(ctx context.Context) error {
	if err := r.reopenEvicted(ctx); err != nil {
		return err
	}
	queues := make([]int, len(r.folder.sent))
	var messages int64
	for queue := range queues {
		queues[queue] = queue
		messages += r.folder.sent[queue].count
	}
	fromStart := make([]int64, len(queues))
	run := executed{Run: protocol.Run{Consumers: consumers([][]int{queues}, fromStart, r.folder.root)}}
	defer os.Remove(run.Consumers[0].Timings)
	stopWatching := machine.Watch(r.folder.driver().Pids())
	var err error
	run.startNS, run.endNS, err = r.folder.driver().Run(ctx, run.Run, nil)
	used := stopWatching()
	if err != nil {
		return err
	}
	lastNS, err := newRecording().readConsumers(run, r.folder.sent)
	if err != nil {
		return err
	}
	seconds := time.Duration(max(1, lastNS-run.startNS)).Seconds()
	r.coldRead = &benchresult.ColdRead{MessagesPerSecond: float64(messages) / seconds, Seconds: seconds, DiskBytes: used.ReadBytes}
	if used.ReadBytes < r.measured.payloadBytes*9/10 {
		r.note("the cold read took less from the disk than was written: the store compresses, or some of it stayed in memory")
	}
	return nil
}

// reopenEvicted evicts while the store is closed, since mapped pages stay, and
// again afterwards, for what opening has read.
func (r *repetition) reopenEvicted(ctx context.Context) error {
	if err := r.folder.do(ctx, protocol.OpClose); err != nil {
		return err
	}
	if err := machine.Evict(r.folder.storeDir()); err != nil {
		return err
	}
	if _, err := r.folder.open(ctx); err != nil {
		return err
	}
	return machine.Evict(r.folder.storeDir())
}
