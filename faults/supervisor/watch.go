//go:build linux && (amd64 || arm64)

package supervisor

import (
	"sync"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/internal/iohook/feed"
)

// A watch is what the supervisor knows about one folder while a watcher is attached.
type watch struct {
	Watcher
	feed    feed.Feed
	host    *host
	program *program
	scratch scratch
	doubt   func(error)

	calls          sync.WaitGroup
	ending         sync.Once
	stopAnnouncing func()

	running   runningCalls
	mappings  *mappedFiles
	writeback writebackErrors
	positions fileLocks
	tmpFiles  sync.Map // has the feed.FileID of each file opened with O_TMPFILE in the folder

	// unrecorded is held for reading while a synced write may have returned and is
	// not recorded yet. See [write.appendByCaller].
	unrecorded sync.RWMutex
}

func newWatch(s *Supervisor, watcher Watcher) *watch {
	w := &watch{Watcher: watcher, feed: feed.Of(watcher.Recorder), host: s.host, program: s.program, doubt: s.doubt}
	w.scratch = newScratch(watcher.Recorder.Dir())
	w.stopAnnouncing = w.feed.Announce()
	w.mappings = newMappedFiles(w.feed)
	w.findMappings()
	return w
}

// end waits for the calls being handled, and then tells the recorder that it will hear no more.
func (w *watch) end() {
	w.calls.Wait()
	w.ending.Do(func() {
		w.checkRoom()
		w.scratch.close()
		// First, so that the recorder misses nothing that a live program still writes.
		w.stopAnnouncing()
		w.running.finishIf(func(thread) bool { return true })
		w.mappings.keepOnly(func() ([]mapping, bool) { return nil, true })
	})
}

func (w *watch) checkRoom() {
	if err := w.scratch.checkRoom(); err != nil {
		w.doubt(err)
	}
}

func (w *watch) observe(whileStopped func()) (*disk.Moment, error) {
	resume, err := w.program.stop()
	defer resume()
	if err != nil {
		return nil, err
	}
	// Whatever the program may have acknowledged must be recorded before the moment.
	w.unrecorded.Lock()
	defer w.unrecorded.Unlock()
	w.checkRoom()
	moment, err := w.Recorder.Observe()
	if err == nil && whileStopped != nil {
		whileStopped()
	}
	return moment, err
}

// runningCalls are the calls that were let run and may not have returned yet. The
// kernel does not say when they do. But a thread makes one call at a time, so a
// call is over once its thread is held again, or has stopped or ended.
type runningCalls struct {
	mu       sync.Mutex
	finishes map[thread][]func()
	sweepAt  int
}

// afterReturn has finish called some time after the thread's present call has returned.
func (c *runningCalls) afterReturn(t thread, finish func()) {
	c.mu.Lock()
	if c.finishes == nil {
		c.finishes = map[thread][]func(){}
	}
	c.finishes[t] = append(c.finishes[t], finish)
	// Threads that have ended are looked for each time the list has doubled, which
	// adds a constant to the cost of a call.
	crowded := len(c.finishes) > c.sweepAt
	c.mu.Unlock()
	if crowded {
		c.finishIf(thread.ended)
	}
}

// returned notes that the thread's previous call is over.
func (c *runningCalls) returned(t thread) {
	c.mu.Lock()
	finishes := c.finishes[t]
	delete(c.finishes, t)
	c.mu.Unlock()
	for _, finish := range finishes {
		finish()
	}
}

func (c *runningCalls) finishIf(over func(thread) bool) {
	var due []func()
	c.mu.Lock()
	for t, finishes := range c.finishes {
		if over(t) {
			due = append(due, finishes...)
			delete(c.finishes, t)
		}
	}
	c.sweepAt = 2*len(c.finishes) + 4
	c.mu.Unlock()
	for _, finish := range due {
		finish()
	}
}

// fileLocks has a mutex for each file, while somebody holds it or waits for it.
type fileLocks struct {
	mu    sync.Mutex
	locks map[feed.FileID]*fileLock
}

type fileLock struct {
	sync.Mutex
	users int
}

func (l *fileLocks) lock(id feed.FileID) (unlock func()) {
	l.mu.Lock()
	if l.locks == nil {
		l.locks = map[feed.FileID]*fileLock{}
	}
	file := l.locks[id]
	if file == nil {
		file = new(fileLock)
		l.locks[id] = file
	}
	file.users++
	l.mu.Unlock()

	file.Lock()
	return func() {
		file.Unlock()
		l.mu.Lock()
		defer l.mu.Unlock()
		file.users--
		if file.users == 0 {
			delete(l.locks, id)
		}
	}
}
