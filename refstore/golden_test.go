package refstore_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"testing"

	"example.com/commitlab/internal/rocketmq/fixture"
	"example.com/commitlab/refstore"
)

// expectedLine is a queue's bounds, or one of its entries.
type expectedLine struct {
	Topic     string
	Queue     int32
	Min, Max  int64
	Offset    int64
	Count     int
	Position  refstore.Position `json:"physical_offset"`
	Size      int
	StoreTime int64 `json:"store_time"`
	Tag       string
	BodyHash  string `json:"body_sha256"`
}

// eachGolden runs a test on a copy of each folder that RocketMQ wrote.
func eachGolden(t *testing.T, test func(t *testing.T, dir string, expected []expectedLine)) {
	for _, name := range fixture.Goldens(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, expected := golden(t, name)
			test(t, dir, expected)
		})
	}
}

func golden(t *testing.T, name string) (dir string, expected []expectedLine) {
	dir, lines := fixture.Golden(t, name)
	for text := range bytes.Lines(lines) {
		var line expectedLine
		must(t, json.Unmarshal(text, &line))
		expected = append(expected, line)
	}
	return dir, expected
}

func checkExpected(t *testing.T, s *refstore.Store, expected []expectedLine, appended int64) {
	t.Helper()
	var page refstore.Page
	for _, want := range expected {
		if want.Count == 0 {
			if low, end, err := s.Offsets(want.Topic, want.Queue); err != nil || low != want.Min || end != want.Max+appended {
				t.Fatalf("bounds are [%d, %d), %v; want %+v and %d more", low, end, err, want, appended)
			}
			continue
		}
		query := refstore.Query{Topic: want.Topic, QueueID: want.Queue, Offset: want.Offset + int64(want.Count) - 1, MaxMessages: 1}
		if want.Tag != "" {
			query.Tags = []string{want.Tag}
		}
		must(t, s.Read(query, &page))
		if len(page.Records) != 1 {
			t.Fatalf("read %d records for %+v", len(page.Records), want)
		}
		r := page.Records[0]
		got := expectedLine{
			Topic: want.Topic, Queue: want.Queue, Offset: r.Offset, Count: r.Count, Position: r.Position, Size: r.Size,
			StoreTime: r.StoreTime.UnixMilli(), Tag: string(r.Properties.Tag()), BodyHash: fmt.Sprintf("%x", sha256.Sum256(r.Body)),
		}
		if got != want {
			t.Fatalf("got  %+v\nwant %+v", got, want)
		}
	}
}

func TestGoldenFoldersAreServedAndContinued(t *testing.T) { eachGolden(t, checkServedAndContinued) }

func checkServedAndContinued(t *testing.T, dir string, expected []expectedLine) {
	s := open(t, dir, refstore.Options{})
	for round, leave := range []func(){func() { must(t, s.Close()) }, func() { s.Abandon() }} {
		checkExpected(t, s, expected, int64(round))
		for _, q := range expected {
			if q.Count == 0 {
				receipt, err := s.Append(q.Topic, q.Queue, refstore.Message{Body: make([]byte, 700)})
				if err != nil || receipt.Offset != q.Max+int64(round) {
					t.Fatalf("append to %+v gave %+v, %v", q, receipt, err)
				}
			}
		}
		leave()
		s = open(t, dir, refstore.Options{})
	}
	checkExpected(t, s, expected, 2)
}

func TestAdoptionKeepsRocketMQsQueueBytes(t *testing.T) {
	eachGolden(t, func(t *testing.T, dir string, _ []expectedLine) {
		before := hashFiles(t, dir, "*consumequeue/*/*/*")
		must(t, open(t, dir, refstore.Options{}).Close())
		for path, hash := range hashFiles(t, dir, "*consumequeue/*/*/*") {
			if hash != before[path] {
				t.Errorf("%s changed", path)
			}
		}
	})
}
