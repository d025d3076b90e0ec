package verify_test

import (
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/internal/iohook"
	"example.com/commitlab/internal/iohook/feed"
	"example.com/commitlab/internal/rocketmq/fixture"
	"example.com/commitlab/internal/rocketmq/verify"
	"example.com/commitlab/refstore"
)

var statesPerCut = flag.Int("states-per-cut", 3, "crash states to try at each moment, under each disk model")

// refstoreMoments runs refstore, and returns the moments after each round of appends.
func refstoreMoments(t *testing.T) (moments []*disk.Moment) {
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	recorder, err := disk.NewRecorder(dir)
	fixture.Must(t, err)
	defer recorder.Close()
	defer iohook.Install(dir, &iohook.Hooks{Perform: feed.Of(recorder).Perform})()
	store, err := refstore.Open(dir, refstore.Options{
		LogFileSize: 16 << 10, QueueFileEntries: 30, BatchQueueFileEntries: 15, Topics: map[string]refstore.QueueType{"batch": refstore.BatchQueue},
	})
	fixture.Must(t, err)
	defer store.Abandon()
	for round := range 12 {
		for range 25 {
			message := refstore.Message{Body: []byte(strings.Repeat("b", random.IntN(300))), Tag: strings.Repeat("t", 1+random.IntN(200))}
			_, err := store.Append([]string{"simple", "batch"}[random.IntN(2)], 0, message)
			fixture.Must(t, err)
		}
		fixture.Must(t, []func() error{store.CatchUp, store.CatchUp, store.Sync, store.Checkpoint}[round%4]())
		moment, err := recorder.Observe()
		fixture.Must(t, err)
		moments = append(moments, moment)
	}
	return moments
}

func TestPowerCutsOfRefstoreAreConsistent(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "store")
	for i, moment := range refstoreMoments(t) {
		for _, model := range []disk.Model{disk.Linux, disk.Posix} {
			left := *statesPerCut
			for state := range moment.States(model, uint64(i)) {
				fixture.Must(t, os.RemoveAll(dir))
				fixture.Must(t, state.Folder().WriteTo(dir))
				for _, quick := range []bool{false, true} {
					if report := run(t, dir, verify.Options{Quick: quick}); report.Verdict != verify.Consistent {
						t.Fatalf("moment %d under %s, losing %v:\n%s", i, model, state.Losses(), report)
					}
				}
				left--
				if left == 0 {
					break
				}
			}
		}
	}
}
