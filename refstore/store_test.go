package refstore_test

import (
	"context"
	"math"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/commitlab/internal/iohook"
	"example.com/commitlab/refstore"
)

func messages(topic string, from, to int64) (all []refstore.Message) {
	for offset := from; offset < to; offset++ {
		all = append(all, message(topic, 0, offset))
	}
	return all
}

func offsetsRead(t *testing.T, s *refstore.Store, query refstore.Query) (offsets []int64) {
	t.Helper()
	var page refstore.Page
	must(t, s.Read(query, &page))
	for _, record := range page.Records {
		offsets = append(offsets, record.Offset)
	}
	return offsets
}

func TestEveryFieldComesBack(t *testing.T) {
	dir, options := t.TempDir(), tiny()
	options.StoreHost = netip.MustParseAddrPort("[2001:db8::1]:10911")
	topic := "%RETRY%" + strings.Repeat("g", 200)
	sent := refstore.Message{
		Tag: "größe", Keys: "a b", Flag: -7, Properties: []refstore.Property{{"region", "eu"}},
		BornTime: time.UnixMilli(1234567), BornHost: netip.MustParseAddrPort("10.1.2.3:65535"),
	}
	s := open(t, dir, options)
	_, err := s.Append(topic, 3, sent)
	must(t, err)
	s.Abandon()

	var page refstore.Page
	must(t, open(t, dir, options).Read(refstore.Query{Topic: topic, QueueID: 3, Tags: []string{sent.Tag}}, &page))
	r := page.Records[0]
	if len(r.Body) != 0 || string(r.Properties.Keys()) != sent.Keys || string(r.Properties.Get("region")) != "eu" ||
		r.Flag != sent.Flag || !r.BornTime.Equal(sent.BornTime) || r.BornHost != sent.BornHost || r.StoreHost != options.StoreHost {
		t.Errorf("read %+v", r)
	}
}

func TestBothKindsOfBatch(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, tiny())
	for from := int64(0); from < 100; from += 5 {
		client, err := s.AppendBatch("orders", 0, messages("orders", from, from+5))
		must(t, err)
		inner, err := s.AppendInnerBatch("bundle", 0, messages("bundle", from, from+5))
		must(t, err)
		if client.Offset != from || inner.Offset != from {
			t.Fatalf("batches at %d gave %+v and %+v", from, client, inner)
		}
	}
	for range 2 {
		wantQueue(t, s, "orders", 0, 0, 100)
		wantQueue(t, s, "bundle", 0, 0, 100)
		if got := offsetsRead(t, s, refstore.Query{Topic: "bundle", Offset: 57, MaxMessages: 6}); !slices.Equal(got, []int64{55, 60}) {
			t.Errorf("a read from inside a batch gave %v", got)
		}
		// The log alone must give the queues back, and the type of the batch topic.
		s.Abandon()
		must(t, os.RemoveAll(filepath.Join(dir, "batchconsumequeue")))
		s = open(t, dir, refstore.Options{})
	}
}

func TestTagFilter(t *testing.T) {
	s := open(t, t.TempDir(), tiny())
	colliding := []refstore.Message{{Tag: "Aa"}, {Tag: "BB"}, {}, {Tag: "Aa"}}
	_, err := s.AppendBatch("orders", 0, colliding)
	must(t, err)
	for _, inner := range [][]refstore.Message{colliding[1:3], colliding[2:]} {
		_, err = s.AppendInnerBatch("bundle", 0, inner)
		must(t, err)
	}
	for topic, want := range map[string][]int64{"orders": {0, 3}, "bundle": {2}} {
		if got := offsetsRead(t, s, refstore.Query{Topic: topic, Tags: []string{"Aa"}}); !slices.Equal(got, want) {
			t.Errorf("%s: got offsets %v, want %v", topic, got, want)
		}
	}
}

func TestReadBounds(t *testing.T) {
	s := open(t, t.TempDir(), tiny())
	fill(t, s, "orders", 0, 0, 5)
	var page refstore.Page
	wantError(t, s.Read(refstore.Query{Topic: "orders", Offset: 6}, &page), refstore.ErrOutOfRange)
	wantError(t, s.Read(refstore.Query{Topic: "orders", Offset: -1}, &page), refstore.ErrOutOfRange)
	if page.Max != 5 {
		t.Errorf("the page has max %d", page.Max)
	}
	for _, c := range []struct {
		query refstore.Query
		want  []int64
	}{
		{refstore.Query{Topic: "orders", Offset: 5}, nil},
		{refstore.Query{Topic: "unknown"}, nil},
		{refstore.Query{Topic: "orders", Offset: 1, MaxBytes: recordSize + 1}, []int64{1, 2}},
	} {
		if got := offsetsRead(t, s, c.query); !slices.Equal(got, c.want) {
			t.Errorf("%+v gave %v", c.query, got)
		}
	}
}

func TestRefusalsUseNoOffset(t *testing.T) {
	options := tiny()
	options.MaxMessageSize = 2 * logFileSize
	s := open(t, t.TempDir(), options)
	property := func(name, value string) refstore.Message {
		return refstore.Message{Properties: []refstore.Property{{name, value}}}
	}
	for offset, c := range []struct {
		topic string
		id    int32
		m     refstore.Message
		want  error
	}{
		{"orders", 0, refstore.Message{Body: make([]byte, 2*logFileSize+1)}, refstore.ErrTooLarge},
		{"orders", 0, refstore.Message{Body: make([]byte, logFileSize-100)}, refstore.ErrTooLarge},
		{"orders", 0, property("p", strings.Repeat("v", 32767)), refstore.ErrTooLarge},
		{"orders", 0, property("INNER_NUM", "3"), refstore.ErrInvalid},
		{"orders", 0, refstore.Message{Tag: "a\x02b"}, refstore.ErrInvalid},
		{"orders", -1, refstore.Message{}, refstore.ErrInvalid},
		{"SCHEDULE_TOPIC_XXXX", 0, property("DELAY", "soon"), refstore.ErrInvalid},
		{"", 0, refstore.Message{}, refstore.ErrTopicName},
		{"..", 0, refstore.Message{}, refstore.ErrTopicName},
		{"a/b", 0, refstore.Message{}, refstore.ErrTopicName},
		{"a\x00", 0, refstore.Message{}, refstore.ErrTopicName},
		{strings.Repeat("t", 256), 0, refstore.Message{}, refstore.ErrTopicName},
	} {
		_, err := s.Append(c.topic, c.id, c.m)
		wantError(t, err, c.want)
		fill(t, s, "orders", 0, int64(offset), int64(offset)+1)
	}
	_, err := s.AppendInnerBatch("orders", 0, messages("orders", 0, 2))
	wantError(t, err, refstore.ErrQueueType)
	_, err = s.AppendBatch("orders", 0, nil)
	wantError(t, err, refstore.ErrInvalid)
	wantQueue(t, s, "orders", 0, 0, 12)
}

func TestOpenRefusals(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, tiny())
	fill(t, s, "orders", 0, 0, 3)
	_, err := refstore.Open(dir, tiny())
	wantError(t, err, refstore.ErrLocked)
	must(t, s.Close())
	for _, c := range []struct {
		options refstore.Options
		want    error
	}{
		{refstore.Options{LogFileSize: 2 * logFileSize}, refstore.ErrFileSize},
		{refstore.Options{QueueFileEntries: 9}, refstore.ErrFileSize},
		{refstore.Options{Topics: map[string]refstore.QueueType{"orders": refstore.BatchQueue}}, refstore.ErrQueueType},
		{refstore.Options{LogFileSize: 1 << 31}, refstore.ErrInvalid},
		{refstore.Options{FlushInterval: -1}, refstore.ErrInvalid},
	} {
		_, err := refstore.Open(dir, c.options)
		wantError(t, err, c.want)
	}
	wantQueue(t, open(t, dir, refstore.Options{}), "orders", 0, 0, 3)
}

func TestClosedStoreRefusesEverything(t *testing.T) {
	s := open(t, t.TempDir(), tiny())
	waited := make(chan error)
	go func() { waited <- s.Wait(t.Context(), "orders", 0, 0) }()
	must(t, s.Close())
	_, appendErr := s.Append("orders", 0, refstore.Message{})
	_, timeErr := s.OffsetAt("orders", 0, time.Now())
	_, listErr := s.Queues()
	for _, err := range []error{
		<-waited, appendErr, timeErr, listErr, s.Read(refstore.Query{}, new(refstore.Page)),
		s.Sync(), s.CatchUp(), s.Checkpoint(), s.Expire(0), s.ExpireOlderThan(time.Now()), s.Close(),
	} {
		wantError(t, err, refstore.ErrClosed)
	}
}

func TestWaitEndsWithItsContext(t *testing.T) {
	s := open(t, t.TempDir(), tiny())
	fill(t, s, "orders", 0, 0, 1)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	must(t, s.Wait(ctx, "orders", 0, 0))
	wantError(t, s.Wait(ctx, "orders", 0, 1), context.Canceled)
}

func TestExpiryKeepsNextOffsets(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, tiny())
	fill(t, s, "orders", 1, 0, 16)
	fill(t, s, "bundle", 0, 0, 11)
	fill(t, s, "orders", 0, 0, 100)
	must(t, s.Expire(math.MaxInt64))
	low, _, err := s.Offsets("orders", 0)
	must(t, err)
	if files := hashFiles(t, dir, "commitlog/*"); low < 64 || low == 100 || len(files) > 2 {
		t.Fatalf("min is %d, with %d log files", low, len(files))
	}
	wantError(t, s.Read(refstore.Query{Topic: "orders", Offset: low - 1}, new(refstore.Page)), refstore.ErrOutOfRange)
	for _, lose := range []string{"abort", "refstore.meta", "consumequeue", "batchconsumequeue", "refstore.meta"} {
		s.Abandon()
		must(t, os.RemoveAll(filepath.Join(dir, lose)))
		s = open(t, dir, tiny())
		wantQueue(t, s, "orders", 0, low, 100)
		wantQueue(t, s, "orders", 1, 16, 16)
		wantQueue(t, s, "bundle", 0, 11, 11)
	}
	fill(t, s, "orders", 1, 16, 17)
	fill(t, s, "bundle", 0, 11, 12)
}

func TestLookupAndExpiryByTime(t *testing.T) {
	s := open(t, t.TempDir(), tiny())
	fill(t, s, "orders", 0, 0, 80)
	time.Sleep(2 * time.Millisecond)
	between := time.Now()
	fill(t, s, "orders", 0, 80, 160)
	for at, want := range map[time.Time]int64{{}: 0, between: 80, between.Add(time.Hour): 160} {
		if got, err := s.OffsetAt("orders", 0, at); err != nil || got != want {
			t.Errorf("offset at %v is %d, %v; want %d", at, got, err, want)
		}
	}
	must(t, s.ExpireOlderThan(between))
	wantQueue(t, s, "orders", 0, int64(2*(logFileSize/recordSize)), 160)
}

func TestSyncFlushHidesWhatIsNotSynced(t *testing.T) {
	dir, options := t.TempDir(), tiny()
	options.Flush = refstore.SyncFlush
	var s *refstore.Store
	var seen []int64
	stepped(t, dir, iohook.Hooks{Reach: func(point iohook.Point) {
		if point == iohook.FlushBeforeSync {
			_, end, _ := s.Offsets("orders", 0)
			seen = append(seen, end)
		}
	}})
	s = open(t, dir, options)
	fill(t, s, "orders", 0, 0, 3)
	if !slices.Equal(seen, []int64{0, 1, 2}) {
		t.Errorf("before each sync, readers saw max %v", seen)
	}
}

func TestAnUnknownQueueTypePrints(t *testing.T) {
	for queueType, want := range map[refstore.QueueType]string{refstore.BatchQueue: "BatchCQ", 7: "QueueType(7)", -1: "QueueType(-1)"} {
		if got := queueType.String(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
