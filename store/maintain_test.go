package store

import (
	"bytes"
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"example.com/commitlab/store/protocol"
)

// meetingStore lets its Sync return only once an append has been made beside it.
type meetingStore struct {
	*stampStore
	appends        int
	syncing, third chan struct{}
}

func (s *meetingStore) Append(queue int, messages []Message) (int64, error) {
	s.appends++
	switch s.appends {
	case 2:
		<-s.syncing
	case 3:
		close(s.third)
	}
	return s.stampStore.Append(queue, messages)
}

func (s *meetingStore) Sync() error {
	close(s.syncing)
	<-s.third
	return errors.New("no room")
}

func TestATaskRunsBesideTheProducers(t *testing.T) {
	request := stampedRun(t, 3, 0)
	request.Stream, request.Consumers = true, nil
	request.Maintenance = []protocol.Task{{Op: protocol.OpSync, After: 1}}
	s := &meetingStore{stampStore: newStampStore(9), syncing: make(chan struct{}), third: make(chan struct{})}
	var events bytes.Buffer
	if _, _, err := run(s, 1, request, &lineWriter{to: &events}); err != nil {
		t.Fatal(err)
	}
	requireLines(t, strings.Split(events.String(), "\n")[:3], `{"event":"ack"}`, `{"event":"begin"}`, `{"event":"ack","offset":1}`)
	if !strings.Contains(events.String(), `{"event":"end","error":"no room"}`) {
		t.Errorf("the failed sync has no end event:\n%s", &events)
	}
}

// overtakingStore holds offsets 0 to 2. Its expiry spoils a read that is in
// flight, and moves the bounds only after that read has returned.
type overtakingStore struct {
	Store
	low               atomic.Int64
	spoiled           error // what that read returns
	expiring, overrun chan struct{}
}

func (s *overtakingStore) Bounds(int) (low, end int64, err error) { return s.low.Load(), 3, nil }

func (s *overtakingStore) Expire(before []int64) error {
	close(s.expiring)
	<-s.overrun
	s.low.Store(before[0])
	return nil
}

func (s *overtakingStore) Read(_ int, from int64, visit func(int64, Message)) error {
	if from == 0 {
		<-s.expiring
		close(s.overrun)
		return s.spoiled
	}
	if from < 3 {
		visit(from, Message{})
	}
	return nil
}

func TestAConsumerThatAnExpiryOvertakes(t *testing.T) {
	for name, c := range map[string]struct {
		spoiled error
		before  int64
		fails   bool
	}{
		"the read fails":             {errors.New("gone"), 2, false},
		"the read finds nothing":     {nil, 2, false},
		"the offset was not to fall": {errors.New("gone"), 0, true},
	} {
		t.Run(name, func(t *testing.T) {
			s := &overtakingStore{spoiled: c.spoiled, expiring: make(chan struct{}), overrun: make(chan struct{})}
			var events bytes.Buffer
			_, _, err := run(s, 1, protocol.Run{
				Stream: true, Consumers: []protocol.Consumer{{Queues: []int{0}, From: []int64{0}}},
				Maintenance: []protocol.Task{{Op: protocol.OpExpire, Before: []int64{c.before}}},
			}, &lineWriter{to: &events})
			wentOn := strings.Contains(events.String(), `{"event":"seen","offset":2}`)
			if (err != nil) != c.fails || wentOn == c.fails {
				t.Errorf("run = %v, with the events\n%s", err, &events)
			}
		})
	}
}

func TestWrongTasksAndTruncationsAreRefused(t *testing.T) {
	s := &scriptedStore{failures: map[string]error{"sync": errors.New("no room")}}
	lines := converse(t, driverOf(s), openTwoQueues,
		`{"op":"run","maintenance":[{"op":"close"}]}`,
		`{"op":"run","maintenance":[{"op":"expire","before":[1]}]}`,
		`{"op":"run","maintenance":[{"op":"sync"}]}`,
		`{"op":"truncate"}`)
	requireLines(t, lines[1:], "neither sync nor expire", "1 offsets for 2 queues", "task 0, sync: no room", "toy cannot truncate")

	lines = converse(t, driverOf(logStore{{}, {}}), openTwoQueues, `{"op":"truncate","queue":2}`, `{"op":"truncate","queue":1}`)
	requireLines(t, lines[1:], "there is no queue 2", "no store.LogTruncater")
}
