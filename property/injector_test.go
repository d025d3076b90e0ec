package property_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"syscall"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/internal/iohook"
	"example.com/commitlab/internal/iohook/capacity"
	"example.com/commitlab/internal/iohook/feed"
	"example.com/commitlab/property"
)

var errDead = errors.New("the process is dead")

// injector stands between refstore and one folder. It feeds the disk model, and
// delivers the fault of the command in hand.
type injector struct {
	dir      string
	recorder *disk.Recorder
	unhook   func()
	steps    iohook.Steps
	record   func(property.Event)
	fired    counts
	space    *capacity.Disk // nil if the disk has no limit

	armed command
	// failed is set from an injected error until the process ends.
	failed bool
	// death is the instant of a crash. The store runs on to the end of its call,
	// but no system call is made for it, and nothing it says is heard.
	death *disk.Moment
}

// counts says how often each thing has happened, by name.
type counts map[string]int

func newInjector(dir string, folder *disk.Folder, space *capacity.Disk, record func(property.Event), fired counts) *injector {
	check(folder.WriteTo(dir))
	in := &injector{dir: dir, recorder: must(disk.NewRecorder(dir)), record: record, fired: fired, space: space}
	in.unhook = iohook.Install(dir, &iohook.Hooks{Reach: in.reach, Perform: in.perform, Step: func(s iohook.Steps) { in.steps = s }})
	return in
}

func (in *injector) remove() {
	in.unhook()
	in.recorder.Close()
	check(os.RemoveAll(in.dir))
}

// remounted returns the disk for a copy of the folder.
func (in *injector) remounted() *capacity.Disk {
	if in.space == nil {
		return nil
	}
	return in.space.Remount()
}

// due reports whether the armed fault strikes at this chance.
func (in *injector) due() bool {
	in.armed.Skip--
	return in.armed.Skip == -1
}

func (in *injector) die() { in.death = must(in.recorder.Observe()) }

func (in *injector) reach(iohook.Point) {
	if in.death == nil && in.armed.AtFailpoint && in.due() {
		in.fired[string(in.armed.Fault)+" at a failpoint"]++
		in.die()
	}
}

func (in *injector) perform(call iohook.Call, do func(iohook.Call) error) error {
	if in.death == nil && in.armed.Fault.crashes() && !in.armed.AtFailpoint && in.due() {
		in.fired[string(in.armed.Fault)+" inside "+string(in.armed.Op)]++
		in.die()
	}
	if in.death != nil {
		return errDead
	}
	switch f := in.armed.Fault; {
	case f == syncError && call.Op == iohook.Sync && in.due():
		do = in.fail(property.SyncFailed, syscall.EIO)
	case f == writeError && (call.Op == iohook.Write || call.Op == iohook.Allocate) && in.due():
		do = in.fail(property.WriteFailed, syscall.ENOSPC)
	case f == shortWrite && call.Op == iohook.Write && call.Length > 1 && in.due():
		in.fired[string(f)]++
		call.Length /= 2
		in.armed = command{Fault: writeError} // the rest finds the disk full
	case call.Op == iohook.Sync:
		do = func(iohook.Call) error { return nil } // the model, not the disk, decides what survives
	}
	recorded := func(call iohook.Call) error { return feed.Of(in.recorder).Perform(call, do) }
	if in.space == nil {
		return recorded(call)
	}
	return in.space.Perform(call, recorded)
}

func (in *injector) fail(kind property.Kind, errno syscall.Errno) func(iohook.Call) error {
	in.failed = true
	in.fired[string(in.armed.Fault)]++
	in.record(property.Event{Kind: kind})
	return func(iohook.Call) error { return errno }
}

// rewind undoes what a dead store wrote through its mappings. It works in
// place, so that what was at risk before a kill is still at risk after it.
func (in *injector) rewind() {
	live := in.death.Live()
	for _, name := range live.Files() {
		file, _ := live.File(name)
		path, want := filepath.Join(in.dir, name), file.Bytes(0, file.Size())
		if !bytes.Equal(must(os.ReadFile(path)), want) {
			f := must(os.OpenFile(path, os.O_WRONLY, 0))
			must(f.WriteAt(want, 0))
			check(f.Close())
		}
	}
}

// check and must end the run when the test's own tools fail.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
