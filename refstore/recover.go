package refstore

import (
	"errors"
	"fmt"
	"io/fs"

	"example.com/commitlab/internal/iohook"
	"example.com/commitlab/refstore/internal/format"
	"example.com/commitlab/refstore/internal/meta"
	"example.com/commitlab/refstore/internal/stream"
)

// A recovery brings a folder from any state that a crash can leave to one that
// can be appended to. It first only looks, so that damage is refused with
// nothing changed. Its repairs can be cut at any point and begun again.
type recovery struct {
	*Store
	workspace
	scanner scanner
	targets []format.Target

	// Without marks to go by, because the folder is new or RocketMQ has had it,
	// the store adopts it: the whole log is checked and every entry written.
	adopting bool
	marked   bool // the lock file holds refstore's mark
	aborted  bool // the abort file exists
	clean    bool // the last process closed the store
	known    meta.Marks

	logFiles []stream.Info
	from     int64 // where the replay starts
	end      int64 // of the log
	trimmed  bool  // files of the log have been removed

	// The check of the log notes the entries of its first records in their plans,
	// so that the replay need not read those again.
	noted, notedEnd int64

	plans  []*plan
	byName map[queueName]*plan
}

// recover reports whether the folder had been closed cleanly.
func (s *Store) recover() (clean bool, err error) {
	r := &recovery{Store: s, scanner: scanner{log: s.log.Stream}, byName: map[queueName]*plan{}}
	defer r.scanner.close()
	defer r.closeFile()
	for _, step := range []func() error{r.loadMarks, r.loadFiles, r.checkQueues, r.checkLog, r.begin, r.repair} {
		if err := step(); err != nil {
			return false, err
		}
	}
	return r.clean, nil
}

func (r *recovery) repair() error {
	steps := []func() error{r.trimLog, r.prepareQueues, r.repairLogAndQueues, r.finish}
	switch {
	case r.adopting && r.end > r.known.LogStart:
		// With no marks, the queue files that a repair removes may be all that remembers
		// an offset, until the records that follow it are durable.
		steps = []func() error{r.trimLog, r.repairLog, r.prepareQueues, r.repairQueues, r.finish}
	case r.adopting:
		// The log holds no record, and will lose every file. Until there are marks,
		// those files say where it starts, and queues without them are refused.
		steps = []func() error{r.prepareQueues, r.repairQueues, r.finish, r.trimLog, r.repairLog}
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// repairLogAndQueues works on the queues while the log waits for the disk. Either
// may end first, since no entry past the index mark is believed.
func (r *recovery) repairLogAndQueues() error {
	// A stepped store takes them in this order, which has more to go wrong.
	repairs := []func() error{r.repairQueues, r.repairLog}
	return r.inLanes(len(repairs), len(repairs), func(_ *workspace, n int) error { return repairs[n]() })
}

func (r *recovery) loadMarks() (err error) {
	if r.marked, err = r.folder.marked(); err != nil {
		return err
	}
	if r.aborted, err = r.folder.aborted(); err != nil {
		return err
	}
	path := r.folder.path(metaFile)
	file, err := r.disk.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		r.adopting = true
		return nil
	} else if err != nil {
		return err
	}
	if r.marks.file, err = meta.New(r.disk, file); err != nil {
		return err
	}
	rows, err := r.marks.file.Load()
	switch {
	case err != nil && !errors.Is(err, meta.ErrInvalid):
		return fmt.Errorf("%s: %w", path, err)
	case !r.marked:
		r.adopting = true
		return nil
	case err != nil:
		return &DamageError{File: path, Cause: fmt.Errorf("%w; remove the file to recover from the log alone", err)}
	}
	r.known = r.marks.file.Marks()
	return r.planSaved(rows)
}

// begin durably marks the folder as in use, for refstore and for RocketMQ. What
// recovery has read may have been only in the page cache, so it is synced too.
func (r *recovery) begin() error {
	if err := r.disk.MkdirAll(r.log.Dir); err != nil {
		return err
	}
	if r.marked {
		if err := r.folder.setMark(!r.adopting); err != nil {
			return err
		}
	}
	if err := r.beginMarks(); err != nil {
		return err
	}
	if err := r.folder.createAbort(); err != nil {
		return err
	}
	r.disk.Reach(iohook.RecoverBegun)
	return nil
}

func (r *recovery) beginMarks() error {
	if !r.adopting {
		if err := r.marks.file.Secure(); err != nil {
			return err
		}
		if err := r.updateMarks(func(m *meta.Marks) { m.Clean = false }); err != nil || !r.rebuilding() {
			return err
		}
		// Files that a cut rebuild leaves look intact, but have not been synced.
		return r.marks.file.BeginRebuild()
	}
	if r.marks.file == nil {
		file, err := r.disk.Create(r.folder.path(metaFile))
		if err != nil {
			return err
		}
		if r.marks.file, err = meta.New(r.disk, file); err != nil {
			return err
		}
	}
	return r.folder.zeroCheckpoint()
}

// finish saves the marks. Entries that the next recovery would write again are
// left for a background checkpoint, so that Open does not sync every queue.
func (r *recovery) finish() error {
	r.log.resume(r.known.LogStart, r.end, r.known.SumsFrom)
	r.dispatcher.reached.Store(r.end)
	r.disk.Reach(iohook.RecoverBeforeMarks)
	if !r.adopting && !r.rebuilding() {
		return r.flushAndMark()
	}
	shot := r.snapshot()
	shot.rebuilt = true
	if err := r.checkpoint(shot); err != nil || !r.adopting {
		return err
	}
	return r.folder.setMark(true)
}
