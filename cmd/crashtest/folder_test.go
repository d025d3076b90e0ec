package main

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/kballard/go-shellquote"

	"example.com/commitlab/internal/rocketmq/fixture"
	"example.com/commitlab/refstore"
)

// wantExit runs crashtest, checks its exit code and a part of its output, and returns its stdout.
func wantExit(t *testing.T, code int, part string, args ...string) string {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), "crashtest", args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	if cmd.ProcessState.ExitCode() != code || !strings.Contains(stdout.String()+stderr.String(), part) {
		t.Fatalf("crashtest %q: %v, want exit code %d and %q\n%s%s", args, err, code, part, &stdout, &stderr)
	}
	return stdout.String()
}

func TestVerifyRepairAndUndo(t *testing.T) {
	t.Parallel()
	dir, undo := fixture.Mixed(t, 2), filepath.Join(t.TempDir(), "my undo")
	wantExit(t, 0, "consistent", "verify", dir)
	wantExit(t, 0, "the plan is empty", "repair", dir)
	fixture.Must(t, os.RemoveAll(filepath.Join(dir, "consumequeue/hosts")))
	damaged := fixture.Fingerprint(t, dir)

	var report struct {
		Format        int
		Kind, Verdict string
		Findings      []struct{ Kind, Effect, File string }
	}
	fixture.Must(t, json.Unmarshal([]byte(wantExit(t, 1, "remedy", "verify", dir, "--json")), &report))
	if report.Format != 1 || report.Kind != "verify" || report.Verdict != "inconsistent" || !strings.HasPrefix(report.Findings[0].File, "consumequeue/hosts/0/") {
		t.Errorf("got %+v", report)
	}
	wantExit(t, 0, "Nothing was changed", "repair", dir)
	wantExit(t, 2, "go together", "repair", dir, "--apply")
	lines := strings.Split(strings.TrimSpace(wantExit(t, 0, "Repaired", "repair", dir, "--apply", "--undo", undo)), "\n")
	wantExit(t, 0, "hosts/0  offset 9 ", "dump", dir, "--topic", "hosts", "--queue", "0", "--from", "9")

	printed, err := shellquote.Split(lines[len(lines)-1])
	fixture.Must(t, err)
	wantExit(t, 0, "Restored", printed[1:]...)
	if diff := cmp.Diff(damaged, fixture.Fingerprint(t, dir)); diff != "" {
		t.Error(diff)
	}
}

func TestFolderCommandsExitCodes(t *testing.T) {
	t.Parallel()
	dir, dledger := fixture.Mixed(t, 0), t.TempDir()
	fixture.Must(t, os.MkdirAll(filepath.Join(dledger, "dledger-n0/data"), 0o755))
	for _, command := range []string{"verify", "dump", "repair"} {
		wantExit(t, 2, "holds commitlog/", command, t.TempDir())
		wantExit(t, 2, "--commitlog", command, dir, "--commitlog", filepath.Join(dir, "absent"))
		wantExit(t, 2, "--delay-levels", command, dir, "--delay-levels", "1s 5")
		wantExit(t, 3, "DLedger", command, dledger)
	}
	wantExit(t, 2, "--topic", "dump", dir, "--topic", "absent")
	fixture.Flip(t, filepath.Join(dir, "commitlog/00000000000000000000"), 88, 1)
	wantExit(t, 1, "PROBLEM", "dump", dir)
	wantExit(t, 1, "damaged: retired queue 0, offset 0\n", "repair", dir, "--apply", "--undo", t.TempDir())
}

func TestFolderOfRefstore(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	options := refstore.Options{LogFileSize: 4096, QueueFileEntries: 10, BatchQueueFileEntries: 10, Topics: map[string]refstore.QueueType{"B": refstore.BatchQueue}}
	for _, killed := range []bool{true, false} {
		store, err := refstore.Open(dir, options)
		fixture.Must(t, err)
		for range 30 {
			_, err := store.Append("T", 0, refstore.Message{Body: []byte("body"), Tag: "tag"})
			fixture.Must(t, err)
			_, err = store.AppendInnerBatch("B", 1, make([]refstore.Message, 3))
			fixture.Must(t, err)
		}
		wantExit(t, 3, "in use", "verify", dir)
		wantExit(t, 2, "in use", "repair", dir)
		wantExit(t, 2, "is locked", "repair", dir, "--apply", "--undo", t.TempDir())
		if killed {
			store.Abandon()
		} else {
			fixture.Must(t, store.Expire(2*4096))
			fixture.Must(t, store.Close())
		}
		wantExit(t, 0, "consistent", "verify", dir)
	}
	wantExit(t, 0, "the plan is empty", "repair", dir)
	wantExit(t, 0, `"offset":177,"count":3`, "dump", dir, "--json")
}
