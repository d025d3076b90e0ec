package refstore_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/internal/iohook"
	"example.com/commitlab/internal/iohook/feed"
	"example.com/commitlab/refstore"
)

const offsetsFile = "config/consumerOffset.json"

// brokersOffsets is laid out as a broker writes it, with queue ids that have no quotes.
const brokersOffsets = `{
	"dataVersion":{
		"counter":3,
		"timestamp":9007199254740993
	},
	"groupTopicMap":{
		"billing":["orders","7:"]
	},
	"offsetTable":{
		"orders@billing":{0:2,1:9007199254740993
		}
	}
}`

func wantOffsets(t *testing.T, s *refstore.Store, want ...refstore.ConsumerOffset) {
	t.Helper()
	if got, err := s.ConsumerOffsets(); err != nil || !slices.Equal(got, want) {
		t.Fatalf("the offsets are %v, %v; want %v", got, err, want)
	}
}

func TestOffsetsAreKeptAndChecked(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, tiny())
	fill(t, s, "orders", 0, 0, 5)
	must(t, s.CommitOffset("billing", "orders", 0, 5))
	must(t, s.CommitOffset("billing", "orders", 0, 3))
	must(t, s.CommitOffset("audit", "a@b", 7, 0))
	must(t, s.CommitOffset("old", "orders", 0, 1))
	must(t, s.DeleteGroup("old"))
	for _, offset := range []int64{-1, 6} {
		wantError(t, s.CommitOffset("billing", "orders", 0, offset), refstore.ErrOutOfRange)
	}
	for _, group := range []string{"", "a@b", "a\n", "\xff", strings.Repeat("g", 256)} {
		wantError(t, s.CommitOffset(group, "orders", 0, 0), refstore.ErrInvalid)
	}
	wantError(t, s.CommitOffset("billing", "..", 0, 0), refstore.ErrTopicName)
	s.Abandon()
	_, listErr := s.ConsumerOffsets()
	for _, err := range []error{listErr, s.CommitOffset("billing", "orders", 0, 0), s.DeleteGroup("billing"), s.ExpireConsumed()} {
		wantError(t, err, refstore.ErrClosed)
	}

	s = open(t, dir, tiny())
	wantOffsets(t, s, refstore.ConsumerOffset{"audit", "a@b", 7, 0}, refstore.ConsumerOffset{"billing", "orders", 0, 3})
	for group, want := range map[string]string{"billing": "3 true <nil>", "old": "0 false <nil>"} {
		offset, ok, err := s.CommittedOffset(group, "orders", 0)
		if got := fmt.Sprint(offset, ok, err); got != want {
			t.Errorf("%s has %s, want %s", group, got, want)
		}
	}
}

func TestWhatABrokerWroteIsKept(t *testing.T) {
	for name, harms := range map[string][]harm{
		"as written":            {put(offsetsFile, brokersOffsets)},
		"saved by an editor":    {put(offsetsFile, "\uFEFF"+strings.ReplaceAll(brokersOffsets, "\n", "\r\n"))},
		"only the backup":       {put(offsetsFile+".bak", brokersOffsets)},
		"torn, beside a backup": {put(offsetsFile, brokersOffsets[:150]), put(offsetsFile+".bak", brokersOffsets)},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			for _, harm := range harms {
				harm(t, dir)
			}
			s := open(t, dir, tiny())
			must(t, s.CommitOffset("billing", "orders", 2, 0))
			var compact json.RawMessage = readFile(t, filepath.Join(dir, offsetsFile))
			got, err := json.Marshal(compact)
			const want = `{"dataVersion":{"counter":3,"timestamp":9007199254740993},"groupTopicMap":{"billing":["orders","7:"]},` +
				`"offsetTable":{"orders@billing":{"0":2,"1":9007199254740993,"2":0}}}`
			if err != nil || string(got) != want {
				t.Errorf("got  %s, %v\nwant %s", got, err, want)
			}
		})
	}
}

func TestDamagedOffsetsAreReportedAndLeftAlone(t *testing.T) {
	dir := synced(t, false)
	put(offsetsFile, brokersOffsets[:150])(t, dir)
	s := open(t, dir, tiny())
	for _, err := range []error{s.CommitOffset("billing", "orders", 0, 1), s.ExpireConsumed()} {
		if damage, ok := errors.AsType[*refstore.DamageError](err); !ok || damage.File != filepath.Join(dir, offsetsFile) || !strings.Contains(err.Error(), "line 10") {
			t.Errorf("got %v", err)
		}
	}
	wantQueue(t, s, "orders", 0, 0, 100)
	must(t, s.Close())
	if string(readFile(t, filepath.Join(dir, offsetsFile))) != brokersOffsets[:150] {
		t.Error("the file was changed")
	}
}

func TestOffsetsSurviveAPowerCutAtAnyCall(t *testing.T) {
	dir, crashed := t.TempDir(), filepath.Join(t.TempDir(), "store")
	recorder, err := disk.NewRecorder(dir)
	must(t, err)
	defer recorder.Close()
	stepped(t, crashed, iohook.Hooks{Perform: skipSyncs})
	var acknowledged, sent int64
	cut := func() {
		moment, err := recorder.Observe()
		must(t, err)
		checked := 0
		for state := range moment.States(disk.Posix, 1) {
			must(t, os.RemoveAll(crashed))
			must(t, state.Folder().WriteTo(crashed))
			s := open(t, crashed, tiny())
			offset, _, offsetErr := s.CommittedOffset("billing", "orders", 0)
			_, end, err := s.Offsets("orders", 0)
			if offsetErr != nil || err != nil || offset != acknowledged && offset != sent || offset > end {
				t.Fatalf("losing %v left offset %d of %d, %v, %v; want %d or %d", state.Losses(), offset, end, offsetErr, err, acknowledged, sent)
			}
			s.Abandon()
			checked++
			if checked == 12 {
				break
			}
		}
	}
	stepped(t, dir, iohook.Hooks{Perform: func(call iohook.Call, do func(iohook.Call) error) error {
		if sent > acknowledged {
			cut()
		}
		return feed.Of(recorder).Perform(call, func(call iohook.Call) error { return skipSyncs(call, do) })
	}})
	s := open(t, dir, tiny())
	for _, offset := range []int64{5, 10} {
		fill(t, s, "orders", 0, acknowledged, offset)
		must(t, s.CatchUp())
		sent = offset
		must(t, s.CommitOffset("billing", "orders", 0, offset))
		acknowledged = offset
		cut()
	}
}

func TestExpiryCanSpareWhatIsUnread(t *testing.T) {
	const perFile = int64(logFileSize / recordSize)
	s := open(t, t.TempDir(), tiny())
	fill(t, s, "orders", 0, 0, 2*perFile)
	fill(t, s, "orders", 1, 0, 1) // the first record of the third file
	fill(t, s, "orders", 0, 2*perFile, 5*perFile)
	expire := func(why string, wantLow int64) {
		t.Helper()
		must(t, s.ExpireConsumed())
		if low, _, err := s.Offsets("orders", 0); err != nil || low != wantLow {
			t.Fatalf("when %s, min is %d, %v; want %d", why, low, err, wantLow)
		}
	}
	expire("no group reads the topic", 0)
	must(t, s.CommitOffset("slow", "orders", 0, perFile-1))
	must(t, s.CommitOffset("fast", "orders", 0, 5*perFile))
	expire("one group has a message left in the first file", 0)
	must(t, s.CommitOffset("slow", "orders", 0, perFile))
	must(t, s.ExpireConsumedOlderThan(time.Now().Add(-time.Hour)))
	wantQueue(t, s, "orders", 0, 0, 5*perFile)
	must(t, s.ExpireConsumedOlderThan(time.Now().Add(time.Hour)))
	wantQueue(t, s, "orders", 0, perFile, 5*perFile)
	must(t, s.DeleteGroup("slow"))
	expire("the group has not begun queue 1", 2*perFile)
	must(t, s.CommitOffset("fast", "orders", 1, 1))
	expire("all is read", 5*perFile-1)
}

func TestConsumersCanFreeAFullDisk(t *testing.T) {
	onSmallDisks(t, func(t *testing.T, d smallDisk) {
		s := d.open(t)
		fill(t, s, "orders", 0, 0, 2*perSmallFile)
		must(t, s.CommitOffset("billing", "orders", 0, 0))
		d.fill()
		wantError(t, s.CommitOffset("billing", "orders", 0, perSmallFile), refstore.ErrDiskFull)
		must(t, s.ExpireConsumed())
		s.Abandon()
		s = d.open(t)
		wantQueue(t, s, "orders", 0, perSmallFile, 2*perSmallFile)
		wantOffsets(t, s, refstore.ConsumerOffset{"billing", "orders", 0, perSmallFile})
	})
}

func TestConsumersAndExpiryAtOnce(t *testing.T) {
	const groups, end = 4, 200
	dir := t.TempDir()
	t.Cleanup(iohook.Install(dir, &iohook.Hooks{Perform: skipSyncs}))
	s := open(t, dir, tiny())
	consume := func(group string) error {
		var page refstore.Page
		for page.Next < end {
			if err := s.Wait(t.Context(), "orders", 0, page.Next); err != nil {
				return err
			}
			readErr := s.Read(refstore.Query{Topic: "orders", Offset: page.Next, MaxMessages: 7}, &page)
			if err := errors.Join(readErr, s.CommitOffset(group, "orders", 0, page.Next), s.ExpireConsumed()); err != nil {
				return err
			}
		}
		return nil
	}
	var all sync.WaitGroup
	var want []refstore.ConsumerOffset
	for n := range groups {
		group := fmt.Sprint("g", n)
		want = append(want, refstore.ConsumerOffset{group, "orders", 0, end})
		must(t, s.CommitOffset(group, "orders", 0, 0))
		all.Go(func() {
			if err := consume(group); err != nil {
				t.Error(err)
			}
		})
	}
	fill(t, s, "orders", 0, 0, end)
	all.Wait()
	s.Abandon()
	wantOffsets(t, open(t, dir, tiny()), want...)
}
