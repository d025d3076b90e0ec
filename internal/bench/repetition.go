package bench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"example.com/commitlab/internal/bench/latency"
	"example.com/commitlab/internal/bench/machine"
	benchresult "example.com/commitlab/internal/bench/result"
	"example.com/commitlab/internal/text/units"
	"example.com/commitlab/store"
	"example.com/commitlab/store/protocol"
)

const (
	interrupted = "interrupted"

	// The kernel counts CPU time in ticks of 10 ms.
	shortestForInterference = 100 * time.Millisecond
)

// repetition is one timed run on a new folder, with what its load asks for
// before and after.
type repetition struct {
	*folder
	measured *recording
	complete bool // the timed part ran to its end

	backlog                       *benchresult.Backlog
	coldRead                      *benchresult.ColdRead
	openAfterKill, openAfterClose time.Duration
}

// repeat makes a repetition, and adds its row to the result whatever happens.
func (c *contender) repeat(ctx context.Context, number int) error {
	r, began := &repetition{measured: newRecording()}, time.Now()
	var before float64
	err := c.inTouchedFolder(ctx, func(f *folder) error {
		r.folder, before, began = f, c.yardstick(), time.Now()
		return r.run(ctx)
	})
	after := c.yardstick()
	if c.script.load.Reopen {
		c.stop() // the new process has not been warmed up
	}
	if err != nil && ctx.Err() != nil && !isLoss(err) {
		err = errors.New(interrupted)
	}
	m, file := r.measured, fmt.Sprintf("%s-%d.hlog", c.fileName(), number)
	writeErr := latency.WriteLog(filepath.Join(c.session.Out, file), began, m.elapsed,
		latency.Tagged{Histogram: m.append}, latency.Tagged{Tag: "service", Histogram: m.service},
		latency.Tagged{Tag: "end_to_end", Histogram: m.endToEnd}, latency.Tagged{Tag: "pacer_late", Histogram: m.pacerLate})
	err = errors.Join(err, writeErr)
	row := c.row(number, m, err)
	row.Partial, row.Backlog, row.ColdRead = !r.complete, r.backlog, r.coldRead
	row.OpenAfterKillNS, row.OpenAfterCloseNS = int64(r.openAfterKill), int64(r.openAfterClose)
	if before > 0 && after > 0 {
		row.YardstickNS = (before + after) / 2
	}
	if r.folder != nil {
		row.CreateNS = int64(r.created)
	}
	if writeErr == nil {
		row.Histogram = file
	}
	c.session.result.Runs = append(c.session.result.Runs, row)
	if err == nil {
		c.runs = append(c.runs, row)
		c.pooled.add(m.latencies)
		c.script.expect(m)
	}
	return err
}

// yardstick times what the store mostly waits for. It is 0 if that cannot be done.
func (c *contender) yardstick() float64 {
	if c.ranUnder != store.Power {
		return machine.ComputeTime()
	}
	ns, _ := machine.SyncTime(c.session.scratch) // the run itself reports a failing disk
	return float64(ns)
}

var unsafeInNames = regexp.MustCompile(`[^A-Za-z0-9]+`)

func (c *contender) fileName() string {
	part := func(text string) string { return unsafeInNames.ReplaceAllString(text, "-") }
	id := c.id()
	return fmt.Sprintf("%02d-%.30s-%.30s-%s", c.number, part(id.Store), part(id.Workload), id.Promise)
}

func (c *contender) row(number int, m *recording, failure error) benchresult.BenchRun {
	row := benchresult.BenchRun{
		BenchCase: c.id(), Repetition: number, Rate: c.rate, Verdict: c.verdict(failure),
		Messages: m.messages, PayloadBytes: m.payloadBytes, Seconds: m.elapsed.Seconds(), Unsent: m.unsent,
		AppendNS: m.append.Summary(), ServiceNS: m.service.Summary(), EndToEndNS: ifAny(m.endToEnd), PacerLateNS: ifAny(m.pacerLate),
		AnonRSSBytes: m.usage.PeakAnonRSSBytes, CPUSeconds: m.usage.CPUSeconds, WrittenBytes: m.usage.WrittenBytes,
		Timeline: m.timeline,
	}
	if m.elapsed >= shortestForInterference {
		row.Interference = min(1, m.usage.OthersCPUSeconds/m.elapsed.Seconds()/float64(c.session.result.Machine.Cores))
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

func (c *contender) verdict(failure error) benchresult.BenchVerdict {
	switch {
	case isLoss(failure):
		return benchresult.BenchViolated
	case failure != nil:
		return benchresult.BenchUndecided
	case c.writeOnly():
		return benchresult.BenchUnchecked
	}
	return benchresult.BenchHeld
}

func (r *repetition) run(ctx context.Context) error {
	l, readable := r.script.load, !r.writeOnly()
	for _, stage := range []struct {
		wanted bool
		do     func(context.Context) error
	}{
		{l.historyMessages() > 0, r.writeHistory},
		{true, r.measure},
		{readable && l.Reopen, r.reopenAfterKill},
		{readable && l.ColdRead, r.readCold},
		{readable, r.readBack},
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
	err = r.write(ctx, phase{duration: limit, messages: messages}, filled)
	return filled.messages, filled.elapsed < limit, err
}

func (r *repetition) writeHistory(ctx context.Context) error {
	_, finished, err := r.fill(ctx, r.script.load.historyMessages(), r.session.Timeout)
	if err != nil {
		return err
	}
	if !finished {
		return fmt.Errorf("the history was not written within %v; raise --op-timeout", r.session.Timeout)
	}
	return r.drivers.Current().Do(ctx, protocol.OpSync)
}

func (r *repetition) measure(ctx context.Context) (err error) {
	l := r.script.load
	if l.backlogMessages() > 0 && !r.writeOnly() {
		err = r.drainBacklog(ctx)
	} else {
		err = r.write(ctx, r.traffic(r.rate, l.Duration, l.maxBytes), r.measured)
	}
	r.complete = err == nil || isLoss(err)
	if byCount := l.Messages > 0 && l.Messages <= l.messagesIn(l.maxBytes); r.measured.reachedLimit && !byCount {
		r.note("runs ended early, at the limit of %s (--max-bytes)", units.Bytes(float64(l.maxBytes)))
	}
	return err
}

// drainBacklog measures until the backlog has cleared, and then for the load's
// duration. When it cleared is known only afterwards, so a second phase makes up
// the time.
func (r *repetition) drainBacklog(ctx context.Context) error {
	l := r.script.load
	draining := r.traffic(r.rate, l.Duration, l.maxBytes/4)
	limit := max(4*l.Duration, 10*time.Second)
	unread, finished, err := r.fill(ctx, l.backlogMessages(), limit)
	if err != nil {
		return err
	}
	if !finished {
		r.note("its backlog is smaller: only what it could write in %v", limit)
	}
	r.measured.drain = newDrain(unread, l.ConsumerGroups, draining.longest())
	if err := r.write(ctx, draining, r.measured); err != nil {
		return err
	}
	r.backlog, r.measured.drain = r.measured.drain.outcome(l.DrainRatio), nil
	if !r.backlog.WhileWriting {
		r.note("the backlog cleared only after the writing had stopped")
	}
	rest := min(l.Duration, time.Duration(r.backlog.Seconds*float64(time.Second)))
	return r.write(ctx, r.traffic(r.rate, rest, l.maxBytes/4), r.measured)
}

func (r *repetition) reopenAfterKill(ctx context.Context) (err error) {
	if r.ranUnder == store.None { // it may lose what it has not synced
		if err := r.drivers.Current().Do(ctx, protocol.OpSync); err != nil {
			return err
		}
	}
	r.drivers.Current().Kill()
	r.openAfterKill, err = r.openInNewProcess(ctx)
	return err
}

func (r *repetition) reopenAfterClose(ctx context.Context) (err error) {
	if err := r.drivers.Current().Do(ctx, protocol.OpClose); err != nil {
		return err
	}
	if r.openAfterClose, err = r.openInNewProcess(ctx); err != nil {
		return err
	}
	return r.readBack(ctx)
}

func (r *repetition) openInNewProcess(ctx context.Context) (time.Duration, error) {
	if err := r.start(ctx); err != nil {
		return 0, err
	}
	return r.open(ctx)
}

// readCold has one consumer read every queue from the disk.
func (r *repetition) readCold(ctx context.Context) error {
	if err := r.reopenEvicted(ctx); err != nil {
		return err
	}
	queues := make([]int, len(r.sent))
	var messages int64
	for queue := range queues {
		queues[queue] = queue
		messages += r.sent[queue].count
	}
	run := executed{Run: protocol.Run{Consumers: consumers([][]int{queues}, make([]int64, len(queues)), r.root)}}
	defer os.Remove(run.Consumers[0].Timings)
	stopWatching := machine.Watch(r.drivers.Current().Pid())
	var err error
	run.startNS, run.endNS, err = r.drivers.Current().Run(ctx, run.Run, nil)
	used := stopWatching()
	if err != nil {
		return err
	}
	lastNS, err := newRecording().readConsumers(run, r.sent)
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
	if err := r.drivers.Current().Do(ctx, protocol.OpClose); err != nil {
		return err
	}
	if err := machine.Evict(r.storeDir()); err != nil {
		return err
	}
	if _, err := r.open(ctx); err != nil {
		return err
	}
	return machine.Evict(r.storeDir())
}
