package refstore

import (
	"cmp"
	"runtime"
	"slices"
	"sync"

	"example.com/commitlab/refstore/internal/disk"
	"example.com/commitlab/refstore/internal/stream"
)

// A worker is one of the goroutines that share a list of jobs. From job to job it
// keeps a buffer, and the file that it opened last.
type worker struct {
	scratch []byte

	file  *disk.File
	files *stream.Stream
	base  int64
}

// runWorkers gives each worker an equal run of the jobs. A stepped store uses one
// worker, so that its calls repeat exactly. The error is that of the first job to
// have one, whatever the timing.
func (s *Store) runWorkers(jobs, workers int, job func(w *worker, n int) error) error {
	if s.stepped {
		workers = 1
	}
	failures := make([]error, workers)
	run := func(id int) {
		var w worker
		defer w.closeFile()
		first, end := id*jobs/workers, (id+1)*jobs/workers
		for n := first; n < end && failures[id] == nil; n++ {
			failures[id] = job(&w, n)
		}
	}
	var others sync.WaitGroup
	for id := 1; id < workers; id++ {
		others.Go(func() { run(id) })
	}
	run(0)
	others.Wait()
	return cmp.Or(failures...)
}

// runOnCores spreads jobs that each make a few system calls over the cores. For a
// small number of them, starting a goroutine would cost more than it saves.
func (s *Store) runOnCores(jobs int, job func(w *worker, n int) error) error {
	const jobsPerWorker = 128
	return s.runWorkers(jobs, min(1+jobs/jobsPerWorker, runtime.GOMAXPROCS(0)), job)
}

func (s *Store) eachQueuePlan(p *plan, job func(*worker, *queuePlan) error) error {
	return s.runOnCores(len(p.queues), func(w *worker, n int) error { return job(w, p.queues[n]) })
}

// buffer returns size bytes of scratch space.
func (w *worker) buffer(size int64) []byte {
	w.scratch = slices.Grow(w.scratch[:0], int(size))[:size]
	return w.scratch
}

// open returns the file that holds pos, which stays open until another is needed.
func (w *worker) open(s *stream.Stream, pos int64, create bool) (_ *disk.File, err error) {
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

func (w *worker) closeFile() {
	if w.file != nil {
		w.file.Close()
		w.file = nil
	}
}
