//go:build linux && (amd64 || arm64)

package supervisor

import (
	"os/exec"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// A kernel with the fault is seldom at hand. But on any kernel, a sleep that only
// SIGKILL ends shows as the state D, and from that sleep no reply is lost.
func TestASecuredCallerSleepsThroughSignals(t *testing.T) {
	if err := Check(); err != nil {
		t.Skip(err)
	}
	cmd := exec.Command("sync")
	socket, err := startShim(cmd, cmd.Path, Options{CountOnly: true})
	if err != nil {
		t.Fatal(err)
	}
	defer unix.Close(socket)
	defer cmd.Wait()         //nolint:errcheck // it is killed
	defer cmd.Process.Kill() //nolint:errcheck // it is still held
	l, _, err := receiveListener(socket)
	if err != nil {
		t.Fatal(err)
	}
	defer l.close()
	n, err := l.receive(-1)
	if err != nil || n == nil {
		t.Fatal(n, err)
	}
	sleepsAs := func(state byte) bool {
		return pollUntil(time.Now().Add(stopTimeout), func() bool { return n.thread.state() == state })
	}
	if !sleepsAs('S') {
		t.Fatal("the caller does not begin with a sleep that a signal ends")
	}
	before, _ := n.thread.descriptors()
	l.secure(n.id)
	after, _ := n.thread.descriptors()
	if !sleepsAs('D') || !l.waiting(n.id) || !slices.Equal(before, after) {
		t.Errorf("the caller is in the state %c, and its descriptors went from %v to %v", n.thread.state(), before, after)
	}
}

func TestKernelsThatMayRestartAnAnsweredCall(t *testing.T) {
	for release, want := range map[string]bool{"5.19.0": true, "6.8.0-45-generic": true, "6.19.1": false, "7.0.0": false, "unknown": true} {
		if got := mayRestartAnswered(release); got != want {
			t.Errorf("%s: got %v", release, got)
		}
	}
}
