package refstore_test

import (
	"errors"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/commitlab/internal/iohook"
	"example.com/commitlab/refstore"
)

// failing makes the calls that match fail with *cause, while that is not nil.
func failing(t *testing.T, dir string, cause *error, matches func(iohook.Call) bool) {
	stepped(t, dir, iohook.Hooks{Perform: func(call iohook.Call, do func(iohook.Call) error) error {
		if *cause != nil && matches(call) {
			return *cause
		}
		return do(call)
	}})
}

// fillUntilRefused appends from an offset on, and returns the first that failed.
func fillUntilRefused(t *testing.T, s *refstore.Store, offset int64, want error) int64 {
	t.Helper()
	for limit := offset + 100_000; offset < limit; offset++ {
		if _, err := s.Append("orders", 0, message("orders", 0, offset)); err != nil {
			wantError(t, err, want)
			return offset
		}
	}
	t.Fatal("no append was refused")
	return 0
}

func TestFullDiskLosesNothingAndHeals(t *testing.T) {
	for _, tree := range []string{"commitlog", "consumequeue"} {
		for _, op := range []iohook.Op{iohook.Create, iohook.Truncate, iohook.Allocate} {
			var cause error
			dir := t.TempDir()
			failing(t, dir, &cause, func(call iohook.Call) bool {
				// A write needs the same blocks as an allocation.
				return (call.Op == op || call.Op == iohook.Write && op == iohook.Allocate) && strings.Contains(call.Path, tree)
			})
			s := open(t, dir, tiny())
			cause = syscall.ENOSPC
			refused := fillUntilRefused(t, s, 0, refstore.ErrDiskFull)
			cause = nil
			fill(t, s, "orders", 0, refused, refused+50)
			must(t, s.Close())
			wantQueue(t, open(t, dir, tiny()), "orders", 0, 0, refused+50)
		}
	}
}

func TestShortCountsAreContinued(t *testing.T) {
	dir := t.TempDir()
	steps := stepped(t, dir, iohook.Hooks{Perform: func(call iohook.Call, do func(iohook.Call) error) error {
		if call.Op == iohook.Write || call.Op == iohook.Allocate {
			call.Length = (call.Length + 1) / 2
		}
		return do(call)
	}})
	exercise(t, dir, steps, new(int64))
	wantQueue(t, open(t, dir, tiny()), "orders", 0, int64(logFileSize/recordSize), 45)
}

func TestFailedSyncStaysFailed(t *testing.T) {
	var cause error
	dir, options := t.TempDir(), tiny()
	options.Flush = refstore.SyncFlush
	failing(t, dir, &cause, func(call iohook.Call) bool { return call.Op == iohook.Sync })
	s := open(t, dir, options)
	fill(t, s, "orders", 0, 0, 5)
	wantQueue(t, s, "orders", 0, 0, 5)

	cause = syscall.EIO
	if refused := fillUntilRefused(t, s, 5, syscall.EIO); refused != 5 {
		t.Fatalf("offset %d was acknowledged without a sync", refused-1)
	}
	cause = nil
	fillUntilRefused(t, s, 5, refstore.ErrFailed)
	wantError(t, s.Sync(), refstore.ErrFailed)
	wantError(t, s.Wait(t.Context(), "orders", 0, 5), refstore.ErrFailed)
	wantQueue(t, s, "orders", 0, 0, 5)
	wantError(t, s.Close(), refstore.ErrFailed)
	wantQueue(t, open(t, dir, options), "orders", 0, 0, 6)
}

func TestOpenSurvivesAFailureOfAnyCall(t *testing.T) {
	for _, start := range []string{t.TempDir(), killed(t)} {
		_, want, err := readAll(t, open(t, copyFolder(t, start), tiny()), "orders", 0)
		must(t, err)
		for doomed := 1; ; doomed++ {
			dir, calls, cause := copyFolder(t, start), 0, error(syscall.EIO)
			failing(t, dir, &cause, func(iohook.Call) bool { calls++; return calls == doomed })
			s, err := refstore.Open(dir, tiny())
			if calls < doomed {
				s.Abandon()
				break
			}
			if !errors.Is(err, syscall.EIO) {
				t.Fatalf("the failure of call %d gave %v", doomed, err)
			}
			wantQueue(t, open(t, dir, tiny()), "orders", 0, 0, want)
		}
	}
}

func TestAFailureOfDispatchHidesNoMessage(t *testing.T) {
	for name, matches := range map[string]func(iohook.Call) bool{
		"a queue cannot be written": func(call iohook.Call) bool { return strings.Contains(call.Path, "consumequeue") },
		"a sync has failed":         func(call iohook.Call) bool { return call.Op == iohook.Sync },
	} {
		t.Run(name, func(t *testing.T) {
			var cause error
			dir := t.TempDir()
			failing(t, dir, &cause, matches)
			s := open(t, dir, tiny())
			fill(t, s, "orders", 0, 0, 20)
			cause = syscall.EIO
			_ = s.Sync()
			wantQueue(t, s, "orders", 0, 0, 20)
			if all, err := s.Queues(); err != nil || len(all) != 1 || all[0].Max != 20 {
				t.Errorf("the queues are %+v, %v", all, err)
			}
			if offset, err := s.OffsetAt("orders", 0, time.Now().Add(time.Hour)); err != nil || offset != 20 {
				t.Errorf("the offset of an hour from now is %d, %v", offset, err)
			}
			wantError(t, s.CatchUp(), syscall.EIO)
			_, err := s.Append("orders", 0, message("orders", 0, 20))
			wantError(t, err, syscall.EIO)
		})
	}
}
