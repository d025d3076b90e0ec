package refstore

import (
	"cmp"
	"runtime"
	"slices"
	"sync"

	"example.com/commitlab/refstore/internal/disk"
	"example.com/commitlab/refstore/internal/stream"
)

// A workspace is what one goroutine reuses from job to job: a buffer, and the file
// that it opened last.
type workspace struct {
	scratch []byte

	file  *disk.File
	files *stream.Stream
	base  int64
}

// spread runs independent jobs, each on one folder, over the cores. A few run in order.
func (r *recovery) spread(count int, job func(w *workspace, n int) error) error {
	const perLane = 128
	return r.inLanes(count, min(1+count/perLane, runtime.GOMAXPROCS(0)), job)
}

// inLanes shares jobs among goroutines, unless the store is stepped. The error is
// that of the first job to have one, whatever the timing.
func (s *Store) inLanes(count, lanes int, job func(w *workspace, n int) error) error {
	if s.stepped {
		lanes = 1
	}
	failures := make([]error, lanes)
	run := func(lane int) {
		var w workspace
		defer w.closeFile()
		for n := lane * count / lanes; n < (lane+1)*count/lanes && failures[lane] == nil; n++ {
			failures[lane] = job(&w, n)
		}
	}
	var others sync.WaitGroup
	for lane := 1; lane < lanes; lane++ {
		others.Go(func() { run(lane) })
	}
	run(0)
	others.Wait()
	return cmp.Or(failures...)
}

func (r *recovery) eachPlan(job func(*workspace, *plan) error) error {
	return r.spread(len(r.plans), func(w *workspace, n int) error { return job(w, r.plans[n]) })
}

// buffer returns size bytes of scratch space.
func (w *workspace) buffer(size int64) []byte {
	w.scratch = slices.Grow(w.scratch[:0], int(size))[:size]
	return w.scratch
}

// open returns the file that holds pos, which stays open until another is needed.
func (w *workspace) open(s *stream.Stream, pos int64, create bool) (_ *disk.File, err error) {
	if w.file != nil && w.files == s && w.base == s.Base(pos) {
		return w.file, nil
	}
	w.closeFile()
	w.files, w.base = s, s.Base(pos)
	if create {
		w.file, err = s.Create(pos, "")
	} else {
		w.file, err = s.Open(pos)
	}
	return w.file, err
}

func (w *workspace) closeFile() {
	if w.file != nil {
		w.file.Close()
		w.file = nil
	}
}
