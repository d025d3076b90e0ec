package refstore_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"example.com/commitlab/internal/iohook"
	"example.com/commitlab/refstore"
)

const (
	logFileSize = 8192
	// Messages from message() make records of one size, so that stale bytes line up.
	recordSize = 91 + 100 + len("orders") + len("TAGS\x01t0\x02") + 20
)

func tiny() refstore.Options {
	return refstore.Options{
		LogFileSize: logFileSize, QueueFileEntries: 8, BatchQueueFileEntries: 8, PrepareAhead: 4096, MappedQueueFiles: 2,
		Topics: map[string]refstore.QueueType{"bundle": refstore.BatchQueue},
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func open(t testing.TB, dir string, options refstore.Options) *refstore.Store {
	t.Helper()
	s, err := refstore.Open(dir, options)
	must(t, err)
	t.Cleanup(s.Abandon)
	return s
}

// stepped makes stores in dir run no background work but what the test asks for.
func stepped(t testing.TB, dir string, hooks iohook.Hooks) *iohook.Steps {
	steps := new(iohook.Steps)
	hooks.Step = func(s iohook.Steps) { *steps = s }
	t.Cleanup(iohook.Install(dir, &hooks))
	return steps
}

// message is what the tests store at an offset.
func message(topic string, id int32, offset int64) refstore.Message {
	return refstore.Message{Body: fmt.Appendf(nil, "%-100s", fmt.Sprint(topic, "/", id, "@", offset)), Tag: fmt.Sprint("t", offset%3)}
}

// fill appends the messages of offsets [from, to).
func fill(t testing.TB, s *refstore.Store, topic string, id int32, from, to int64) {
	t.Helper()
	for offset := from; offset < to; offset++ {
		if receipt, err := s.Append(topic, id, message(topic, id, offset)); err != nil || receipt.Offset != offset {
			t.Fatalf("append to %s/%d gave offset %d, %v; want %d", topic, id, receipt.Offset, err, offset)
		}
	}
}

// readAll reads a whole queue and returns its bounds. A wrong message fails the test.
func readAll(t testing.TB, s *refstore.Store, topic string, id int32) (low, end int64, err error) {
	t.Helper()
	low, end, err = s.Offsets(topic, id)
	if err != nil {
		return 0, 0, err
	}
	var page refstore.Page
	for offset := low; offset < end; {
		if err := s.Read(refstore.Query{Topic: topic, QueueID: id, Offset: offset}, &page); err != nil {
			return low, end, err
		}
		for _, record := range page.Records {
			items, err := record.Unwrap(nil)
			must(t, err)
			for _, item := range items {
				want := message(topic, id, offset)
				if item.Offset != offset || string(item.Body) != string(want.Body) || string(item.Properties.Tag()) != want.Tag {
					t.Fatalf("offset %d of %s/%d holds %d: %q %q", offset, topic, id, item.Offset, item.Body, item.Properties)
				}
				offset++
			}
		}
	}
	return low, end, nil
}

func wantQueue(t testing.TB, s *refstore.Store, topic string, id int32, wantLow, wantEnd int64) {
	t.Helper()
	if low, end, err := readAll(t, s, topic, id); err != nil || low != wantLow || end != wantEnd {
		t.Fatalf("%s/%d is [%d, %d), %v; want [%d, %d)", topic, id, low, end, err, wantLow, wantEnd)
	}
}

func logFile(dir string, n int) string {
	return filepath.Join(dir, "commitlog", fmt.Sprintf("%020d", n*logFileSize))
}

func queueFile(dir string, n int) string {
	return filepath.Join(dir, "consumequeue", "orders", "0", fmt.Sprintf("%020d", n*8*20))
}

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return content
}

func edit(t testing.TB, path string, change func(content []byte)) {
	t.Helper()
	content := readFile(t, path)
	change(content)
	must(t, os.WriteFile(path, content, 0o644))
}

func hashFiles(t testing.TB, dir string, patterns ...string) map[string][sha256.Size]byte {
	t.Helper()
	hashes := map[string][sha256.Size]byte{}
	for _, pattern := range patterns {
		paths, err := filepath.Glob(filepath.Join(dir, pattern))
		must(t, err)
		for _, path := range paths {
			hashes[path] = sha256.Sum256(readFile(t, path))
		}
	}
	return hashes
}

func copyFolder(t testing.TB, dir string) string {
	t.Helper()
	to := t.TempDir()
	must(t, os.CopyFS(to, os.DirFS(dir)))
	return to
}
