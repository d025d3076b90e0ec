package conform

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"time"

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

// session is one driver, kept from check to check unless one fails. As in package
// testing, a method that meets a problem ends the check's goroutine.
type session struct {
	ctx     context.Context
	spec    driver.Spec
	root    string
	timeout time.Duration

	driver *driver.Driver // nil until a call needs it
	hello  protocol.Hello
	opens  int // by this driver
	paths  int // handed out so far

	dir        string // the current check's files
	opened     protocol.Open
	isOpen     bool
	stored     [queues][]store.Message // what the open folder must hold
	during     string                  // the part of the check that is under way
	problem    error
	ownFailure error // of the machine, and so not held against the driver
}

// attempt runs one check, and leaves no store open.
func (s *session) attempt(check func(*session)) error {
	s.problem, s.during, s.dir = nil, "", s.root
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
func (s *session) succeeded(err error) {
	if err == nil {
		return
	}
	if s.problem = err; s.during != "" {
		s.problem = fmt.Errorf("%s: %w", s.during, err)
	}
	runtime.Goexit()
}

func (s *session) require(holds bool, format string, args ...any) {
	if !holds {
		s.succeeded(fmt.Errorf(format, args...))
	}
}

// prepared ends all checks if the harness's own work failed.
func (s *session) prepared(err error) {
	if err != nil {
		s.ownFailure = err
		runtime.Goexit()
	}
}

func (s *session) newPath(name string) string {
	s.paths++
	return filepath.Join(s.dir, name+"-"+strconv.Itoa(s.paths))
}

func (s *session) newFolder(name string) string {
	dir := s.newPath(name)
	s.prepared(os.Mkdir(dir, 0o755))
	return dir
}

func (s *session) started() *driver.Driver {
	if s.driver == nil {
		d, err := driver.Start(s.spec, driver.Options{Timeout: s.timeout})
		s.prepared(err)
		s.driver, s.opens = d, 0
		s.hello, err = d.Hello(s.ctx, protocol.Open{})
		s.succeeded(err)
	}
	return s.driver
}

// stopGrace lets a driver remove its own temporary files.
const stopGrace = 500 * time.Millisecond

func (s *session) stop() {
	if s.driver != nil {
		s.driver.Stop(stopGrace)
	}
	s.driver, s.isOpen = nil, false
}

func (s *session) offered() []store.Promise {
	s.started()
	return driver.Offered(s.hello)
}

func (s *session) writeOnly() bool {
	return slices.ContainsFunc(driver.Offered(s.hello), func(promise store.Promise) bool {
		return driver.Claims(s.hello, promise, store.WriteOnly)
	})
}

// create opens a new store under the weakest, and so quickest, promise.
func (s *session) create(size sizes) {
	offered := s.offered()
	s.createUnder(offered[len(offered)-1], size)
}

func (s *session) createUnder(promise store.Promise, size sizes) time.Duration {
	s.stored = [queues][]store.Message{}
	s.opened = protocol.Open{
		Dir: s.newFolder("store"), Promise: string(promise), Topics: topics,
		LogFileBytes: size.logFileBytes, QueueFileEntries: size.queueFileEntries,
	}
	return s.reopen()
}

func (s *session) reopen() time.Duration {
	if s.hello.MaxOpens > 0 && s.opens >= s.hello.MaxOpens {
		s.stop()
	}
	took, err := s.started().Open(s.ctx, s.opened)
	s.succeeded(err)
	s.opens++
	s.isOpen = true
	return took
}

func (s *session) do(op protocol.Op) { s.succeeded(s.started().Do(s.ctx, op)) }

func (s *session) release(op protocol.Op) {
	s.do(op)
	s.isOpen = false
	if op == protocol.OpAbandon {
		_ = os.RemoveAll(s.opened.Dir) // as the harness does; what a lingering thread adds goes with the root
	}
}
