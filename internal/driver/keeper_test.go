package driver_test

import (
	"errors"
	"os/exec"
	"strings"
	"testing"

	"example.com/commitlab/internal/driver"
	"example.com/commitlab/store/protocol"
)

// twoOpens answers every request with a hello that allows two opens, and whose
// note shows the process's environment.
const twoOpens = `while read -r line <&3; do
	echo "{\"protocol\":1,\"max_opens\":2,\"promises\":{\"kill\":{}},\"note\":\"$ALWAYS$ONCE\"}" >&4
done`

func keeperOf(t *testing.T, script string) *driver.Keeper {
	t.Helper()
	keeper := &driver.Keeper{Spec: driver.Spec{Name: "script", Argv: []string{"/bin/sh", "-c", script}}}
	t.Cleanup(keeper.Kill)
	return keeper
}

func ready(t *testing.T, keeper *driver.Keeper) *driver.Driver {
	t.Helper()
	d, err := keeper.Ready(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func TestADriverIsReusedUntilItIsWorn(t *testing.T) {
	keeper := keeperOf(t, twoOpens)
	first := ready(t, keeper)
	for open := range 2 {
		if ready(t, keeper) != first {
			t.Fatalf("replaced after %d opens", open)
		}
		if _, err := first.Open(t.Context(), protocol.Open{}); err != nil {
			t.Fatal(err)
		}
	}
	if ready(t, keeper) == first || first.Alive() {
		t.Error("the worn driver was not ended and replaced")
	}
}

func TestOnlyReadyReplacesADeadDriver(t *testing.T) {
	keeper := keeperOf(t, twoOpens)
	first := ready(t, keeper)
	first.Kill()
	if keeper.Current() != first {
		t.Error("Current hid the death")
	}
	if !ready(t, keeper).Alive() {
		t.Error("Ready returned a dead driver")
	}
}

func TestExtraEnvironmentIsForOneProcess(t *testing.T) {
	keeper := keeperOf(t, twoOpens)
	keeper.Env = []string{"ALWAYS=a"}
	if _, err := keeper.Restart(t.Context(), "ONCE=b"); err != nil {
		t.Fatal(err)
	}
	if got := keeper.Hello().Note; got != "ab" {
		t.Errorf("the first process saw %q", got)
	}
	ready(t, keeper)
	if got := keeper.Hello().Note; got != "a" {
		t.Errorf("the second process saw %q", got)
	}
}

func TestEachSupervisorIsReleasedOnceAfterItsProcess(t *testing.T) {
	for name, script := range map[string]string{"sound": twoOpens, "fails its hello": "exit 1"} {
		keeper := keeperOf(t, script)
		keeper.Childless = true // A reaper would take a real supervisor.
		var events []string
		keeper.Supervise = func(cmd *exec.Cmd) (func(), error) {
			events = append(events, "start")
			release := func() {
				if cmd.ProcessState == nil {
					t.Errorf("%s: released while the process ran", name)
				}
				events = append(events, "release")
			}
			return release, cmd.Start()
		}
		for range 2 {
			_, err := keeper.Restart(t.Context())
			if err != nil && (!errors.Is(err, driver.ErrDied) || keeper.Current() != nil) {
				t.Errorf("%s: got %v, and the current driver is %v", name, err, keeper.Current())
			}
		}
		keeper.Stop()
		keeper.Kill()
		if got := strings.Join(events, " "); got != "start release start release" {
			t.Errorf("%s: %s", name, got)
		}
	}
}
