package store

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/commitlab/store/protocol"
)

// The protocol as a whole is walked in internal/driver/conform. These tests are for
// what that cannot reach: stores that fail, and requests that are wrong.

// scriptedStore fails the calls named in failures, and has two messages in each queue.
type scriptedStore struct {
	calls    []string
	failures map[string]error
}

func (s *scriptedStore) called(call string) error {
	s.calls = append(s.calls, call)
	return s.failures[call]
}

func (s *scriptedStore) Append(int, []Message) (int64, error)   { return 2, s.failures["append"] }
func (s *scriptedStore) Bounds(int) (low, end int64, err error) { return 0, 2, nil }
func (s *scriptedStore) Sync() error                            { return s.called("sync") }
func (s *scriptedStore) Close() error                           { return s.called("close") }

func (s *scriptedStore) Read(queue int, from int64, visit func(int64, Message)) error {
	err, scripted := s.failures[fmt.Sprintf("read %d at %d", queue, from)]
	if !scripted && from < 2 {
		visit(from, Message{Body: []byte("body")})
	}
	return err
}

// elaborateStore has all the optional methods.
type elaborateStore struct{ *scriptedStore }

func (s elaborateStore) Quiesce() error              { return s.called("quiesce") }
func (s elaborateStore) Abandon() error              { return s.called("abandon") }
func (s elaborateStore) Expire(before []int64) error { return s.called(fmt.Sprint("expire ", before)) }

func (elaborateStore) Wait(ctx context.Context, _ int, _ int64) error {
	<-ctx.Done()
	return ctx.Err()
}

func driverOf(s Store) Driver {
	return Driver{Name: "toy", Promises: []Promise{Kill}, Open: func(Config) (Store, error) { return s, nil }}
}

const openTwoQueues = `{"op":"open","promise":"kill","topics":[{"name":"t","queues":2}]}`

func converse(t *testing.T, d Driver, requests ...string) (lines []string) {
	t.Helper()
	var replies bytes.Buffer
	if err := serve(d, strings.NewReader(strings.Join(requests, "\n")), &replies); err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSuffix(replies.String(), "\n"), "\n")
}

func requireLines(t *testing.T, lines []string, want ...string) {
	t.Helper()
	if !slices.EqualFunc(lines, want, strings.Contains) {
		t.Errorf("got the lines\n%s\nwant them to hold\n%s", strings.Join(lines, "\n"), strings.Join(want, "\n"))
	}
}

func TestHelloDescribesEachPromise(t *testing.T) {
	d := Driver{Name: "toy", Promises: []Promise{Power, None}, Describe: func(c Config) (Offer, error) {
		return Offer{Settings: map[string]string{"got": fmt.Sprintf("%s %s %d", c.Promise, c.Options["a"], c.LogFileBytes)}, Claims: []Claim{SeenStays}}, nil
	}}
	requireLines(t, converse(t, d, `{"op":"hello","options":{"a":"b"},"log_file_bytes":9}`),
		`"promises":{"none":{"settings":{"got":"none b 9"},"claims":["seen-stays"]},"power":{"settings":{"got":"power b 9"}`)
}

func TestRequestsOutOfTurnAreRefused(t *testing.T) {
	lines := converse(t, driverOf(&scriptedStore{}),
		`{"op":"sync"}`, `{"op":"open","promise":"power"}`, openTwoQueues, openTwoQueues, `{"op":"expire","before":[1]}`, `{"op":"jump"}`)
	requireLines(t, lines, "no store is open", "does not offer", "{", "already open", "1 offsets for 2 queues", "unknown op")
}

func TestOptionalMethods(t *testing.T) {
	for want, wrap := range map[string]func(*scriptedStore) Store{
		"close": func(s *scriptedStore) Store { return s },
		"quiesce, quiesce, expire [1 2], abandon": func(s *scriptedStore) Store { return elaborateStore{s} },
	} {
		s := &scriptedStore{}
		lines := converse(t, driverOf(wrap(s)), openTwoQueues, `{"op":"quiesce"}`, `{"op":"expire","before":[1,2]}`, `{"op":"abandon"}`)
		requireLines(t, lines[1:], "{}", "{}", "{}")
		if got := strings.Join(s.calls, ", "); got != want {
			t.Errorf("the store got %q, want %q", got, want)
		}
	}
}

func TestEndOfInputLeavesTheStoreOpen(t *testing.T) {
	s := &scriptedStore{}
	converse(t, driverOf(s), openTwoQueues, `{"op":"sync"}`)
	if !slices.Equal(s.calls, []string{"sync"}) {
		t.Errorf("the store got %q", s.calls)
	}
}

func TestFailedCallsLeaveNoStoreOpen(t *testing.T) {
	s := &scriptedStore{failures: map[string]error{"close": errors.New("stuck"), "quiesce": errors.New("no index")}}
	requireLines(t, converse(t, driverOf(s), openTwoQueues, `{"op":"close"}`, `{"op":"sync"}`)[1:], "stuck", "no store is open")
	requireLines(t, converse(t, driverOf(elaborateStore{s}), openTwoQueues, `{"op":"sync"}`), "no index", "no store is open")
	if last := s.calls[len(s.calls)-1]; last != "abandon" {
		t.Errorf("after a failed recovery, the last call was %s", last)
	}
}

func TestErrorWithoutTextIsNoSuccess(t *testing.T) {
	s := &scriptedStore{failures: map[string]error{"sync": errors.New(""), "append": errors.New("")}}
	run := runRequest(t, protocol.Run{Stream: true, Producers: []protocol.Producer{{Records: 1, Appends: 1}}}, protocol.Record{Count: 1})
	requireLines(t, converse(t, driverOf(s), openTwoQueues, `{"op":"sync"}`, run)[1:], `"error":"unnamed`, `"error":"unnamed`, "end_ns")
}

func TestScanGoesOnAfterABadQueue(t *testing.T) {
	out := filepath.Join(t.TempDir(), "scan")
	for want, failure := range map[string]error{`"max":2,"error":"bad checksum"},`: errors.New("bad checksum"), `"max":2},`: nil} {
		s := &scriptedStore{failures: map[string]error{"read 0 at 1": failure}}
		requireLines(t, converse(t, driverOf(s), openTwoQueues, fmt.Sprintf(`{"op":"scan","out":%q}`, out))[1:], want+`{"min":0,"max":2}]`)
		content, err := os.ReadFile(out)
		var found []string
		err = errors.Join(err, protocol.ReadScan(bytes.NewReader(content), func(m protocol.Scanned) {
			found = append(found, fmt.Sprint(m.Queue, m.Offset))
		}))
		if err != nil || !slices.Equal(found, []string{"0 0", "1 0", "1 1"}) {
			t.Errorf("the scan wrote %q: %v", found, err)
		}
	}
}

// runRequest returns a run over the records, whose data file has 16 bytes.
func runRequest(t *testing.T, run protocol.Run, records ...protocol.Record) string {
	t.Helper()
	dir := t.TempDir()
	run.Ops, run.Data = filepath.Join(dir, "ops"), filepath.Join(dir, "data")
	line, err := json.Marshal(protocol.Request{Op: protocol.OpRun, Run: run})
	err = errors.Join(err, os.WriteFile(run.Ops, protocol.EncodeRecords(records), 0o644), os.WriteFile(run.Data, make([]byte, 16), 0o644))
	if err != nil {
		t.Fatal(err)
	}
	return string(line)
}

func TestRunsThatFail(t *testing.T) {
	one := []protocol.Producer{{Records: 1, Appends: 1}}
	for want, c := range map[string]struct {
		run    protocol.Run
		record protocol.Record
	}{
		"record 0: there is no queue 2":   {protocol.Run{Producers: one}, protocol.Record{Queue: 2, Count: 1}},
		"reaches byte 17":                 {protocol.Run{Producers: one}, protocol.Record{Count: 1, Key: protocol.Span{Start: 16, Length: 1}}},
		"a count of 0":                    {protocol.Run{Producers: one}, protocol.Record{}},
		"a count of 2":                    {protocol.Run{Producers: one}, protocol.Record{Count: 2}},
		"no room for a stamp":             {protocol.Run{Producers: one, Stamp: true}, protocol.Record{Count: 1, Body: protocol.Span{Length: 7}}},
		"wants 1 records from record 1":   {protocol.Run{Producers: []protocol.Producer{{First: 1, Records: 1}}}, protocol.Record{Count: 1}},
		"append to queue 1: full":         {protocol.Run{Producers: one}, protocol.Record{Queue: 1, Count: 1}},
		"0 offsets for 1 queues":          {run: protocol.Run{Consumers: []protocol.Consumer{{Queues: []int{0}}}}},
		"consumer 0: there is no queue 5": {run: protocol.Run{Consumers: []protocol.Consumer{{Queues: []int{5}, From: []int64{0}}}}},
		"queue 1: bad checksum":           {run: protocol.Run{Consumers: []protocol.Consumer{{Queues: []int{1}, From: []int64{0}}}}},
	} {
		s := &scriptedStore{failures: map[string]error{"append": errors.New("full"), "read 1 at 1": errors.New("bad checksum")}}
		requireLines(t, converse(t, driverOf(s), openTwoQueues, runRequest(t, c.run, c.record), `{"op":"sync"}`)[1:], want, "{}")
	}
}

func TestGarbledRequestEndsServing(t *testing.T) {
	if err := serve(driverOf(nil), strings.NewReader(`{"op":"hel`), &bytes.Buffer{}); err == nil {
		t.Error("a request cut short passed for the end of input")
	}
}

// Whatever the ops file holds, a run answers and does not panic.
func FuzzRun(f *testing.F) {
	f.Add(protocol.EncodeRecords([]protocol.Record{{Queue: 1, Count: 2, Body: protocol.Span{Length: 8}}, {Body: protocol.Span{Start: 8, Length: 8}}}), 0, 2, true)
	f.Fuzz(func(t *testing.T, ops []byte, first, count int, stamp bool) {
		records, err := protocol.DecodeRecords(ops[:len(ops)-len(ops)%protocol.RecordSize])
		if err != nil {
			t.Fatal(err)
		}
		run := protocol.Run{Stream: true, Stamp: stamp, Producers: []protocol.Producer{{First: first, Records: count, Appends: 3}}}
		lines := converse(t, driverOf(&scriptedStore{}), openTwoQueues, runRequest(t, run, records...))[1:]
		if len(lines) == 1 {
			requireLines(t, lines, `"error"`)
		} else {
			requireLines(t, lines, "ack", "ack", "ack", "end_ns")
		}
	})
}
