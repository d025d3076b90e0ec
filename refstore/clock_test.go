package refstore_test

import (
	"testing"
	"testing/synctest"
	"time"

	"example.com/commitlab/internal/iohook"
	"example.com/commitlab/refstore"
)

// runAt opens the store with the wall clock at so long after the year 2000 began,
// which is where it starts in a synctest bubble.
func runAt(t *testing.T, dir string, after time.Duration, run func(*testing.T, *refstore.Store)) {
	stepped(t, dir, iohook.Hooks{Perform: skipSyncs})
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(after)
		run(t, open(t, dir, tiny()))
	})
}

func appendsAndCloses(from, to int64) func(*testing.T, *refstore.Store) {
	return func(t *testing.T, s *refstore.Store) {
		fill(t, s, "orders", 0, from, to)
		must(t, s.Close())
	}
}

func TestAClockSetBackExpiresNothingYoung(t *testing.T) {
	const now, perFile = 1000 * time.Hour, int64(logFileSize / recordSize)
	for _, setBack := range []time.Duration{2 * time.Hour, 900 * time.Hour} {
		dir := t.TempDir()
		runAt(t, dir, 0, appendsAndCloses(0, perFile+5))
		// The young messages are in the middle of the second file.
		runAt(t, dir, now, appendsAndCloses(perFile+5, perFile+10))
		runAt(t, dir, now-setBack, appendsAndCloses(perFile+10, 4*perFile))
		runAt(t, dir, now+time.Second, func(t *testing.T, s *refstore.Store) {
			must(t, s.ExpireOlderThan(time.Now().Add(-time.Hour)))
			wantQueue(t, s, "orders", 0, perFile, 4*perFile)
			time.Sleep(2 * time.Hour)
			must(t, s.ExpireOlderThan(time.Now().Add(-time.Hour)))
			wantQueue(t, s, "orders", 0, 3*perFile, 4*perFile)
		})
	}
}

func TestStoreTimesRideOutAClockSetBack(t *testing.T) {
	for name, firstRun := range map[string]func(*testing.T, *refstore.Store){
		"after a close": appendsAndCloses(0, 3),
		"after a kill":  func(t *testing.T, s *refstore.Store) { fill(t, s, "orders", 0, 0, 3) },
	} {
		dir := t.TempDir()
		runAt(t, dir, 5*time.Hour, firstRun)
		runAt(t, dir, 0, appendsAndCloses(3, 50))
		runAt(t, dir, 5*time.Hour, func(t *testing.T, s *refstore.Store) {
			if offset, err := s.OffsetAt("orders", 0, time.Now()); err != nil || offset != 0 {
				t.Errorf("%s, the first offset of this hour is %d, %v", name, offset, err)
			}
		})
	}
}

func TestAClockThatRanFarAheadIsNotFollowed(t *testing.T) {
	dir := t.TempDir()
	runAt(t, dir, 10_000*time.Hour, appendsAndCloses(0, 1))
	runAt(t, dir, 0, func(t *testing.T, s *refstore.Store) {
		fill(t, s, "orders", 0, 1, 2)
		var page refstore.Page
		must(t, s.Read(refstore.Query{Topic: "orders", Offset: 1}, &page))
		if got := page.Records[0].StoreTime; !got.Equal(time.Now()) {
			t.Errorf("the store time is %v", got)
		}
	})
}
