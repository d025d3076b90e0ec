// Package faults kills a process at one of refstore's failpoints, as the
// GO_FAILPOINTS variable of pingcap/failpoint directs. Its subpackages hold the
// other faults: disk models power loss, supervisor feeds that model from any
// program, kernel cuts a real file system, and damage corrupts files.
package faults

import (
	"fmt"
	"os"
	"slices"
	"syscall"

	"github.com/pingcap/failpoint"

	_ "example.com/commitlab/faults/internal/nolisten" // must be initialized before failpoint
	"example.com/commitlab/internal/iohook"
)

// Points lists the names of the failpoints.
func Points() []string {
	var names []string
	for _, point := range iohook.Points() {
		names = append(names, string(point))
	}
	return names
}

// KillAt returns the environment entry that makes a child which calls [Arm]
// pass point skip times, and die at the next hit.
func KillAt(point string, skip int) string {
	return iohook.KillAt(point, skip)
}

// Arm makes this process die by SIGKILL at any failpoint that evaluates to
// true. It does nothing if GO_FAILPOINTS names none, and fails if it names one
// that does not exist, since that fault would never fire.
func Arm() error {
	enabled := failpoint.List()
	for _, name := range enabled {
		if !slices.Contains(Points(), name) {
			return fmt.Errorf("GO_FAILPOINTS: no failpoint is named %q (see 'crashtest list')", name)
		}
	}
	if len(enabled) > 0 {
		iohook.InstallEverywhere(&iohook.Hooks{Reach: reach})
	}
	return nil
}

func reach(point iohook.Point) {
	if value, err := failpoint.Eval(string(point)); err != nil || value != true {
		return
	}
	err := syscall.Kill(os.Getpid(), syscall.SIGKILL)
	if err != nil {
		panic(fmt.Sprintf("failpoint %s: %v", point, err))
	}
	select {} // not one more step, however late the signal lands
}
