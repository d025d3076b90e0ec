package refstore_test

import (
	"encoding/binary"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/commitlab/internal/iohook"
	"example.com/commitlab/refstore"
)

// foreign leaves count messages in a folder that RocketMQ seems to have died in.
func foreign(t *testing.T, count int64) string {
	dir, s := checkpointed(t, 0, count)
	must(t, s.Close())
	must(t, os.WriteFile(dir+"/lock", []byte("lock"), 0o644))
	must(t, os.WriteFile(dir+"/abort", nil, 0o644))
	return dir
}

func TestAdoptionDeletesNothingThatACrashCannotExplain(t *testing.T) {
	for cause, c := range map[string]struct {
		messages int64
		harm     harm
	}{
		"no log": {20, remove(root("commitlog"))},
		"misnamed": {50, func(t *testing.T, dir string) {
			must(t, os.Rename(logFile(dir, 1), logFile(dir, 5)))
		}},
		"DLedger": {20, change(logAt(0), func(log []byte) {
			copy(log[48:], log)
			binary.BigEndian.PutUint64(log, 1<<32|uint64(48+recordSize))
		})},
	} {
		t.Run(cause, func(t *testing.T) {
			dir := foreign(t, c.messages)
			c.harm(t, dir)
			if err := openAndRead(t, dir); err == nil || !strings.Contains(strings.ReplaceAll(err.Error(), dir, ""), cause) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestAdoptionOfALogWithoutRecordsCanBeCut(t *testing.T) {
	dir := foreign(t, 20)
	change(logAt(0), func(log []byte) { clear(log[:recordSize]) })(t, dir)
	var s *refstore.Store
	stepped(t, dir, iohook.Hooks{Reach: func(iohook.Point) {
		if s == nil {
			wantQueue(t, open(t, copyFolder(t, dir), tiny()), "orders", 0, 0, 0)
		}
	}})
	s = open(t, dir, tiny())
	fill(t, s, "orders", 0, 0, 1) // closes the hole exactly
	s.Abandon()
	wantQueue(t, open(t, copyFolder(t, dir), tiny()), "orders", 0, 0, 1)
}

func TestAdoptionSyncsTheLogBeforeItChangesAQueue(t *testing.T) {
	dir := foreign(t, 20)
	logSynced, queueChanges := false, 0
	stepped(t, dir, iohook.Hooks{Perform: func(call iohook.Call, do func(iohook.Call) error) error {
		logSynced = logSynced || call.Op == iohook.Sync && call.Path == filepath.Join(dir, "commitlog")
		if strings.HasPrefix(call.Path, filepath.Join(dir, "consumequeue")) {
			queueChanges++
			if !logSynced {
				t.Errorf("%+v came first", call)
			}
		}
		return do(call)
	}})
	open(t, dir, tiny())
	if queueChanges == 0 {
		t.Error("no queue was written")
	}
}

func TestARecreatedTopicIsNamedAsTheCause(t *testing.T) {
	dir, other := foreign(t, 3), t.TempDir()
	s := open(t, other, tiny())
	fill(t, s, "orders", 1, 0, 3)
	fill(t, s, "orders", 0, 0, 1)
	must(t, s.Close())
	edit(t, logFile(dir, 0), func(log []byte) { copy(log[3*recordSize:], readFile(t, logFile(other, 0))[3*recordSize:]) })
	if err := openAndRead(t, dir); err == nil || !strings.Contains(err.Error(), "deleted and created again") {
		t.Errorf("got %v", err)
	}
}

func TestRebuildKeepsAdoptedTagCodesUnlessDamaged(t *testing.T) {
	dir, options := foreign(t, 20), tiny()
	options.RebuildQueues = true
	const queues = "consumequeue/*/*/*"
	derived := hashFiles(t, dir, queues)
	edit(t, queueFile(dir, 0), func(entries []byte) { entries[12] = 0x80 }) // an ext address
	adopted := hashFiles(t, dir, queues)
	for range 2 {
		must(t, open(t, dir, options).Close())
		if !maps.Equal(hashFiles(t, dir, queues), adopted) {
			t.Fatal("the ext address was lost")
		}
	}
	flip(queueAt(0), 19)(t, dir)
	must(t, open(t, dir, options).Close())
	if !maps.Equal(hashFiles(t, dir, queues), derived) {
		t.Error("a damaged address was kept")
	}
}

func TestFillersAreWrittenInPieces(t *testing.T) {
	dir, options := t.TempDir(), refstore.Options{LogFileSize: 2 << 20}
	var largest int64
	stepped(t, dir, iohook.Hooks{Perform: func(call iohook.Call, do func(iohook.Call) error) error {
		if call.Op == iohook.Write && strings.Contains(call.Path, "consumequeue") {
			largest = max(largest, call.Length)
		}
		return do(call)
	}})
	s, expired := open(t, dir, options), options.LogFileSize/int64(recordSize)
	fill(t, s, "orders", 0, 0, expired+3)
	must(t, s.Expire(refstore.Position(options.LogFileSize)))
	must(t, s.Close())
	remove(root("consumequeue"))(t, dir)
	wantQueue(t, open(t, dir, options), "orders", 0, expired, expired+3)
	entries := readFile(t, queueFile(dir, 0))
	for slot := range expired {
		if size := binary.BigEndian.Uint32(entries[slot*20+8:]); size != 1<<31-1 {
			t.Fatalf("slot %d has size %d, and is no filler", slot, size)
		}
	}
	if largest > expired*20/2 {
		t.Errorf("%d bytes were written at once", largest)
	}
}

func TestACutRebuildIsBegunAgain(t *testing.T) {
	dir, cut := synced(t, false), ""
	remove(root("consumequeue/orders/0"))(t, dir)
	stepped(t, dir, iohook.Hooks{Reach: func(point iohook.Point) {
		if point == iohook.RecoverQueueRewritten {
			cut = copyFolder(t, dir)
		}
	}})
	open(t, dir, tiny())
	syncs := 0
	stepped(t, cut, iohook.Hooks{Perform: func(call iohook.Call, do func(iohook.Call) error) error {
		if call.Op == iohook.Sync && filepath.Dir(call.Path) == filepath.Dir(queueFile(cut, 0)) {
			syncs++
		}
		return do(call)
	}})
	for _, want := range []int{13, 0} {
		syncs = 0
		s := open(t, cut, tiny())
		if syncs != want {
			t.Errorf("Open synced %d queue files, want %d", syncs, want)
		}
		wantQueue(t, s, "orders", 0, 0, 100)
		s.Abandon()
	}
}

func TestRecoveryKeepsTheFileThatRemembersAnExpiredQueue(t *testing.T) {
	dir := t.TempDir()
	stepped(t, dir, iohook.Hooks{})
	s := open(t, dir, tiny())
	fill(t, s, "orders", 0, 0, 8) // exactly one file of entries
	fill(t, s, "orders", 1, 0, 40)
	must(t, s.Expire(logFileSize))
	fill(t, s, "orders", 0, 8, 9)
	s.Abandon()
	open(t, dir, tiny()).Abandon()
	first := filepath.Join("consumequeue", "orders", "0", strings.Repeat("0", 20))
	if _, err := os.Stat(filepath.Join(dir, first)); err != nil {
		t.Errorf("the saved table still needs the file: %v", err)
	}
	rebuild := tiny()
	rebuild.RebuildQueues = true
	wantQueue(t, open(t, dir, rebuild), "orders", 0, 8, 9)
}
