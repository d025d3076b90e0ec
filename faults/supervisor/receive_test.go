//go:build linux && (amd64 || arm64)

package supervisor_test

import (
	"testing"

	"example.com/commitlab/faults/supervisor"
)

// The two calls are decided only once both are held, so the test hangs if one has to wait for the other.
func TestASlowDecisionHoldsUpNoOtherThread(t *testing.T) {
	meeting := make(chan struct{})
	r := startPython(t, `
threading.Thread(target=os.mkdir, args=["a"]).start(); os.mkdir("b")
`, supervisor.Options{}, func(supervisor.Call) supervisor.Answer {
		select {
		case meeting <- struct{}{}:
		case <-meeting:
		}
		return supervisor.Proceed
	})
	r.finish("")
}
