package driver_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"example.com/commitlab/internal/driver"
	"example.com/commitlab/store"
	"example.com/commitlab/store/protocol"
)

func shell(t *testing.T, script string, timeout time.Duration) *driver.Driver {
	t.Helper()
	d, err := driver.Start(driver.Spec{Name: "script", Argv: []string{"/bin/sh", "-c", script}}, driver.Options{Timeout: timeout})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(d.Kill)
	return d
}

func TestEachWayOfFailingIsNamed(t *testing.T) {
	for name, c := range map[string]struct {
		script  string
		timeout time.Duration
		kind    error
		text    string
	}{
		"refusal":        {script: `read l <&3; echo '{"error":"no room"}' >&4; sleep 60`, kind: driver.ErrRefused, text: "no room"},
		"death":          {script: `echo last words >&2; exit 7`, kind: driver.ErrDied, text: "last words"},
		"hang":           {script: `sleep 60`, timeout: 100 * time.Millisecond, kind: driver.ErrTimeout, text: "100ms"},
		"not JSON":       {script: `read l <&3; echo banana >&4; sleep 60`, kind: driver.ErrNonsense, text: "banana"},
		"wrong type":     {script: `read l <&3; echo '{"protocol":"one"}' >&4; sleep 60`, kind: driver.ErrNonsense, text: "protocol"},
		"newer protocol": {script: `read l <&3; echo '{"protocol":2}' >&4; sleep 60`, kind: driver.ErrNonsense, text: "protocol 2"},
		"stray event":    {script: `read l <&3; echo '{"event":"ack"}' >&4; sleep 60`, kind: driver.ErrNonsense, text: "outside a run"},
		"escape codes":   {script: `printf '\033[2Jx' >&2`, kind: driver.ErrDied, text: `\x1b[2Jx`},
	} {
		t.Run(name, func(t *testing.T) {
			d := shell(t, c.script, c.timeout)
			_, err := d.Hello(t.Context(), protocol.Open{})
			if !errors.Is(err, c.kind) || !strings.Contains(err.Error(), c.text) {
				t.Errorf("got %v, want %q with %q", err, c.kind, c.text)
			}
			if wantAlive := errors.Is(c.kind, driver.ErrRefused); d.Alive() != wantAlive {
				t.Errorf("alive is %v, want %v", d.Alive(), wantAlive)
			}
		})
	}
}

func TestEventsWrittenBeforeDeathAreDelivered(t *testing.T) {
	d := shell(t, `read l <&3; for i in 1 2 3; do echo "{\"event\":\"ack\",\"offset\":$i}" >&4; done; printf '{"eve' >&4; kill -9 $$`, 0)
	var offsets []int64
	_, _, err := d.Run(t.Context(), protocol.Run{Stream: true}, func(e protocol.Event) error {
		offsets = append(offsets, e.Offset)
		return nil
	})
	if !errors.Is(err, driver.ErrDied) || !d.Killed() || !cmp.Equal(offsets, []int64{1, 2, 3}) {
		t.Errorf("got offsets %v, killed %v, error %v", offsets, d.Killed(), err)
	}
}

func TestCancellingKillsGrandchildren(t *testing.T) {
	d := shell(t, `read l <&3; sleep 60 & echo "{\"open_ns\":$!}" >&4; wait`, 0)
	grandchild, err := d.Open(t.Context(), protocol.Open{})
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := d.Do(ctx, protocol.OpSync); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	awaitEnd(t, int(grandchild))
}

func TestAKillBehindAWrapperCounts(t *testing.T) {
	d := shell(t, `sh -c 'kill -9 $$'; exit $?`, 0)
	if err := d.Do(t.Context(), protocol.OpSync); !errors.Is(err, driver.ErrDied) || !d.Killed() {
		t.Errorf("killed %v, error %v", d.Killed(), err)
	}
}

func TestGrandchildrenDieWithAKilledHarness(t *testing.T) {
	const asHarness = "COMMITLAB_TEST_AS_HARNESS"
	if os.Getenv(asHarness) != "" {
		grandchild, _ := shell(t, `read l <&3; sleep 60 & echo "{\"open_ns\":$!}" >&4; wait`, 0).Open(t.Context(), protocol.Open{})
		fmt.Print(int(grandchild))
		t.Fatal(syscall.Kill(os.Getpid(), syscall.SIGKILL))
	}
	t.Setenv(asHarness, "1")
	output, _ := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$").Output() // it is killed
	grandchild, err := strconv.Atoi(string(output))
	if err != nil || grandchild == 0 {
		t.Fatalf("the harness printed %q", output)
	}
	awaitEnd(t, grandchild)
}

func awaitEnd(t *testing.T, grandchild int) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); running(grandchild); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the grandchild still runs")
		}
	}
}

// running takes a zombie for dead, since a container may have nobody to reap it.
func running(pid int) bool {
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	return syscall.Kill(pid, 0) == nil && !strings.Contains(string(stat), ") Z ")
}

func TestFailpointVariablesAreNotInherited(t *testing.T) {
	t.Setenv("GO_FAILPOINTS", "x=return(true)")
	t.Setenv("GO_FAILPOINTS_HTTP", "localhost:0")
	d := shell(t, `read l <&3; echo "{\"error\":\"[$GO_FAILPOINTS$GO_FAILPOINTS_HTTP]\"}" >&4`, 0)
	if err := d.Do(t.Context(), protocol.OpSync); err == nil || !strings.HasSuffix(err.Error(), "[]") {
		t.Errorf("got %v", err)
	}
}

func TestResolve(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	program := filepath.Join(dir, "commitlab-driver-mine")
	if err := os.WriteFile(program, nil, 0o755); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string][]string{
		"mine": {program},
		`exec:commitlab-driver-mine 'two words' $HOME;`: {program, "two words", "$HOME;"},
	} {
		if spec, err := driver.Resolve(name); err != nil || !cmp.Equal(spec.Argv, want) {
			t.Errorf("%s: got %q, %v", name, spec.Argv, err)
		}
	}
	for name, want := range map[string]string{"kafka": "Java 17", "pebble": "make peers", "other": "exec:COMMAND", "exec:": "a command must", "exec:'": "Unterminated"} {
		if _, err := driver.Resolve(name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
	}
	if got := driver.Installed(); !cmp.Equal(got, []string{"mine"}) {
		t.Errorf("installed: %v", got)
	}
}

func TestLabels(t *testing.T) {
	values := []string{"refstore", "No_sync-2=refstore", "exec:env A=1 true", "b=exec:env B=2"}
	specs, err := driver.ResolveAll(values)
	if want := []string{"refstore", "No_sync-2", "exec:env A=1 true", "b"}; err != nil || !cmp.Equal(driver.Names(specs), want) {
		t.Fatalf("got %+v, %v", specs, err)
	}
	for i, spec := range specs {
		if spec.Flag() != values[i] {
			t.Errorf("%q came back as %q", values[i], spec.Flag())
		}
	}
	if !cmp.Equal(specs[1].Env, specs[0].Env) || specs[3].Argv[1] != "B=2" {
		t.Errorf("a label changed how the driver starts: %+v", specs)
	}
	options, err := driver.ParseOptions([]string{"refstore.x=1", "b.y=2", "exec.z=3"}, driver.Names(specs))
	want := map[string]map[string]string{"refstore": {"x": "1"}, "b": {"y": "2"}, "exec:env A=1 true": {"z": "3"}}
	if err != nil || !cmp.Equal(options, want) {
		t.Errorf("got %v, %v", options, err)
	}
	for value, want := range map[string]string{
		"a=": "a store must follow", "a.b=refstore": "only letters", "a=b=refstore": "only letters", "=refstore": "only letters",
		"exec=refstore": "another label", "raw=refstore": "machine's limit", "a=raw": "machine's limit",
		"refstore": "given twice", "refstore=exec:env": "given twice",
	} {
		if _, err := driver.ResolveAll([]string{"refstore", value}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", value, err, want)
		}
	}
}

func TestOptionsGoToTheLongestMatchingStore(t *testing.T) {
	stores := []string{"rocketmq-5", "rocketmq-5.3.3", "exec:./a.py"}
	got, err := driver.ParseOptions([]string{"rocketmq-5.3.3.flush.ms=1", "rocketmq-5.x=a=b", "exec.y="}, stores)
	want := map[string]map[string]string{"rocketmq-5.3.3": {"flush.ms": "1"}, "rocketmq-5": {"x": "a=b"}, "exec:./a.py": {"y": ""}}
	if err != nil || !cmp.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	for _, bad := range []string{"kafka.x=1", "rocketmq-5.x", "rocketmq-5.=1", ""} {
		if _, err := driver.ParseOptions([]string{bad}, stores); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

func TestAStoreRunsUnderItsNextStrongerPromise(t *testing.T) {
	hello := protocol.Hello{Promises: map[string]protocol.Offer{"kill": {}}}
	for wanted, want := range map[store.Promise]string{store.None: "kill false", store.Kill: "kill false", store.Power: " true"} {
		promise, err := driver.ChoosePromise(hello, wanted)
		if got := fmt.Sprint(string(promise), " ", err != nil); got != want {
			t.Errorf("%s: got %q, want %q", wanted, got, want)
		}
	}
}
