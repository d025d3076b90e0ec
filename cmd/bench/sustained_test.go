package main

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"example.com/commitlab/store"
)

// The count of messages ends these runs, so they do the same on a slow machine. The rate
// is low enough for many expiries.
const retaining = `
topics: 1
partitionsPerTopic: 4
messageSize: 100
producers: 1
producerRate: 40k
subscriptionsPerTopic: 1
consumerPerSubscription: 1
retentionSize: 200000
logFileSize: 64KiB
warmup: 0s
duration: 30s
messages: 10000
`

// expiringDriver is the fake store with the claims overlap and pipelining. The option
// expiry makes it drop "nothing", or "everything". With in-flight=required, it fails unless StartAppend is used.
func expiringDriver() store.Driver {
	driver := fakeDriver()
	open := driver.Open
	driver.Describe = func(store.Config) (store.Offer, error) {
		return store.Offer{Claims: []store.Claim{store.Overlap, store.Pipelining}}, nil
	}
	driver.Open = func(c store.Config) (store.Store, error) {
		s, err := open(c)
		return &expiring{fake: s.(*fake), low: make([]int64, c.Queues()), eighth: make(chan struct{})}, err
	}
	return driver
}

type expiring struct {
	*fake
	low     []int64
	started int
	eighth  chan struct{}
}

// StartAppend answers nothing until eight appends are in flight, so it hangs a producer that waits for each.
func (e *expiring) StartAppend(queue int, messages []store.Message) func() (int64, error) {
	first, err := e.Append(queue, messages)
	e.started++
	if e.started == 8 {
		close(e.eighth)
	}
	return func() (int64, error) {
		<-e.eighth
		return first, err
	}
}

func (e *expiring) Expire(before []int64) error {
	e.Lock()
	defer e.Unlock()
	if e.options["expiry"] == "" {
		copy(e.low, before)
	}
	return nil
}

func (e *expiring) Bounds(queue int) (low, end int64, err error) {
	e.Lock()
	defer e.Unlock()
	if e.options["in-flight"] == "required" && e.started == 0 {
		return 0, 0, errors.New("no append was started")
	}
	if e.options["expiry"] == "everything" {
		e.low[queue] = int64(len(e.queues[queue]))
	}
	return e.low[queue], int64(len(e.queues[queue])), nil
}

func (e *expiring) Read(queue int, from int64, visit func(int64, store.Message)) error {
	e.Lock()
	low := e.low[queue]
	e.Unlock()
	if from < low {
		return errors.New("expired")
	}
	return e.fake.Read(queue, from, visit)
}

func TestRetentionExpiresBesideTheWrites(t *testing.T) {
	t.Parallel()
	b := startRun(t, retaining, "--store=refstore", "--store=raw", "--store", "kept="+testStore(t, "fake"), "--sweep=producers=1,3")
	for _, run := range b.result(0, "settled/s", "burst/s", "expiry down to 195 KiB", "kept: 1 of 1 runs never settled: it cannot expire").Runs {
		s := run.Sustained
		if expired := s.Expired > 0; expired != (run.Store == "refstore") || s.Expired > 8004 || s.BurstMessagesPerSecond <= 0 {
			t.Errorf("%v: %+v", run.BenchCase, s)
		}
	}
}

func TestExpiryExcusesNoOtherLoss(t *testing.T) {
	for option, says := range map[string]string{
		"expiry=everything": "queue 0 starts at offset 2501, and nothing from offset 2001 on was to expire",
		"fault=corrupt":     "not those that were sent",
		"fault=swap-last":   "read back in another order",
		"fault=drop":        "2501 messages were acknowledged, and 2500 read back",
	} {
		t.Run(option, func(t *testing.T) {
			t.Parallel()
			unread := strings.Replace(retaining, "subscriptionsPerTopic: 1", "", 1)
			startRun(t, unread, "--store", testStore(t, "expiring"), "--opt=exec."+option).result(1, says)
		})
	}
}

func TestAChangedMessageIsFoundInAQueueWithSeveralWriters(t *testing.T) {
	t.Parallel()
	flags := []string{"--store", testStore(t, "expiring"), "--opt=exec.fault=corrupt", "--sweep=producers=2"}
	startRun(t, strings.Replace(retaining, "200000", "600000", 1), flags...).result(1, "not those that were sent")
}

func TestAStoreThatExpiresNothingIsMarked(t *testing.T) {
	t.Parallel()
	small := strings.Replace(retaining, "200000", "400", 1)
	startRun(t, small, "--store", testStore(t, "expiring"), "--opt=exec.expiry=nothing").result(0, "never settled: it expired nothing")
}

func TestOnlyAStoreThatClaimsPipeliningGetsSeveralAppendsInFlight(t *testing.T) {
	t.Parallel()
	const workload = "{topics: 1, partitionsPerTopic: 2, messageSize: 100, producers: 1, inFlight: 8, producerRate: max, warmup: 0s, duration: 1m, messages: 500}"
	flags := []string{"--store", "several=" + testStore(t, "expiring"), "--opt=several.in-flight=required", "--store", "one=" + testStore(t, "fake")}
	result := startRun(t, workload, flags...).result(0, "8 appends in flight")
	for _, s := range result.Summaries {
		marked := slices.ContainsFunc(s.Notes, func(note string) bool { return strings.Contains(note, "pipelining is not claimed") })
		if marked != (s.Store == "one") || s.AppendNS.Count != 500 {
			t.Errorf("%s made %d appends, with the notes %q", s.Store, s.AppendNS.Count, s.Notes)
		}
	}
}
