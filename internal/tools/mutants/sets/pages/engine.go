package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"sync"

	"example.com/commitlab/store"
)

// engine is an open store. Its mutex mu is taken after either of the others.
type engine struct {
	syncAppends  bool
	fileBytes    int64
	indexEntries int64

	checkpointing sync.Mutex // This also keeps files from being removed while they are synced.
	superFile     *os.File
	serial        int64

	committing sync.Mutex
	committed  int64 // Everything below this LSN survives power loss.

	mu       sync.Mutex
	journal  journal
	files    fileSet
	queues   []bounds
	lastFile int64
	fileEnd  int64 // While this is zero, the next entry starts a new file.
	failure  error // After a failed write or sync, only recovery can tell what the disk holds.
}

// fail stops all writing until the store is opened again.
func (e *engine) fail(err error) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.failure = cmp.Or(e.failure, err)
	return err
}

func (e *engine) Append(queue int, messages []store.Message) (int64, error) {
	b := batch{queue: queue}
	for _, message := range messages {
		b.entries = append(b.entries, message.Encode(nil))
	}
	if b.recordBytes() > e.journal.size {
		return 0, fmt.Errorf("a batch of %d bytes is larger than the journal", b.recordBytes())
	}
	first, lsn, err := e.write(b)
	for errors.Is(err, errJournalFull) {
		if err = e.checkpoint(); err == nil {
			first, lsn, err = e.write(b)
		}
	}
	if err == nil && e.syncAppends {
		err = e.commit(lsn)
	}
	return first, err
}

var errJournalFull = errors.New("the journal is full")

// write returns the batch's first offset, and the LSN at which its record ends.
func (e *engine) write(b batch) (first, lsn int64, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.failure != nil {
		return 0, 0, e.failure
	}
	if !e.journal.hasRoom(b.recordBytes()) {
		return 0, 0, errJournalFull
	}
	b.first = e.queues[b.queue].end
	if err = e.journal.append(b); err == nil {
		err = e.apply(b)
	}
	e.failure = err
	return b.first, e.journal.head, err
}

func (e *engine) written() (lsn int64, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.journal.head, e.failure
}

// commit makes the journal durable up to lsn. One sync serves all who waited for it.
func (e *engine) commit(lsn int64) error {
	e.committing.Lock()
	defer e.committing.Unlock()
	if lsn <= e.committed {
		return nil
	}
	head, err := e.written()
	if err != nil {
		return err
	}
	if err := datasync(e.journal.file); err != nil {
		return e.fail(err)
	}
	e.committed = head
	return nil
}

func (e *engine) Sync() error {
	lsn, err := e.written()
	if err != nil {
		return err
	}
	return e.commit(lsn)
}

func (e *engine) Read(queue int, from int64, visit func(int64, store.Message)) error {
	message, found, err := e.readOne(queue, from)
	if found && err == nil {
		visit(from, message)
	}
	return err
}

func (e *engine) readOne(queue int, offset int64) (message store.Message, found bool, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if offset < e.queues[queue].low {
		return message, false, fmt.Errorf("offset %d has expired", offset)
	}
	if offset >= e.queues[queue].end {
		return message, false, nil
	}
	message, err = e.fetch(queue, offset)
	return message, true, err
}

func (e *engine) Bounds(queue int) (low, end int64, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.queues[queue].low, e.queues[queue].end, nil
}

func (e *engine) Close() error { return errors.Join(e.checkpoint(), e.Abandon()) }

func (e *engine) Abandon() error { return e.files.close() }
