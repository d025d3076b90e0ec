package refstore_test

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/commitlab/internal/rocketmq/fixture"
	"example.com/commitlab/refstore"
)

const brokerLogFile = 1024

// brokerFolder is a folder as RocketMQ closes it, with three log files. The topic "gone"
// has its messages in the first. The store time of the last record is returned too.
func brokerFolder(t *testing.T) (dir string, lastTime int64) {
	dir = t.TempDir()
	w := fixture.NewWriter(t, dir, brokerLogFile, 10)
	w.Append(fixture.Message{Topic: "gone"})
	w.Append(fixture.Message{Topic: "gone", Queue: 1})
	w.Append(fixture.Message{Topic: "kept", Light: []string{"%LMQ%light"}})
	for range 20 {
		lastTime = w.Append(fixture.Message{Topic: "kept"}).StoreTime
	}
	w.Close()
	return dir, lastTime
}

func brokerLog(n int) string { return fmt.Sprintf("commitlog/%020d", n*brokerLogFile) }

func put(name, content string) harm {
	return func(t *testing.T, dir string) { fixture.Put(t, filepath.Join(dir, name), content) }
}

func checkpointSays(flushed, dispatched int64) harm {
	times := binary.BigEndian.AppendUint64(nil, uint64(flushed))
	times = binary.BigEndian.AppendUint64(times, uint64(dispatched))
	return put("checkpoint", string(times))
}

// wantRefusal checks that Open gives an error with some text in it, and changes nothing.
func wantRefusal(t *testing.T, dir string, want error, text string) {
	t.Helper()
	before := fixture.Fingerprint(t, dir)
	s, err := refstore.Open(dir, refstore.Options{})
	if err == nil {
		s.Abandon()
	}
	if !errors.Is(err, want) || !strings.Contains(strings.ReplaceAll(err.Error(), dir, ""), text) {
		t.Errorf("got %v, want %v with %q", err, want, text)
	}
	if !maps.Equal(before, fixture.Fingerprint(t, dir)) {
		t.Error("the folder was changed")
	}
}

func TestWhatIsUnsupportedIsRefusedAndWhatACrashLeftOpens(t *testing.T) {
	_, lastTime := brokerFolder(t)
	var (
		aborted      = put("abort", "")
		neverFlushed = checkpointSays(0, 0)
		lastFileGone = remove(root(brokerLog(2)))
		topicGone    = remove(root("consumequeue/gone"))
		listsKept    = put("config/topics.json", `{"topicConfigTable":{"kept":{}}}`)
		listsBoth    = put("config/topics.json", `{"topicConfigTable":{"kept":{},"gone":{}}}`)
	)
	for name, c := range map[string]struct {
		harms   []harm
		refusal string // empty if the folder must open
		forced  bool   // RebuildQueues opens it all the same
	}{
		"RocksDB queues":            {[]harm{remove(root("consumequeue")), put("consumequeue/CURRENT", "MANIFEST-000005\n")}, "RocksDB", false},
		"RocksDB beside the queues": {[]harm{put("consumequeue_rocksdb/CURRENT", "MANIFEST-000005\n")}, "RocksDB", false},
		"RocksDB and no lock file":  {[]harm{put("consumequeue/CURRENT", "MANIFEST-000005\n"), remove(root("lock"))}, "RocksDB", false},
		"a topic named CURRENT":     {[]harm{put("consumequeue/CURRENT/notes", "")}, "", false},
		"a DLedger log":             {[]harm{put("dledger-n0/data/00000000000000000000", "")}, "DLedger", false},

		"a synced last file elsewhere":                          {[]harm{aborted, lastFileGone}, "several paths", true},
		"a last file elsewhere, whose sync is not recorded yet": {[]harm{aborted, checkpointSays(1, lastTime), lastFileGone}, "several paths", true},
		"a last file lost, and a checkpoint from before it":     {[]harm{aborted, checkpointSays(1, 1), lastFileGone}, "", false},
		"a last file elsewhere, and the next one here": {
			[]harm{aborted, neverFlushed, lastFileGone, put(brokerLog(3), string(make([]byte, brokerLogFile)))}, "several paths", true,
		},
		"the first file in a folder beside": {
			[]harm{put("disk2/notes", ""), copyOver(root(brokerLog(0)), root("disk2/00000000000000000000")), remove(root(brokerLog(0)))}, "several paths", false,
		},
		"a copy of a file in a folder beside": {[]harm{put("saved/notes", ""), copyOver(root(brokerLog(0)), root("saved/00000000000000000000"))}, "", false},
		"a last file lost with the power":     {[]harm{aborted, neverFlushed, lastFileGone}, "", false},
		"a last file emptied by a power cut":  {[]harm{aborted, neverFlushed, shorten(root(brokerLog(2)), 0)}, "", false},

		"a deleted topic":                    {[]harm{topicGone}, "closed the folder cleanly", true},
		"a topic deleted and listed again":   {[]harm{topicGone, listsBoth}, "closed the folder cleanly", true},
		"a deleted light queue":              {[]harm{remove(root("consumequeue/%LMQ%light"))}, "%LMQ%light", true},
		"a topic deleted before a kill":      {[]harm{aborted, topicGone, listsKept}, "does not list", true},
		"a topic deleted long before a kill": {[]harm{aborted, topicGone, checkpointSays(0, lastTime+time.Hour.Milliseconds())}, "long enough", true},
		"queues lost with the power":         {[]harm{aborted, topicGone, remove(root("consumequeue/%LMQ%light")), listsBoth}, "", false},
		"a queue lost, and its elder kept":   {[]harm{remove(root("consumequeue/gone/1"))}, "", false},
		"all queues removed for a rebuild":   {[]harm{remove(root("consumequeue"))}, "", false},
	} {
		t.Run(name, func(t *testing.T) {
			dir, _ := brokerFolder(t)
			for _, harm := range c.harms {
				harm(t, dir)
			}
			if c.refusal != "" {
				wantRefusal(t, dir, refstore.ErrUnsupported, c.refusal)
			}
			if c.refusal == "" || c.forced {
				s := open(t, dir, refstore.Options{RebuildQueues: c.forced})
				if _, end, err := s.Offsets("gone", 1); err != nil || end != 1 {
					t.Errorf("the queue ends at %d, %v", end, err)
				}
			}
		})
	}
}

func TestGoldenFoldersWithoutTheirLastLogFileAreRefused(t *testing.T) {
	eachGolden(t, func(t *testing.T, dir string, expected []expectedLine) {
		last := slices.MaxFunc(expected, func(a, b expectedLine) int { return cmp.Compare(a.Position, b.Position) })
		files, err := filepath.Glob(filepath.Join(dir, "commitlog", "*"))
		must(t, err)
		// The record is in the last file whose name is not above its position.
		after, _ := slices.BinarySearch(files, filepath.Join(dir, "commitlog", fmt.Sprintf("%020d", last.Position+1)))
		if after == 1 {
			t.Skip("the log has one file")
		}
		must(t, os.Remove(files[after-1]))
		put("abort", "")(t, dir)
		wantRefusal(t, dir, refstore.ErrUnsupported, "several paths")
		open(t, dir, refstore.Options{RebuildQueues: true})
	})
}

func TestOldMarksShowThatAMissingFileWasSynced(t *testing.T) {
	dir := foreign(t, 50)
	remove(logAt(1))(t, dir)
	wantRefusal(t, dir, refstore.ErrUnsupported, "refstore.meta says")
}

func TestAFolderThatRocketMQCutBackIsAdopted(t *testing.T) {
	for _, name := range []string{fixture.Truncated, fixture.StaleEntries} {
		t.Run(name, func(t *testing.T) {
			dir, expected := golden(t, name)
			checkServedAndContinued(t, dir, expected)
		})
	}
}

func TestDamageIsNotTakenForACutBackLog(t *testing.T) {
	dir := t.TempDir()
	w := fixture.NewWriter(t, dir, 4*brokerLogFile, 10)
	var stored []fixture.Stored
	for range 6 {
		stored = append(stored, w.Append(fixture.Message{Topic: "T", Body: []byte("body")}))
	}
	w.Close()
	// The clock was set back just as the record that is now damaged was stored.
	const storeTimeAt, bodyAt = 56, 88
	for _, record := range stored[3:] {
		fixture.Patch(t, filepath.Join(dir, brokerLog(0)), record.Position+storeTimeAt, binary.BigEndian.AppendUint64(nil, 1))
	}
	fixture.Flip(t, filepath.Join(dir, brokerLog(0)), stored[3].Position+bodyAt, 1)
	wantRefusal(t, dir, refstore.ErrDamaged, "points past the log's end")
}

// nearlyValidHeaders fills a log file with headers that each claim their own position
// and the rest of the file, with a body to match.
func nearlyValidHeaders(size int) []byte {
	const spacing, magic = 128, 0xDAA320A7
	log := make([]byte, size)
	for pos := spacing; pos < size-1024; pos += spacing {
		claimed := size - pos - 8
		binary.BigEndian.PutUint32(log[pos:], uint32(claimed))
		binary.BigEndian.PutUint32(log[pos+4:], magic)
		binary.BigEndian.PutUint64(log[pos+28:], uint64(pos))
		binary.BigEndian.PutUint32(log[pos+84:], uint32(claimed-91))
	}
	return log
}

func TestASearchThroughFalseHeadersIsBounded(t *testing.T) {
	dir := t.TempDir()
	put(brokerLog(0), string(nearlyValidHeaders(8<<20)))(t, dir)
	wantRefusal(t, dir, refstore.ErrDamaged, "headers that start no record")
}

func TestADamagedSizeTakesNoMemory(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, refstore.Options{PrepareAhead: 4096})
	fill(t, s, "orders", 0, 0, 1)
	s.Abandon()
	remove(root("refstore.meta"))(t, dir)
	fixture.Flip(t, logFile(dir, 0), 0, 0x20) // the record now claims 512 MiB
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	open(t, dir, refstore.Options{})
	runtime.ReadMemStats(&after)
	if taken := after.TotalAlloc - before.TotalAlloc; taken > 64<<20 {
		t.Errorf("Open allocated %d bytes", taken)
	}
}

func TestFoldersOfWholeBrokers(t *testing.T) {
	for name, refusal := range map[string]string{
		"log-size-100000000-5.3.3":      "",
		"new-slave-5.3.3":               "",
		"rocksdb-queues-5.3.3":          "RocksDB",
		"topic-made-again-5.3.3":        "deleted",
		"master-topic-made-again-5.5.1": "deleted",
	} {
		t.Run(name, func(t *testing.T) {
			unpacked := t.TempDir()
			if output, err := exec.Command("tar", "-xzf", fixture.Testdata(t, "brokers/"+name+".tar.gz"), "-C", unpacked).CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s", err, output)
			}
			dir := filepath.Join(unpacked, "store")
			if refusal != "" {
				wantRefusal(t, dir, refstore.ErrUnsupported, refusal)
				return
			}
			s := open(t, dir, refstore.Options{})
			_, err := s.ConsumerOffsets()
			must(t, errors.Join(err, s.Close()))
		})
	}
}
