package crash

import (
	"bufio"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/internal/crash/explore"
	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/internal/crash/session"
	"example.com/commitlab/internal/crash/target"
	"example.com/commitlab/store"
)

// servedDriver is a log whose appends are written by a daemon, which leaves its session and
// its parent, and gives up root. It exits at an error, and its driver then waits for good.
func servedDriver() store.Driver {
	return store.Driver{
		Name: "served", Promises: []store.Promise{store.Power}, Open: store.FromLog(openServed),
		Describe: func(store.Config) (store.Offer, error) { return store.Offer{}, nil },
	}
}

type servedLog struct {
	dir, sync string
	entries   [][]byte
	requests  io.WriteCloser
	replies   *bufio.Reader
}

const nobody = 65534

func lineOf(entry []byte) string { return fmt.Sprintf("%08x%x\n", crc32.ChecksumIEEE(entry), entry) }

func openServed(config store.Config) (store.Log, error) {
	l := &servedLog{dir: config.Dir, sync: config.Options["sync"]}
	if _, err := os.Stat(filepath.Join(config.Dir, "../prepared")); err != nil {
		return nil, err
	}
	name := filepath.Join(config.Dir, "log")
	text, err := os.ReadFile(name)
	if err != nil {
		return l, nil
	}
	end := 0
	for line := range strings.Lines(string(text)) {
		entry, _ := hex.DecodeString(strings.TrimSpace(line[min(8, len(line)):]))
		if lineOf(entry) != line {
			break
		}
		l.entries, end = append(l.entries, entry), end+len(line)
	}
	err = os.Truncate(name, int64(end))
	return l, errors.Join(err, l.Sync())
}

func (l *servedLog) start() (err error) {
	cmd := exec.Command("setsid", "-f", "sh", "-c", `while read -r line; do echo "$line" >> log && `+l.sync+` log && echo || exit; done`)
	cmd.Dir = l.dir
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		err = os.Chown(l.dir, nobody, nobody)
	}
	requests, inErr := cmd.StdinPipe()
	replies, outErr := cmd.StdoutPipe()
	l.requests, l.replies = requests, bufio.NewReader(replies)
	return errors.Join(err, inErr, outErr, cmd.Start())
}

func (l *servedLog) Append(entries [][]byte) (int64, error) {
	if len(entries) > 1 {
		return 0, errors.New("no batches")
	}
	if l.requests == nil {
		if err := l.start(); err != nil {
			return 0, err
		}
	}
	_, err := io.WriteString(l.requests, lineOf(entries[0]))
	if _, readErr := l.replies.ReadString('\n'); err != nil || readErr != nil {
		time.Sleep(time.Hour)
	}
	l.entries = append(l.entries, slices.Clone(entries[0]))
	return int64(len(l.entries) - 1), nil
}

func (l *servedLog) Read(index int64) ([]byte, error) { return l.entries[index], nil }
func (l *servedLog) Bounds() (int64, int64, error)    { return 0, int64(len(l.entries)), nil }

func (l *servedLog) Sync() error {
	file, err := os.Open(filepath.Join(l.dir, "log"))
	if err != nil {
		return nil // Nothing has been written.
	}
	return errors.Join(file.Sync(), file.Close())
}

func (l *servedLog) Close() error {
	if l.requests != nil {
		l.requests.Close()
	}
	return l.Sync()
}

func served(t *testing.T, sync string, faults ...string) Config {
	c := config(t, "served", 30, faults...)
	c.Options = map[string]map[string]string{"served": {"sync": sync}}
	c.FirstOnly, c.Unshrunk, c.Dir = true, true, "" // The user nobody cannot enter a test's own folders.
	var err error
	c.From, err = new(disk.Folder).With("prepared", disk.File{})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestADaemonIsRecordedAndCrashed(t *testing.T) {
	wantVerdict(t, runOne(t, served(t, "sync", target.Kill, target.Power)), crashresult.Held, "no violation")
	result := runOne(t, served(t, "true", target.Power))
	wantVerdict(t, result, crashresult.Violated, "")
	if first := result.Violations[0].Timeline[0].Text; first != "opened the prepared folder" {
		t.Errorf("the timeline begins with %q", first)
	}
}

func TestAKilledServerLeavesNoZombie(t *testing.T) {
	searches, err := plan(t.Context(), served(t, "sync", target.Kill), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	// The orphans of a reaper that was killed would come to this process, which waits for none.
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		t.Skip(err)
	}
	defer unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0) //nolint:errcheck // It worked before.
	explorer, err := explore.New(searches[0].target, os.TempDir(), &explore.Shared{})
	if err != nil {
		t.Fatal(err)
	}
	defer explorer.Close()
	s := oneAppend()
	s.Sessions[0].End, s.Sessions[0].Kill = scenario.Kill, &scenario.Trigger{At: "write write #/log", Call: 1}
	writer := &lastWriter{}
	for _, err := range explorer.Explore(t.Context(), s, explore.Briefly, writer) {
		t.Fatal("it found something, with the error", err)
	}
	if writer.pid == 0 || syscall.Kill(writer.pid, 0) == nil {
		t.Errorf("the server's process, %d, still exists", writer.pid)
	}
}

type lastWriter struct {
	explore.Uncounted
	pid int
}

func (w *lastWriter) Ran(_ *disk.Folder, _ session.Description, outcome session.Outcome) {
	if outcome.Delivered.Triggered {
		w.pid = outcome.Trace[len(outcome.Trace)-1].Thread
	}
}

func TestAServerThatDiesOfAnErrorIsNoHang(t *testing.T) {
	searches, err := plan(t.Context(), served(t, "sync", target.IO), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	explorer, err := explore.New(searches[0].target, os.TempDir(), &explore.Shared{})
	if err != nil {
		t.Fatal(err)
	}
	defer explorer.Close()
	s := oneAppend()
	s.Sessions[0].End, s.Sessions[0].Error = scenario.Kill, &scenario.IOError{Call: scenario.FailedWrite, Count: 1}
	found, err := explorer.Check(t.Context(), explore.TestCase{Scenario: &s, Folder: searches[0].target.Start(), Sessions: s.Sessions})
	if found != nil || err != nil {
		t.Errorf("got %+v, %v", found, err)
	}
}
