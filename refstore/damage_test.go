package refstore_test

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"example.com/commitlab/internal/iohook"
	"example.com/commitlab/refstore"
)

// synced leaves 100 synced messages in three log files. After a kill, the
// entries of the last 20 have not been checkpointed.
func synced(t *testing.T, kill bool) string {
	dir, s := checkpointed(t, 80, 100)
	must(t, s.Sync())
	if kill {
		s.Abandon()
	} else {
		must(t, s.Close())
	}
	return dir
}

// A harm does one thing to a folder.
type harm func(t *testing.T, dir string)

type pathIn func(dir string) string

func logAt(n int) pathIn      { return func(dir string) string { return logFile(dir, n) } }
func queueAt(n int) pathIn    { return func(dir string) string { return queueFile(dir, n) } }
func root(name string) pathIn { return func(dir string) string { return filepath.Join(dir, name) } }

func change(path pathIn, how func([]byte)) harm {
	return func(t *testing.T, dir string) { edit(t, path(dir), how) }
}

func flip(path pathIn, at int) harm { return change(path, func(b []byte) { b[at] ^= 1 }) }

func remove(path pathIn) harm {
	return func(t *testing.T, dir string) { must(t, os.RemoveAll(path(dir))) }
}

func shorten(path pathIn, size int64) harm {
	return func(t *testing.T, dir string) { must(t, os.Truncate(path(dir), size)) }
}

func copyOver(from, to pathIn) harm {
	return func(t *testing.T, dir string) { must(t, os.WriteFile(to(dir), readFile(t, from(dir)), 0o644)) }
}

func TestDamageIsReportedOrRepaired(t *testing.T) {
	meta := root("refstore.meta")
	for name, c := range map[string]struct {
		harm harm
		want error // nil: repaired
	}{
		"bit in a body":            {flip(logAt(0), 100), refstore.ErrDamaged},
		"bit in a tag":             {flip(logAt(1), recordSize-22), refstore.ErrDamaged},
		"bit in the last record":   {flip(logAt(2), 27*recordSize+20), refstore.ErrDamaged},
		"zeroed log page":          {change(logAt(2), func(b []byte) { clear(b[4096:]) }), refstore.ErrDamaged},
		"record over another":      {change(logAt(0), func(b []byte) { copy(b[recordSize:], b[:recordSize]) }), refstore.ErrDamaged},
		"log file over another":    {copyOver(logAt(0), logAt(1)), refstore.ErrDamaged},
		"first log file missing":   {remove(logAt(0)), refstore.ErrDamaged},
		"last log file missing":    {remove(logAt(2)), refstore.ErrDamaged},
		"last log file emptied":    {shorten(logAt(2), 0), refstore.ErrDamaged},
		"log file shortened":       {shorten(logAt(1), 4096), refstore.ErrFileSize},
		"stray file in the log":    {copyOver(meta, root("commitlog/00000000000000000000.bak")), nil},
		"stray log file":           {copyOver(logAt(0), logAt(7)), nil},
		"bit in an entry":          {flip(queueAt(1), 7), refstore.ErrDamaged},
		"queue file over another":  {copyOver(queueAt(0), queueAt(1)), refstore.ErrDamaged},
		"queue file shortened":     {shorten(queueAt(1), 40), refstore.ErrFileSize},
		"first queue file missing": {remove(queueAt(0)), nil},
		"queue missing":            {remove(root("consumequeue/orders/0")), nil},
		"stray queue file":         {copyOver(queueAt(0), queueAt(13)), nil},
		"stray file among topics":  {copyOver(meta, root("consumequeue/notes")), nil},
		"bit in the first slot":    {flip(meta, 60), nil},
		"bit in the second slot":   {flip(meta, 4096+60), nil},
		"both slots zeroed":        {change(meta, func(b []byte) { clear(b[:8192]) }), refstore.ErrDamaged},
		"table zeroed":             {change(meta, func(b []byte) { clear(b[8192:]) }), refstore.ErrDamaged},
		"meta shortened":           {shorten(meta, 4096), refstore.ErrDamaged},
		"meta missing":             {remove(meta), nil},
		"bit in the lock":          {flip(root("lock"), 0), nil},
		"abort missing":            {remove(root("abort")), nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for _, kill := range []bool{false, true} {
				dir := synced(t, kill)
				c.harm(t, dir)
				if err := openAndRead(t, dir); !errors.Is(err, c.want) {
					t.Errorf("with kill %v: got %v, want %v", kill, err, c.want)
				}
			}
		})
	}
}

// openAndRead returns nil only if all 100 messages are served.
func openAndRead(t *testing.T, dir string) error {
	everything := []string{"commitlog/*", "consumequeue/*/*/*", "refstore.meta", "abort"}
	before := hashFiles(t, dir, everything...)
	s, err := refstore.Open(dir, tiny())
	if err != nil {
		if !maps.Equal(before, hashFiles(t, dir, everything...)) {
			t.Error("a refused folder was changed")
		}
		return err
	}
	defer s.Abandon()
	low, end, err := readAll(t, s, "orders", 0)
	if low != 0 || end != 100 {
		t.Errorf("the bounds moved to [%d, %d)", low, end)
	}
	return err
}

func TestDamageErrorNamesThePlace(t *testing.T) {
	dir := synced(t, true)
	flip(logAt(2), 20*recordSize+100)(t, dir)
	var damage *refstore.DamageError
	if err := openAndRead(t, dir); !errors.As(err, &damage) || damage.File != logFile(dir, 2) || damage.Offset != int64(20*recordSize) {
		t.Errorf("got %v", err)
	}
}

func TestEitherSlotVouchesForASync(t *testing.T) {
	for slot := range 2 {
		dir := synced(t, true)
		flip(root("refstore.meta"), slot*4096)(t, dir)
		flip(logAt(2), 27*recordSize+100)(t, dir)
		wantError(t, openAndRead(t, dir), refstore.ErrDamaged)
	}
}

func TestZeroedQueueTailIsRebuilt(t *testing.T) {
	dir := synced(t, false)
	change(queueAt(12), func(b []byte) { clear(b[30:]) })(t, dir)
	must(t, openAndRead(t, dir))
}

func TestDamagedTagCodeHidesNothing(t *testing.T) {
	dir, options := synced(t, false), tiny()
	flip(queueAt(0), 19)(t, dir)
	s := open(t, dir, options)
	if got := offsetsRead(t, s, refstore.Query{Topic: "orders", Tags: []string{"t0"}, MaxMessages: 1}); got[0] != 0 {
		t.Errorf("the filter skipped to offset %d", got[0])
	}
	wantError(t, s.Expire(logFileSize), refstore.ErrDamaged)
	must(t, s.Close())
	options.RebuildQueues = true
	must(t, open(t, dir, options).Expire(logFileSize))
}

func TestNewerFormatIsRefused(t *testing.T) {
	dir := synced(t, false)
	change(root("refstore.meta"), func(b []byte) {
		binary.BigEndian.PutUint32(b[8:], 2)
		binary.BigEndian.PutUint32(b[124:], crc32.ChecksumIEEE(b[:124]))
	})(t, dir)
	wantError(t, openAndRead(t, dir), refstore.ErrNewerFormat)
}

func TestFileShortenedUnderAMappingIsAnError(t *testing.T) {
	dir := t.TempDir()
	stepped(t, dir, iohook.Hooks{})
	s := open(t, dir, tiny())
	fill(t, s, "orders", 0, 0, 3)
	shorten(logAt(0), 0)(t, dir)
	if _, _, err := readAll(t, s, "orders", 0); err == nil {
		t.Error("the read succeeded")
	}
	_, err := s.Append("orders", 0, refstore.Message{})
	wantError(t, err, refstore.ErrFailed)
}
