package repair_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/internal/iohook"
	"example.com/commitlab/internal/iohook/feed"
	"example.com/commitlab/internal/rocketmq/fixture"
	"example.com/commitlab/internal/rocketmq/repair"
	"example.com/commitlab/internal/rocketmq/verify"
)

var statesPerCut = flag.Int("states-per-cut", 2, "crash states to try at each system call, under each disk model")

// skipSyncs spares the real disk: it is the model that decides what survives.
func skipSyncs(call iohook.Call, do func(iohook.Call) error) error {
	if call.Op == iohook.Sync {
		return nil
	}
	return do(call)
}

func TestMain(m *testing.M) {
	iohook.InstallEverywhere(&iohook.Hooks{Perform: skipSyncs})
	m.Run()
}

// scene is a damaged store and its undo folder, below one recorded folder.
type scene struct {
	*testing.T
	root, store, undo string
	queues            []verify.Queue
	damaged           *disk.Folder
	before            map[string]string
	tried             map[uint64]bool
}

func emptyScene(t *testing.T) *scene {
	root := t.TempDir()
	return &scene{T: t, root: root, store: filepath.Join(root, "store"), undo: filepath.Join(root, "undo"), tried: map[uint64]bool{}}
}

// newScene does one harm of each sort that a repair treats differently.
func newScene(t *testing.T) *scene {
	r := emptyScene(t)
	w := fixture.NewWriter(t, r.store, 36864, 120)
	for i := range 250 {
		w.Append(fixture.Message{Topic: "expired", Queue: i / 130}) // 130 and 120 entries
	}
	for range 102 { // in the next slot, a sector ends between position and size
		w.Append(fixture.Message{Topic: "expired", Queue: 2})
	}
	w.Append(fixture.Message{Topic: "deleted", Body: make([]byte, 2200)})
	for i := range 45 {
		w.Append(fixture.Message{Topic: []string{"deleted", "shifted", "batch"}[i%3], Count: i % 3 / 2 * 3, Tag: "tag"})
	}
	w.Close()
	w.Expire(1)
	r.queues = queuesOf(t, r.store)

	shifted, batch := file(r.store, "consumequeue/shifted/0", 0), file(r.store, "batchconsumequeue/batch/0", 0)
	stale := fixture.Peek(t, shifted, 0, 60)
	fixture.Patch(t, shifted, 20, fixture.Peek(t, shifted, 0, 300))
	fixture.Patch(t, batch, 46, fixture.Peek(t, batch, 92, 14*46))
	fixture.Patch(t, file(r.store, "consumequeue/expired/0", 2400), 0, make([]byte, 20))
	fixture.Put(t, file(r.store, "consumequeue/expired/1", 2400), "") // its name is all that is left of the max offset
	fixture.Patch(t, file(r.store, "consumequeue/expired/2", 0), 102*20, stale)
	fixture.Put(t, filepath.Join(r.store, "commitlog", "stray"), "stray")
	fixture.Put(t, file(r.store, "commitlog", 73728), "")
	fixture.Must(t, errors.Join(os.Remove(file(r.store, "consumequeue/expired/1", 0)), os.RemoveAll(filepath.Join(r.store, "consumequeue/deleted"))))

	var err error
	r.damaged, err = disk.ReadFolder(r.root)
	fixture.Must(t, err)
	r.load(r.damaged)
	r.before = fixture.Fingerprint(t, r.store)
	return r
}

func (r *scene) load(folder *disk.Folder) {
	fixture.Must(r, os.RemoveAll(r.root))
	fixture.Must(r, folder.WriteTo(r.root))
}

var errKilled = errors.New("killed")

// record runs work, and returns the moments before each system call and at the
// end. With killAt, that call fails, which leaves what a kill would, and only
// the last moment is returned.
func (r *scene) record(killAt int, work func()) (moments []*disk.Moment) {
	recorder, err := disk.NewRecorder(r.root)
	fixture.Must(r, err)
	defer recorder.Close()
	observe := func() {
		moment, err := recorder.Observe()
		fixture.Must(r, err)
		moments = append(moments, moment)
	}
	calls := 0
	defer iohook.Install(r.store, &iohook.Hooks{Perform: func(call iohook.Call, do func(iohook.Call) error) error {
		calls++
		if calls == killAt {
			return errKilled
		} else if killAt == 0 {
			observe()
		}
		if relative, _ := filepath.Rel(r.root, call.Path); !filepath.IsLocal(relative) {
			return nil // a sync of a folder above the recorded one
		}
		return feed.Of(recorder).Perform(call, func(call iohook.Call) error { return skipSyncs(call, do) })
	}})()
	work()
	observe()
	return moments
}

const maxSearchForTears = 30

// eachState loads states that a power cut at the moments could leave: the first
// few of each, and those that tear the stale entry of an expired queue.
func (r *scene) eachState(moments []*disk.Moment, limit int, check func(label string, state *disk.Folder)) {
	for i, moment := range moments {
		for _, model := range []disk.Model{disk.Linux, disk.Posix} {
			fresh, seen := 0, 0
			for state := range moment.States(model, uint64(i)) {
				torn := slices.ContainsFunc(state.Losses(), func(loss disk.Loss) bool {
					return loss.Kind == disk.TornPage && strings.Contains(loss.File, "expired/2")
				})
				seen++
				if seen > limit+maxSearchForTears {
					break
				}
				if hash := state.Folder().Hash(); !r.tried[hash] && (fresh < limit || torn) {
					r.tried[hash] = true
					r.load(state.Folder())
					check(fmt.Sprintf("cut %d of %d under %s, losing %v", i, len(moments), model, state.Losses()), state.Folder())
					fresh++
				}
			}
		}
	}
}

// wantDurable checks that a power cut at the moment could take nothing from the store.
func (r *scene) wantDurable(label string, moment *disk.Moment) {
	r.load(moment.Live())
	live := fixture.Fingerprint(r, r.store)
	for state := range moment.States(disk.Posix, 1) {
		r.load(state.Folder())
		wantUnchanged(r, fmt.Sprint(label, ", losing ", state.Losses()), r.store, live)
		break // the first state loses everything that is at risk
	}
}

func (r *scene) repair() { mend(r, "uncut", r.store, r.undo, r.queues) }

func TestRepairSurvivesAPowerCutAnywhere(t *testing.T) {
	t.Parallel()
	r := newScene(t)
	moments := r.record(0, r.repair)
	r.wantDurable("finished", moments[len(moments)-1])
	r.eachState(moments, *statesPerCut, func(label string, state *disk.Folder) {
		mend(t, label, r.store, r.undo, r.queues)
		restore(t, label+", run again", r.store, r.undo, r.before)
		r.load(state)
		if len(r.tried)%2 == 0 {
			mend(t, label+", with a new undo folder", r.store, r.undo+"2", r.queues)
		} else if _, err := os.Stat(r.undo); err == nil {
			restore(t, label, r.store, r.undo, r.before)
		} else {
			wantUnchanged(t, label, r.store, r.before)
		}
	})
	t.Logf("%d states from %d cuts", len(r.tried), len(moments))
}

func TestRepairAfterAKillSyncsWhatThatLeft(t *testing.T) {
	t.Parallel()
	r := newScene(t)
	calls := len(r.record(0, r.repair)) - 1
	for killAt := 1; killAt <= calls; killAt += 5 {
		r.load(r.damaged)
		moments := r.record(killAt, func() {
			if _, err := apply(t, r.store, r.undo, repair.Options{}); !errors.Is(err, errKilled) {
				t.Fatalf("call %d failed, and the repair returned %v", killAt, err)
			}
			r.repair()
		})
		label := fmt.Sprint("killed at call ", killAt)
		r.wantDurable(label, moments[len(moments)-1])
		restore(t, label, r.store, r.undo, r.before)
	}
}

func TestUndoSurvivesAPowerCutAnywhere(t *testing.T) {
	t.Parallel()
	r := newScene(t)
	r.repair()
	moments := r.record(0, func() { restore(t, "uncut", r.store, r.undo, r.before) })
	r.wantDurable("undone", moments[len(moments)-1])
	r.eachState(moments, *statesPerCut, func(label string, _ *disk.Folder) { restore(t, label, r.store, r.undo, r.before) })
	t.Logf("%d states from %d cuts", len(r.tried), len(moments))
}

// The repair of a slave overwrites the entries that showed what was wrong, so a cut must not leave it looking healthy.
func TestRepairOfASlaveSurvivesAPowerCutAnywhere(t *testing.T) {
	t.Parallel()
	r := emptyScene(t)
	w := fixture.NewWriter(t, r.store, 65536, 40)
	w.AppendMany("a", 1, 50)
	w.AppendMany("a", 0, 90)
	w.DeleteOnMaster("a")
	w.AppendMany("a", 0, 45)
	w.Close()
	mendSlave := func(label string) {
		left, err := apply(t, r.store, r.undo, repair.Options{Facts: verify.Facts{Deleted: []string{"a"}}})
		if err != nil || len(left.Steps)+len(left.Blockers)+len(left.Unmended)+len(left.Unsettled) > 0 {
			t.Fatalf("%s: %v, with this left:\n%v", label, err, left)
		}
		if queues := queuesOf(t, r.store); !slices.Equal(queues, []verify.Queue{{Topic: "a", Max: 45}}) {
			t.Fatalf("%s: got %v", label, queues)
		}
	}
	moments := r.record(0, func() { mendSlave("uncut") })
	r.eachState(moments, *statesPerCut, func(label string, _ *disk.Folder) { mendSlave(label) })
}
