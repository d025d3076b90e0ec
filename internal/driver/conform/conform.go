// Package conform walks a driver through docs/driver-protocol.md, and names what
// it gets wrong. No check depends on how fast the driver or the machine is.
package conform

import (
	"context"
	"errors"
	"time"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/internal/driver"
	"example.com/commitlab/store"
	"example.com/commitlab/store/protocol"
)

// Result is the outcome of one check.
type Result struct {
	Check   string
	Problem error  // nil unless the check failed
	Skipped string // why the check was not made, if it was not

	// Unclaimed says that it was skipped only because the driver does not make its claim.
	Unclaimed bool
}

type check struct {
	name string
	run  func(*tester)
	// Without a basic check the others would only repeat its failure.
	basic bool
	// writes is set if the check reads nothing back, and so suits a write-only store.
	writes bool
	// claim, if set, is what a driver must claim to get the check, which then
	// gets a new store of tiny files under each promise that has the claim.
	claim store.Claim
}

var checks = []check{
	{name: "hello", run: checkHello, basic: true, writes: true},
	{name: "open", run: checkOpen, basic: true, writes: true},
	{name: "unknown op", run: checkUnknownOp, writes: true},
	{name: "unknown keys", run: checkUnknownKeys, writes: true},
	{name: "unknown option", run: checkUnknownOption, writes: true},
	{name: "failed run", run: checkFailedRun, writes: true},
	{name: "empty store", run: checkEmptyStore},
	{name: "append under each promise", run: checkPromises},
	{name: "empty and large bodies", run: checkBodies},
	{name: "non-ASCII tags and keys", run: checkText},
	{name: "non-ASCII paths", run: checkPaths},
	{name: "batches", run: checkBatches},
	{name: "cycling", run: checkCycling},
	{name: "producers on one queue", run: checkSharedQueue},
	{name: "oversized append", run: checkOversized, writes: true},
	{name: "timings", run: checkTimings, writes: true},
	{name: "duration", run: checkDuration, writes: true},
	{name: "pacing", run: checkPacing, writes: true},
	{name: "pacing with a duration", run: checkPacedDuration, writes: true},
	{name: "stamps", run: checkStamps},
	{name: "consumers", run: checkConsumers},
	{name: "consumers' timings", run: checkConsumerTimings},
	{name: "unbuffered events", run: checkUnbuffered},
	{name: "digests", run: checkDigests},
	{name: "scan to a pipe", run: checkScanToPipe},
	{name: "expire", run: checkExpire},
	{name: "maintenance during a run", run: checkMaintenance, claim: store.Overlap},
	{name: "expiry overtakes a consumer", run: checkOvertaken, claim: store.Overlap},
	{name: "retention", run: checkRetention, claim: store.Overlap},
	{name: "appends in flight", run: checkInFlight, claim: store.Pipelining},
	{name: "truncate", run: checkTruncate, claim: store.Truncate},
	{name: "a refused batch", run: checkRefusedBatch, claim: store.AtomicBatches},
	{name: "reading past a gap", run: checkGap, claim: store.Gaps},
	{name: "reopening", run: checkReopening},
	{name: "many opens", run: checkManyOpens},
	{name: "end of input", run: checkEndOfInput, writes: true},
}

// maxHangs keeps a driver that hangs in every check from taking all day.
const maxHangs = 2

// Run makes every check in the empty folder dir, giving the driver timeout for
// each call, and reports each result as it comes. An error means that the checks
// could not be made. No process is left behind. Each store starts as a copy of from, unless that is nil.
func Run(ctx context.Context, spec driver.Spec, dir string, from *disk.Folder, timeout time.Duration, report func(Result)) error {
	s := newTester(ctx, spec, dir, timeout)
	s.from = from
	return runChecks(s, checks, report)
}

func runChecks(s *tester, checks []check, report func(Result)) error {
	defer s.stop()
	hangs, giveUp := 0, ""
	for _, c := range checks {
		result := Result{Check: c.name, Skipped: giveUp}
		if giveUp == "" && !c.writes && s.writeOnly() {
			result.Skipped = "the store is write-only"
		}
		if result.Skipped == "" {
			result = s.perform(c)
		}
		if err := errors.Join(context.Cause(s.ctx), s.ownFailure); err != nil {
			return err
		}
		if errors.Is(result.Problem, driver.ErrTimeout) {
			hangs++
		}
		if result.Problem != nil && c.basic {
			giveUp = c.name + " failed"
		} else if hangs == maxHangs {
			giveUp = "the driver keeps hanging"
		}
		report(result)
	}
	return nil
}

func (s *tester) perform(c check) Result {
	result := Result{Check: c.name}
	if c.claim == "" {
		result.Problem = s.attempt(c.run)
		return result
	}
	claimed := false
	result.Problem = s.attempt(func(s *tester) {
		for _, promise := range s.offered() {
			if driver.Claims(s.drivers.Hello(), promise, c.claim) {
				claimed = true
				s.during = "under " + string(promise)
				s.createUnder(promise, tinySizes)
				c.run(s)
				s.release(protocol.OpAbandon)
			}
		}
	})
	if !claimed && result.Problem == nil {
		result.Skipped, result.Unclaimed = "the store does not claim "+string(c.claim), true
	}
	return result
}
