package conform

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"time"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/internal/driver"
	"example.com/commitlab/store"
	"example.com/commitlab/store/protocol"
)

// Queues 0 and 1 are the first topic's, and 2 to 4 the second's.
var topics = []protocol.Topic{{Name: "orders", Queues: 2}, {Name: "events", Queues: 3, Batch: true}}

const (
	queues     = 5
	batchQueue = 2
)

type sizes struct {
	logFileBytes     int64
	queueFileEntries int
}

var (
	defaultSizes = sizes{}
	modestSizes  = sizes{1 << 20, 1024}
	tinySizes    = sizes{4096, 8}
)

// tester runs the checks on one driver, which it keeps unless a check fails. As in
// package testing, a method that meets a problem ends the check's goroutine.
type tester struct {
	from    *disk.Folder
	ctx     context.Context
	drivers *driver.Keeper
	root    string
	paths   int // handed out so far

	dir        string // the current check's files
	opened     protocol.Open
	isOpen     bool
	stored     [queues][]store.Message // what the open folder must hold
	during     string                  // the part of the check that is under way
	problem    error
	ownFailure error // of the machine, and so not held against the driver
}

func newTester(ctx context.Context, spec driver.Spec, root string, timeout time.Duration) *tester {
	return &tester{ctx: ctx, drivers: &driver.Keeper{Spec: spec, Timeout: timeout}, root: root}
}

// attempt runs one check, and leaves no store open.
func (s *tester) attempt(check func(*tester)) error {
	s.problem, s.during = nil, ""
	s.dir = s.root
	done := make(chan struct{})
	go func() {
		defer close(done)
		s.dir = s.newFolder("check")
		check(s)
		if s.isOpen {
			s.release(protocol.OpAbandon)
		}
	}()
	<-done
	if s.problem != nil {
		s.stop()
	}
	return s.problem
}

// succeeded ends the check if the driver's call failed.
func (s *tester) succeeded(err error) {
	if err == nil {
		return
	}
	s.problem = err
	if s.during != "" {
		s.problem = fmt.Errorf("%s: %w", s.during, err)
	}
	runtime.Goexit()
}

func (s *tester) require(holds bool, format string, args ...any) {
	if !holds {
		s.succeeded(fmt.Errorf(format, args...))
	}
}

// prepared ends all checks if the harness's own work failed.
func (s *tester) prepared(err error) {
	if err != nil {
		s.ownFailure = err
		runtime.Goexit()
	}
}

func (s *tester) newPath(name string) string {
	s.paths++
	return filepath.Join(s.dir, name+"-"+strconv.Itoa(s.paths))
}

func (s *tester) newFolder(name string) string {
	dir := s.newPath(name)
	s.prepared(os.Mkdir(dir, 0o755))
	return dir
}

func (s *tester) newStoreFolder() string {
	if s.from == nil {
		return s.newFolder("store")
	}
	dir := s.newPath("store") // WriteTo makes it, with the owner and the mode that a server may insist on.
	s.prepared(s.from.WriteTo(dir))
	return dir
}

// driver returns the running driver, and starts one if there is none. It does not
// replace one that has died, because the death is what a check has to report.
func (s *tester) driver() *driver.Driver {
	if running := s.drivers.Current(); running != nil {
		return running
	}
	started, err := s.drivers.Restart(s.ctx)
	if _, driversFault := errors.AsType[*driver.Error](err); !driversFault && s.ctx.Err() == nil {
		s.prepared(err)
	}
	s.succeeded(err)
	return started
}

func (s *tester) stop() {
	s.drivers.Stop()
	s.isOpen = false
}

func (s *tester) offered() []store.Promise {
	s.driver()
	return driver.Offered(s.drivers.Hello())
}

func (s *tester) writeOnly() bool {
	return slices.ContainsFunc(driver.Offered(s.drivers.Hello()), func(promise store.Promise) bool {
		return driver.Claims(s.drivers.Hello(), promise, store.WriteOnly)
	})
}

// create opens a new store under the weakest, and so quickest, promise.
func (s *tester) create(size sizes) {
	offered := s.offered()
	s.createUnder(offered[len(offered)-1], size)
}

func (s *tester) createUnder(promise store.Promise, size sizes) time.Duration {
	s.stored = [queues][]store.Message{}
	s.opened = protocol.Open{
		Dir: s.newStoreFolder(), Promise: string(promise), Topics: topics,
		LogFileBytes: size.logFileBytes, QueueFileEntries: size.queueFileEntries,
	}
	return s.reopen()
}

func (s *tester) reopen() time.Duration {
	if !s.drivers.CanOpen() {
		s.stop()
	}
	took, err := s.driver().Open(s.ctx, s.opened)
	s.succeeded(err)
	s.isOpen = true
	return took
}

func (s *tester) do(op protocol.Op) { s.succeeded(s.driver().Do(s.ctx, op)) }

func (s *tester) release(op protocol.Op) {
	s.do(op)
	s.isOpen = false
	if op == protocol.OpAbandon {
		_ = os.RemoveAll(s.opened.Dir) // as the harness does; what a lingering thread adds goes with the root
	}
}
