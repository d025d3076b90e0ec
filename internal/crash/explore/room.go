package explore

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"time"

	"example.com/commitlab/faults/supervisor"
	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/internal/crash/session"
	"example.com/commitlab/internal/scratch"
	"example.com/commitlab/internal/text/units"
	"example.com/commitlab/property"
)

// room keeps our own lack of scratch space from being blamed on the store.
//
// A store that meets a really full disk may refuse to open, die of SIGBUS, or lose
// data, and an unsupervised one does so unseen. So the free space is measured around
// every session. While it is short, or lately was, whatever goes wrong is put down to
// that and ends the campaign. A run in which nothing goes wrong is not disturbed.
type room struct {
	dir string

	// largest is the most that one store folder has taken. With less than that free,
	// the next one may fail to reserve its files, and leave no trace of it.
	largest scratch.Space

	free      scratch.Space // The latest measurement.
	shortage  error         // The latest one, which was seen at shortTime.
	shortTime time.Time
}

const (
	spareBytes = 4 << 20
	spareFiles = 64

	// shortageMemory outlasts a scenario, whose later states rest on its first session.
	shortageMemory = time.Minute
)

func (r *room) measure() {
	free, err := scratch.Free(r.dir)
	if err != nil {
		return // The folder has gone, which the next use of it reports.
	}
	r.free = free
	switch {
	case free.Bytes < r.largest.Bytes+spareBytes:
		r.ranShort(fmt.Errorf("%s was free, and a store's folder takes up to %s", units.Bytes(float64(free.Bytes)), units.Bytes(float64(r.largest.Bytes))))
	case free.Files < r.largest.Files+spareFiles:
		r.ranShort(fmt.Errorf("only %s more could be made", units.Counted(free.Files, "file")))
	}
}

func (r *room) ranShort(shortage error) { r.shortage, r.shortTime = shortage, time.Now() }

// afterSession returns an error if the session went badly, and that may be for lack of room.
func (r *room) afterSession(dir string, plan scenario.Session, outcome session.Outcome) error {
	complaint := outcome.Refusal
	if outcome.Violation != nil {
		complaint = outcome.Violation.Message
	}
	// Walking a folder is too slow for every state. The chain's own sessions, which
	// are the ones with a seed, show how large it gets.
	if plan.Seed != 0 || complaint != "" {
		used := scratch.Used(dir)
		r.largest = scratch.Space{Bytes: max(r.largest.Bytes, used.Bytes), Files: max(r.largest.Files, used.Files)}
	}
	r.measure()
	if complaint == "" {
		return nil
	}
	if !outcome.History.Has(property.WriteFailed, property.CallFailed) {
		r.listen(complaint)
	}
	return r.recentShortage()
}

// listen takes the store's word for it that a small disk is full. One reservation that
// is larger than all before it fails with no sign in the measurements.
func (r *room) listen(complaint string) {
	if r.free.Bytes >= scratch.Roomy {
		return
	}
	for _, errno := range []syscall.Errno{syscall.ENOSPC, syscall.EDQUOT} {
		if strings.Contains(strings.ToLower(complaint), errno.Error()) {
			r.ranShort(fmt.Errorf("%s was free, and the store met the error %q", units.Bytes(float64(r.free.Bytes)), errno.Error()))
		}
	}
}

// blame adds the cause to an error that a lack of room may explain.
func (r *room) blame(ctx context.Context, err error) error {
	if _, blamed := errors.AsType[*noRoomError](err); err == nil || blamed || session.Interrupted(ctx, err) {
		return err
	}
	r.measure()
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, supervisor.ErrNoSpace) {
		r.ranShort(errors.New("a call found it full"))
	} else if errors.Is(err, session.ErrCannotRun) {
		r.listen(err.Error()) // No error was injected, as the store never opened.
	}
	return errors.Join(r.recentShortage(), err)
}

func (r *room) recentShortage() error {
	if r.shortage == nil || time.Since(r.shortTime) > shortageMemory {
		return nil
	}
	return &noRoomError{dir: r.dir, shortage: r.shortage}
}

type noRoomError struct {
	dir      string
	shortage error
}

func (e *noRoomError) Error() string {
	return fmt.Sprintf("the scratch folder %s ran short of space (%v), so what the store did there says nothing about it; give --dir a folder with more room", e.dir, e.shortage)
}

func (*noRoomError) Unwrap() error { return session.ErrCannotRun }
