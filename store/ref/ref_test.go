package ref_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"example.com/commitlab/store"
	"example.com/commitlab/store/ref"
)

func ExampleDriver() {
	offer, _ := ref.Driver().Describe(store.Config{Promise: store.Power})
	fmt.Println(offer.Settings["flush"], offer.Claims)
	// Output: sync [durable-recovery full-checksums rocketmq-format overlap seen-stays]
}

func TestOptions(t *testing.T) {
	describe := func(name, value string) (store.Offer, error) {
		return ref.Driver().Describe(store.Config{Promise: store.Power, Options: map[string]string{name: value}})
	}
	if offer, err := describe("flush", "async"); err != nil || offer.Settings["flush"] != "async" || !slices.Contains(offer.Claims, store.SeenStays) {
		t.Errorf("an override gave %+v, %v", offer, err)
	}
	for name, value := range map[string]string{"flush": "never", "flush-interval": "5", "prepare-ahead": "-1", "flsuh": "sync"} {
		if _, err := describe(name, value); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s=%s gave %v", name, value, err)
		}
	}
}

func TestBatchesAndExpiry(t *testing.T) {
	s, err := ref.Driver().Open(store.Config{
		Dir: t.TempDir(), Promise: store.Kill, LogFileBytes: 4096, QueueFileEntries: 4,
		Topics: []store.Topic{{Name: "plain", Queues: 1}, {Name: "batched", Queues: 1, Batch: true}},
	})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	at := func(offset int64) store.Message {
		return store.Message{Body: fmt.Append(nil, "body", offset), Tag: fmt.Append(nil, "tag", offset), Key: fmt.Append(nil, "key", offset)}
	}
	for round := range int64(120) {
		offset := round / 2 * 2
		if first, err := s.Append(int(round%2), []store.Message{at(offset), at(offset + 1)}); err != nil || first != offset {
			t.Fatalf("append at %d gave %d, %v", offset, first, err)
		}
	}
	if err := s.(store.Expirer).Expire([]int64{120, 61}); err != nil {
		t.Fatal(err)
	}
	for queue := range 2 {
		if low, end, err := s.Bounds(queue); err != nil || low == 0 || low > 61 || end != 120 {
			t.Errorf("queue %d is [%d, %d), %v", queue, low, end, err)
		}
		next := int64(61)
		err := s.Read(queue, next, func(offset int64, m store.Message) {
			if offset != next || fmt.Sprint(m) != fmt.Sprint(at(next)) {
				t.Errorf("offset %d of queue %d holds %d: %s", next, queue, offset, m)
			}
			next++
		})
		if err != nil || next != 120 {
			t.Errorf("queue %d was read up to %d, %v", queue, next, err)
		}
	}
}
