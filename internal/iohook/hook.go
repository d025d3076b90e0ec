// Package iohook is the seam through which the harness watches and disturbs
// refstore. In normal use nothing is installed and refstore pays a nil check.
package iohook

import (
	"path/filepath"
	"sync"
)

// Hooks are a test's callbacks for one store folder. Any field may be nil.
// The callbacks may be called from several goroutines at once.
type Hooks struct {
	// Reach is called at each failpoint. It may never return.
	Reach func(Point)

	// Perform wraps every system call that syncs or changes a file; only
	// writes through a mapping bypass it. It runs the call by passing it to do,
	// perhaps shortened, or fails it by returning an error.
	Perform func(call Call, do func(Call) error) error

	// Step, when set, stops the store from starting any goroutine. Open hands
	// over the background work instead, so that a run is exactly repeatable.
	Step func(Steps)
}

// Steps are single rounds of a store's background work.
type Steps struct {
	Dispatch   func() error // write the queue entries of what readers may see
	Flush      func() error // sync the log
	Checkpoint func() error // sync the queues and advance the marks
	Prepare    func() error // make the log ready ahead of the writer
}

// Op is a kind of system call.
type Op uint8

// The calls that [Hooks.Perform] sees.
const (
	Sync Op = iota + 1 // of a file or a folder
	Write
	Create
	Mkdir
	Rename
	Remove
	Truncate
	Allocate
)

// Call describes one system call.
type Call struct {
	Op   Op
	Path string
	To   string // the new name, for Rename

	// Offset and Length are the bytes affected. A Sync with Length 0 covers the
	// whole file, and Truncate's Length is the file's new length.
	Offset, Length int64
}

var installed struct {
	sync.Mutex
	byFolder map[string]*Hooks
	fallback *Hooks
}

// Install attaches hooks to stores opened in dir, until remove is called.
func Install(dir string, hooks *Hooks) (remove func()) {
	dir = filepath.Clean(dir)
	installed.Lock()
	defer installed.Unlock()
	if installed.byFolder == nil {
		installed.byFolder = map[string]*Hooks{}
	}
	installed.byFolder[dir] = hooks
	return func() {
		installed.Lock()
		defer installed.Unlock()
		delete(installed.byFolder, dir)
	}
}

// InstallEverywhere attaches hooks to every store that has none of its own.
func InstallEverywhere(hooks *Hooks) {
	installed.Lock()
	defer installed.Unlock()
	installed.fallback = hooks
}

// For returns the hooks of the store in dir, or nil.
func For(dir string) *Hooks {
	installed.Lock()
	defer installed.Unlock()
	if hooks, ok := installed.byFolder[filepath.Clean(dir)]; ok {
		return hooks
	}
	return installed.fallback
}
