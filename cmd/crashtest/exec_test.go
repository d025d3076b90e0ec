package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"example.com/commitlab/faults/supervisor"
	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/internal/resultfile"
	"example.com/commitlab/internal/rocketmq/fixture"
)

const (
	savesSafely = "echo new > tmp && sync tmp && mv tmp f && sync ."
	oldOrNew    = `if [ "$COMMITLAB_EXITED" = 1 ]; then grep -qx new f; else grep -qxE 'old|new' f; fi`
)

func needSupervisor(t *testing.T) {
	t.Helper()
	if err := supervisor.Check(); err != nil {
		t.Skip(err)
	}
	t.Parallel()
}

func withOldFile(t *testing.T) string {
	dir := t.TempDir()
	fixture.Must(t, os.WriteFile(filepath.Join(dir, "f"), []byte("old\n"), 0o644))
	return dir
}

// wantExec runs a campaign, and returns its result and the folder that holds that.
func wantExec(t *testing.T, code int, part string, args ...string) (crashresult.Target, string) {
	t.Helper()
	out := t.TempDir()
	wantExit(t, code, part, append([]string{"exec", "--out", out, "--duration", "5m"}, args...)...)
	result, err := resultfile.Read[crashresult.Crash](resultfile.Locate(out), crashresult.KindCrash)
	fixture.Must(t, err)
	return result.Stores[0], out
}

func causes(result crashresult.Target) (names []string) {
	for _, v := range result.Violations {
		names = append(names, v.Cause)
	}
	return names
}

func TestExecTellsTheWaysOfSavingAFileApart(t *testing.T) {
	needSupervisor(t)
	for _, c := range []struct{ script, faults, cause string }{
		{savesSafely, "kill,power,io", ""},
		{"echo new > tmp && mv tmp f && sync .", "power", "renamed-before-sync:f"},
		{"echo new > tmp && sync tmp && mv tmp f", "power", "folder-never-synced:f"},
		{"echo new > f", "kill", "half-done:f"},
		{"echo new > tmp && { sync tmp; mv tmp f; } && sync .", "io", "error-mishandled:sync:tmp"},
	} {
		from := withOldFile(t)
		before := fixture.Fingerprint(t, from)
		want, code, part := []string(nil), 0, "new ones had stopped coming"
		if c.cause != "" {
			want, code, part = []string{c.cause}, 1, "the check fails after a crash"
		}
		args := []string{"--from", from, "--faults", c.faults, "--check", oldOrNew}
		if c.faults == "io" {
			args[5] = `[ -z "$COMMITLAB_EXITED" ] || [ -e tmp ] || grep -qx new f` // It lets a failed mv pass.
		}
		result, _ := wantExec(t, code, part, append(args, "--", "sh", "-c", c.script)...)
		if got := causes(result); !slices.Equal(got, want) {
			t.Errorf("%s: got the causes %q, want %q", c.script, got, want)
		}
		if diff := cmp.Diff(before, fixture.Fingerprint(t, from)); diff != "" {
			t.Errorf("the folder of --from was changed:\n%s", diff)
		}
	}
}

func TestTheCheckSeesWhatHadBeenPrintedAndNoMore(t *testing.T) {
	needSupervisor(t)
	const check = `while read -r name; do grep -q . "$name" || exit; done < "$COMMITLAB_OUTPUT"`
	flags := []string{"--faults", "power", "--check", check, "--", "sh", "-c"}
	wantExec(t, 0, "held", append(flags, `for f in a b; do echo x > $f; sync $f .; echo $f > /dev/stdout; done`)...)
	result, _ := wantExec(t, 1, `it prints "`, append(flags, `for f in a b; do echo x > $f; echo $f; sync $f .; done`)...)
	if len(result.Violations[0].Trace) == 0 {
		t.Errorf("got %+v", result.Violations[0])
	}
}

func TestAViolationOfExecIsReplayedAcceptedAndMerged(t *testing.T) {
	needSupervisor(t)
	flags := []string{"--from", withOldFile(t), "--faults", "power", "--check", oldOrNew}
	program := []string{"--", "sh", "-c", "echo new > tmp && sync tmp && mv tmp f"}
	result, first := wantExec(t, 1, "crashtest replay", slices.Concat(flags, []string{"--shard", "1/2"}, program)...)
	file := filepath.Join(first, result.Violations[0].Replay)
	wantExit(t, 1, "fails, in the same way", "replay", file)
	wantExit(t, 1, "The saved operations fail", append([]string{"replay", file}, program...)...)
	wantExit(t, 0, "The saved operations hold", "replay", file, "--", "sh", "-c", savesSafely)
	wantExit(t, 3, "cannot confirm a fix", "replay", file, "--", "false")
	wantExit(t, 2, "from exec", "replay", file, "--store", "refstore")

	_, second := wantExec(t, 1, "VIOLATION", slices.Concat(flags, []string{"--shard", "2/2"}, program)...)
	wantExit(t, 1, "folder-never-synced:f", "merge", first, second, "--out", t.TempDir())

	known := filepath.Join(t.TempDir(), "known")
	fixture.Must(t, os.WriteFile(known, []byte("folder-never-synced:f\n"), 0o644))
	wantExec(t, 0, "1 known finding", slices.Concat(flags, []string{"--known", known}, program)...)
}

func TestExecRefusesATestThatCouldProveNothing(t *testing.T) {
	needSupervisor(t)
	for _, c := range []struct {
		code                int
		part, check, script string
	}{
		{2, "before the program has run", "test -e f", "touch f"},
		{2, "after an undisturbed run", "test ! -e f", "touch f"},
		{2, "exit status 7\n", "true", "touch f; echo oops >&2; exit 7"},
		{2, "no call that changes", "true", "true"},
		{2, "limit of 16 MiB", "true", "touch f; yes"},
		{2, "the check is empty", " ", "touch f"},
		{3, "the check did not answer in time", "sleep 60", "touch f"},
		{3, "the program did not answer in time", "true", "sleep 60"},
		{0, "passes even on an emptied folder", "true", "touch f"},
	} {
		args := []string{"exec", "--out", t.TempDir(), "--faults", "power", "--check", c.check}
		if c.code == 3 {
			args = append(args, "--op-timeout", "1s")
		}
		wantExit(t, c.code, c.part, append(args, "--", "sh", "-c", c.script)...)
	}
	wantExit(t, 2, "not found", "exec", "--out", t.TempDir(), "--check", "true", "--", "no-such-program")
	wantExit(t, 2, "not for a command", "exec", "--out", t.TempDir(), "--faults", "damage", "--check", "true", "--", "true")
	wantExit(t, 2, "--from", "exec", "--out", t.TempDir(), "--from", "absent", "--check", "true", "--", "true")
}

func TestACheckThatHangsAfterACrashIsUndecided(t *testing.T) {
	needSupervisor(t)
	wantExit(t, 3, "still running", "exec", "--out", t.TempDir(), "--duration", "2s", "--faults", "kill",
		"--check", "test ! -e lock || sleep 60", "--", "sh", "-c", "touch lock f; rm lock")
}

func TestExecFindsThatACommitCanCorruptARepository(t *testing.T) {
	needSupervisor(t)
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip(err)
	}
	const git = "env GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1 git -c user.name=n -c user.email=n@example.com"
	repository := t.TempDir()
	prepare := exec.CommandContext(t.Context(), "sh", "-c", "git init -q -b main --template= && echo a > f && git add f && "+git+" commit -qm a && echo b > f")
	prepare.Dir = repository
	fixture.Must(t, prepare.Run())
	flags := []string{"--from", repository, "--faults", "power", "--states", "60", "--check", "git fsck", "--"}
	result, _ := wantExec(t, 1, "VIOLATION", slices.Concat(flags, strings.Fields(git), []string{"commit", "-qam", "b"})...)
	unsynced := []string{"unsynced:.git/objects/N/N:check", "renamed-before-sync:.git/index", "renamed-before-sync:.git/refs/heads/main"}
	if slices.ContainsFunc(causes(result), func(cause string) bool { return !slices.Contains(unsynced, cause) }) {
		t.Errorf("got the causes %q", causes(result))
	}
}

func TestRepairHoldsUnderExec(t *testing.T) {
	needSupervisor(t)
	from, whole := t.TempDir(), fixture.Mixed(t, 2)
	dump := filepath.Join(t.TempDir(), "dump")
	fixture.Must(t, os.WriteFile(dump, []byte(wantExit(t, 0, "hosts", "dump", whole, "--topic", "hosts")), 0o644))
	fixture.Must(t, os.CopyFS(filepath.Join(from, "store"), os.DirFS(whole)))
	fixture.Must(t, os.RemoveAll(filepath.Join(from, "store/consumequeue/hosts")))
	// A repair that was cut short is to be run again, and one that has exited is done.
	check := `{ [ "$COMMITLAB_EXITED" ] || crashtest repair store --apply --undo undo; } &&
		crashtest verify store && crashtest dump store --topic hosts | cmp - '` + dump + `'`
	result, _ := wantExec(t, 0, "held", "--from", from, "--states", "100", "--check", check, "--", "crashtest", "repair", "store", "--apply", "--undo", "undo")
	if len(result.Warnings) > 0 {
		t.Errorf("got %q", result.Warnings)
	}
}
