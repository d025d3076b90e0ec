package refstore_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"example.com/commitlab/internal/iohook"
	"example.com/commitlab/refstore"
)

// manyQueues is enough for recovery to use three workers. Each queue has a topic of
// its own, so that the listing of topics is shared out too.
const manyQueues = 260

func topicOf(n int) string { return fmt.Sprintf("t%03d", n) }

// killedWithManyQueues leaves one checkpointed message in each queue, and a second
// that has an entry in only half of them.
func killedWithManyQueues(t *testing.T) string {
	previous := runtime.GOMAXPROCS(4)
	t.Cleanup(func() { runtime.GOMAXPROCS(previous) })
	dir := t.TempDir()
	steps := stepped(t, dir, iohook.Hooks{Perform: skipSyncs})
	s := open(t, dir, tiny())
	for n := range manyQueues {
		fill(t, s, topicOf(n), 0, 0, 1)
	}
	must(t, steps.Dispatch())
	must(t, steps.Checkpoint())
	for n := range manyQueues {
		fill(t, s, topicOf(n), 0, 1, 2)
		if n == manyQueues/2 {
			must(t, steps.Dispatch())
		}
	}
	s.Abandon()
	return dir
}

// skipSyncs speeds up a test that never cuts the power.
func skipSyncs(call iohook.Call, do func(iohook.Call) error) error {
	if call.Op == iohook.Sync {
		return nil
	}
	return do(call)
}

func TestParallelRecoveryWritesWhatOneWorkerDoes(t *testing.T) {
	dir := killedWithManyQueues(t)
	entriesIn := func(dir string) (all []byte) {
		for n := range manyQueues {
			all = append(all, readFile(t, filepath.Join(dir, "consumequeue", topicOf(n), "0", "00000000000000000000"))...)
		}
		return all
	}
	serial := copyFolder(t, dir)
	stepped(t, serial, iohook.Hooks{Perform: skipSyncs})
	open(t, serial, tiny())
	want := entriesIn(serial)

	// Each case finds the folder as the one before left it.
	t.Cleanup(iohook.Install(dir, &iohook.Hooks{Perform: skipSyncs}))
	for _, c := range []struct {
		name string
		harm harm
	}{
		{"from the marks", func(*testing.T, string) {}},
		{"in a rebuild", remove(root("consumequeue/t200"))},
		{"in an adoption", remove(root("refstore.meta"))},
	} {
		c.harm(t, dir)
		s := open(t, dir, tiny())
		for n := range manyQueues {
			wantQueue(t, s, topicOf(n), 0, 0, 2)
		}
		s.Abandon()
		if !bytes.Equal(entriesIn(dir), want) {
			t.Errorf("%s, the queue files differ", c.name)
		}
	}
}

func TestParallelRecoveryReportsTheFirstFailure(t *testing.T) {
	dir := killedWithManyQueues(t)
	failures := map[string]error{topicOf(100): os.ErrPermission, topicOf(manyQueues - 1): os.ErrDeadlineExceeded}
	t.Cleanup(iohook.Install(dir, &iohook.Hooks{Perform: func(call iohook.Call, do func(iohook.Call) error) error {
		topic := filepath.Base(filepath.Dir(filepath.Dir(call.Path)))
		if err := failures[topic]; err != nil {
			return err
		}
		return skipSyncs(call, do)
	}}))
	if _, err := refstore.Open(dir, tiny()); !errors.Is(err, os.ErrPermission) {
		t.Errorf("got %v, want the failure of the earlier queue", err)
	}
}
