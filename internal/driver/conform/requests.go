package conform

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"example.com/commitlab/internal/driver"
	"example.com/commitlab/store"
	"example.com/commitlab/store/protocol"
)

var knownClaims = []store.Claim{
	store.DurableRecovery, store.SeenStays, store.BodyChecksums, store.FullChecksums,
	store.NoPowerSafety, store.RocketMQFormat, store.WriteOnly,
	store.Overlap, store.Truncate, store.AtomicBatches, store.Gaps, store.Pipelining,
}

func checkHello(s *tester) {
	s.driver()
	s.require(s.drivers.Hello().Name != "", `the reply has no "name"`)
	s.require(s.drivers.Hello().MaxOpens >= 0, `"max_opens" is %d`, s.drivers.Hello().MaxOpens)
	for _, promise := range slices.Sorted(maps.Keys(s.drivers.Hello().Promises)) {
		_, err := driver.ParsePromise(promise)
		s.succeeded(err)
		for _, claim := range s.drivers.Hello().Promises[promise].Claims {
			s.require(slices.Contains(knownClaims, store.Claim(claim)), "the claim %q, under %s, is none of %v", claim, promise, knownClaims)
		}
	}
	s.during = "a second hello, with file sizes"
	_, err := s.driver().Hello(s.ctx, protocol.Open{LogFileBytes: tinySizes.logFileBytes, QueueFileEntries: tinySizes.queueFileEntries})
	s.succeeded(err)
}

func checkOpen(s *tester) {
	for _, promise := range s.offered() {
		s.during = "under " + string(promise)
		took := s.createUnder(promise, modestSizes)
		s.require(took > 0, `"open_ns" is %d, and should be how long the open took`, took)
		s.release(protocol.OpAbandon)
	}
}

// refused requires an error reply, after which the driver must still answer.
func (s *tester) refused(what string, err error) {
	s.require(err != nil, `%s was answered without an "error"`, what)
	if !errors.Is(err, driver.ErrRefused) {
		s.succeeded(fmt.Errorf(`%s must get an "error" reply: %w`, what, err))
	}
	if s.isOpen {
		s.do(protocol.OpQuiesce)
		return
	}
	_, err = s.driver().Hello(s.ctx, protocol.Open{})
	s.succeeded(err)
}

func checkUnknownOp(s *tester) {
	s.refused("an unknown op", s.driver().Do(s.ctx, "no-such-op"))
	s.create(modestSizes)
	s.refused("an unknown op, with a store open,", s.driver().Do(s.ctx, "no-such-op"))
}

func checkUnknownOption(s *tester) {
	_, err := s.driver().Hello(s.ctx, protocol.Open{Options: map[string]string{"no-such-option": "1"}})
	s.refused("a hello with an unknown option", err)
}

func checkFailedRun(s *tester) {
	s.create(modestSizes)
	run := s.withProducers(protocol.Run{}, once(numbered(0, "a", 1)))
	s.prepared(os.Remove(run.Ops))
	_, _, err := s.driver().Run(s.ctx, run, nil)
	s.refused("a run whose ops file is missing", err)
}

func checkUnknownKeys(s *tester) {
	const unknown = `{"later": {"op":"close", "list":[1.5e3, null, true, "}\"\u00e9"]}, `
	send := func(request protocol.Request) {
		line, err := json.Marshal(request)
		s.prepared(err)
		_, err = s.driver().CallLine(s.ctx, request.Op, append([]byte(unknown), line[1:]...), s.drivers.Timeout, nil)
		s.succeeded(err)
	}
	send(protocol.Request{Op: protocol.OpHello, Protocol: protocol.Version})
	s.create(modestSizes)
	send(protocol.Request{Op: protocol.OpRun, Run: s.withProducers(protocol.Run{}, once(numbered(0, "a", 1)))})
	send(protocol.Request{Op: protocol.OpSync})
}

func checkPaths(s *tester) {
	s.dir = s.newFolder(`données "日志" & more`)
	s.create(modestSizes)
	s.append(singles("a", queues, allQueues...)...)
	s.verify()
}

func checkReopening(s *tester) {
	s.create(tinySizes)
	s.append(singles("a", 100, 0, 1, 2, 3)...)
	s.release(protocol.OpClose)
	// The harness opens crash states at other paths than they were written at.
	moved := s.newPath("moved")
	s.prepared(os.Rename(s.opened.Dir, moved))
	s.opened.Dir = moved
	s.during = "after close, with the folder moved"
	s.reopen()
	s.verify()
	s.append(singles("b", 20, allQueues...)...)
	s.verify()
}

func checkManyOpens(s *tester) {
	for i := range 8 {
		s.during = fmt.Sprintf("new folder %d", i+1)
		s.create(tinySizes)
		s.append(singles(fmt.Sprint("round", i), 3, i%queues)...)
		s.verify()
		s.release(protocol.OpAbandon)
	}
}

func checkEndOfInput(s *tester) {
	s.create(modestSizes)
	s.append(singles("a", 10, allQueues...)...)
	s.do(protocol.OpSync)
	s.require(s.driver().Stop(s.drivers.Timeout), "the driver was still running %v after descriptor 3 had ended", s.drivers.Timeout)
	s.stop()
	if !s.writeOnly() {
		s.during = "in a new driver, after sync"
		s.reopen()
		s.verify()
	}
}
