package property_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"syscall"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/internal/iohook"
	"example.com/commitlab/internal/iohook/feed"
	"example.com/commitlab/property"
)

var errDead = errors.New("the process is dead")

// rig stands between refstore and one folder. It feeds the disk model, and
// springs the fault of the command in hand.
type rig struct {
	dir      string
	recorder *disk.Recorder
	unhook   func()
	steps    iohook.Steps
	record   func(property.Event)
	fired    tally

	armed command
	// failed is set from an injected error until the process ends.
	failed bool
	// death is the instant of a crash. The store runs on to the end of its call,
	// but no system call is made for it, and nothing it says is heard.
	death *disk.Moment
}

// tally counts what has happened, by name.
type tally map[string]int

func newRig(dir string, folder *disk.Folder, record func(property.Event), fired tally) *rig {
	check(folder.WriteTo(dir))
	r := &rig{dir: dir, recorder: must(disk.NewRecorder(dir)), record: record, fired: fired}
	r.unhook = iohook.Install(dir, &iohook.Hooks{Reach: r.reach, Perform: r.perform, Step: func(s iohook.Steps) { r.steps = s }})
	return r
}

func (r *rig) remove() {
	r.unhook()
	r.recorder.Close()
	check(os.RemoveAll(r.dir))
}

// due reports whether the armed fault strikes at this chance.
func (r *rig) due() bool {
	r.armed.Skip--
	return r.armed.Skip == -1
}

func (r *rig) die() { r.death = must(r.recorder.Observe()) }

func (r *rig) reach(iohook.Point) {
	if r.death == nil && r.armed.AtFailpoint && r.due() {
		r.fired[string(r.armed.Fault)+" at a failpoint"]++
		r.die()
	}
}

func (r *rig) perform(call iohook.Call, do func(iohook.Call) error) error {
	if r.death == nil && r.armed.Fault.crashes() && !r.armed.AtFailpoint && r.due() {
		r.fired[string(r.armed.Fault)+" inside "+string(r.armed.Op)]++
		r.die()
	}
	if r.death != nil {
		return errDead
	}
	switch f := r.armed.Fault; {
	case f == syncError && call.Op == iohook.Sync && r.due():
		do = r.fail(property.SyncFailed, syscall.EIO)
	case f == writeError && (call.Op == iohook.Write || call.Op == iohook.Allocate) && r.due():
		do = r.fail(property.WriteFailed, syscall.ENOSPC)
	case f == shortWrite && call.Op == iohook.Write && call.Length > 1 && r.due():
		r.fired[string(f)]++
		call.Length /= 2
		r.armed = command{Fault: writeError} // the rest finds the disk full
	case call.Op == iohook.Sync:
		do = func(iohook.Call) error { return nil } // the model, not the disk, decides what survives
	}
	return feed.Of(r.recorder).Perform(call, do)
}

func (r *rig) fail(kind property.Kind, errno syscall.Errno) func(iohook.Call) error {
	r.failed = true
	r.fired[string(r.armed.Fault)]++
	r.record(property.Event{Kind: kind})
	return func(iohook.Call) error { return errno }
}

// rewind undoes what a dead store wrote through its mappings. It works in
// place, so that what was at risk before a kill is still at risk after it.
func (r *rig) rewind() {
	live := r.death.Live()
	for _, name := range live.Files() {
		file, _ := live.File(name)
		path, want := filepath.Join(r.dir, name), file.Bytes(0, file.Size())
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
