package crash

import (
	"cmp"
	"context"
	"errors"
	"os"

	"example.com/commitlab/faults/kernel"
)

// worker runs one thing at a time, with drivers and a folder of its own.
type worker struct {
	subject *subject
	tally   *tally
	home    string
	folders int // store folders made so far

	// Checking a state needs no supervisor, and is faster without.
	plain, supervised rig

	kernel *kernel.Disk // nil under a disk model

	// calls, if set, outlasts the search, so that a call in flight when the search
	// stops is either answered or shown to hang.
	calls context.Context
}

func newWorker(subject *subject, t *tally, scratch string) (*worker, error) {
	home, err := os.MkdirTemp(scratch, "worker")
	if err != nil {
		return nil, err
	}
	w := &worker{
		subject: subject, tally: t, home: home,
		plain: rig{subject: subject}, supervised: rig{subject: subject, supervised: true},
	}
	if subject.disk == DiskKernel {
		w.kernel, err = kernel.New(home, kernel.FileSystem(subject.fileSystem))
	}
	return w, err
}

func (w *worker) rig(supervised bool) *rig {
	if supervised {
		return &w.supervised
	}
	return &w.plain
}

// retire ends the worker's drivers, so that the next trial gets a fresh process.
func (w *worker) retire() {
	w.plain.retire()
	w.supervised.retire()
}

func (w *worker) close() error {
	w.retire()
	if w.kernel != nil {
		if err := w.kernel.Close(); err != nil {
			return err
		}
	}
	return os.RemoveAll(w.home)
}

// call makes a call to a driver, unless ctx has ended.
func (w *worker) call(ctx context.Context, call func(context.Context) error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return call(cmp.Or(w.calls, ctx))
}

// interrupted reports whether err only says that ctx has ended.
func interrupted(ctx context.Context, err error) bool {
	return ctx.Err() != nil && errors.Is(err, context.Cause(ctx))
}
