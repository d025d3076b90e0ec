package conform

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"example.com/commitlab/internal/driver"
	"example.com/commitlab/store"
	"example.com/commitlab/store/protocol"
)

// The test binary is also each driver under test: a sound one, or a relay that
// stands in front of a sound one and spoils what passes.
const (
	sound      = "sound"
	unclaiming = "unclaiming" // It makes no claims, and dies of what belongs to one.
)

func TestMain(m *testing.M) {
	switch name := driver.AskedToServe(); name {
	case "":
		os.Exit(m.Run())
	case sound:
		driver.ServeBuiltin(map[string]func() store.Driver{sound: soundDriver})
	case unclaiming:
		relay(defect{
			line: func(request string) {
				diesOn(`"truncate"`)(request)
				diesOn(`"maintenance"`)(request)
				diesOn(`"retention"`)(request)
				diesOn(`"in_flight"`)(request)
			},
			reply: func(_ protocol.Request, r *protocol.Reply) {
				for promise := range r.Promises {
					r.Promises[promise] = protocol.Offer{}
				}
			},
		})
	default:
		relay(defects[name])
	}
}

func soundDriver() store.Driver {
	return store.Driver{
		Name: sound, Promises: []store.Promise{store.Power, store.None}, Open: openSound,
		Describe: func(config store.Config) (store.Offer, error) {
			if len(config.Options) > 0 {
				return store.Offer{}, errors.New("there are no options")
			}
			return store.Offer{Claims: []store.Claim{store.Overlap, store.Truncate, store.AtomicBatches, store.Gaps, store.Pipelining}}, nil
		},
	}
}

type soundStore struct {
	store.Store
	store.Expirer
	store.Truncater
}

func openSound(config store.Config) (store.Store, error) {
	s, err := store.FromLog(openJSONLog)(config)
	if err != nil {
		return nil, err
	}
	return soundStore{s, s.(store.Expirer), s.(store.Truncater)}, nil
}

// StartAppend answers late, so that a producer always has its next append ready.
func (s soundStore) StartAppend(queue int, messages []store.Message) func() (int64, error) {
	first, err := s.Append(queue, messages)
	return func() (int64, error) {
		time.Sleep(time.Millisecond)
		return first, err
	}
}

// jsonLog is kept in memory, and saved whole by Sync and Close.
type jsonLog struct {
	path    string
	Low     int64
	Entries [][]byte
}

func openJSONLog(config store.Config) (store.Log, error) {
	log := &jsonLog{path: filepath.Join(config.Dir, "log")}
	content, err := os.ReadFile(log.path)
	if errors.Is(err, fs.ErrNotExist) {
		return log, nil
	}
	return log, errors.Join(err, json.Unmarshal(content, log))
}

func (l *jsonLog) Append(entries [][]byte) (int64, error) {
	for _, entry := range entries {
		l.Entries = append(l.Entries, append([]byte(nil), entry...))
	}
	return int64(len(l.Entries) - len(entries)), nil
}

func (l *jsonLog) Read(index int64) ([]byte, error) {
	if index < l.Low {
		return nil, errors.New("expired")
	}
	return l.Entries[index], nil
}

func (l *jsonLog) Truncate(end int64) error {
	l.Entries = l.Entries[:end]
	return l.Sync()
}

func (l *jsonLog) Bounds() (low, end int64, err error) { return l.Low, int64(len(l.Entries)), nil }
func (l *jsonLog) Expire(before int64) error           { l.Low = before; return nil }
func (l *jsonLog) Close() error                        { return l.Sync() }

func (l *jsonLog) Sync() error {
	content, err := json.Marshal(l)
	return errors.Join(err, os.WriteFile(l.path, content, 0o644))
}

// defect is one way to get the protocol wrong, and what must be said of it.
type defect struct {
	check, says string
	hangs       bool

	line    func(request string)
	request func(*protocol.Request)
	event   func(*protocol.Event) (pass bool)
	reply   func(protocol.Request, *protocol.Reply)
	atEnd   func()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func hang() { time.Sleep(never) }

func lastWords(words string) {
	fmt.Fprintln(os.Stderr, words)
	os.Exit(7)
}

var toHarness = sync.OnceValue(func() *os.File { return os.NewFile(protocol.ReplyFD, "replies") })

func relay(d defect) {
	// A relay is often killed, and then cannot remove its own driver's folder for sockets.
	must(0, os.Setenv("TMPDIR", os.Getenv("COMMITLAB_SOCKETS")))
	inner := must(driver.Start(must(driver.Builtin(sound)), driver.Options{}))
	out := json.NewEncoder(toHarness())
	for in := bufio.NewScanner(os.NewFile(protocol.RequestFD, "requests")); in.Scan(); {
		var request protocol.Request
		must(0, json.Unmarshal(in.Bytes(), &request))
		if d.line != nil {
			d.line(in.Text())
		}
		if d.request != nil {
			d.request(&request)
		}
		reply, _ := inner.Call(context.Background(), request, func(event protocol.Event) error {
			if d.event != nil && !d.event(&event) {
				return nil
			}
			return out.Encode(event)
		})
		if d.reply != nil {
			d.reply(request, &reply)
		}
		must(0, out.Encode(reply))
	}
	if d.atEnd != nil {
		d.atEnd()
	}
}

func eachProducer(change func(*protocol.Producer)) func(*protocol.Request) {
	return func(r *protocol.Request) {
		for i := range r.Producers {
			change(&r.Producers[i])
		}
	}
}

func eachRecord(change func(*protocol.Record)) func(*protocol.Request) {
	return func(r *protocol.Request) {
		if r.Ops == "" {
			return
		}
		records := must(protocol.DecodeRecords(must(os.ReadFile(r.Ops))))
		for i := range records {
			change(&records[i])
		}
		must(0, os.WriteFile(r.Ops, protocol.EncodeRecords(records), 0o644))
	}
}

func diesOn(text string) func(string) {
	return func(request string) {
		if strings.Contains(request, text) {
			lastWords("cannot handle " + text)
		}
	}
}

func replaceOp(op, with protocol.Op) func(*protocol.Request) {
	return func(r *protocol.Request) {
		if r.Op == op {
			r.Op = with
		}
	}
}

func hidesErrors(_ protocol.Request, r *protocol.Reply) { r.Error = "" }

// witnessVariable names a pipe that the orphan holds open for as long as it lives.
const witnessVariable = "CONFORM_TEST_WITNESS"

var defects = map[string]defect{
	"dies":            {check: "open", says: "cannot handle \"open\"", line: diesOn(`"open"`)},
	"hangs":           {check: "hello", says: "did not answer", hangs: true, line: func(string) { hang() }},
	"prints nonsense": {check: "hello", says: "Starting up", line: func(string) { fmt.Fprintln(toHarness(), "Starting up") }},
	"leaves an orphan": {check: "hello", says: "exit status 7", line: func(string) {
		orphan := exec.Command("sleep", "1000")
		orphan.Stdout = must(os.OpenFile(os.Getenv(witnessVariable), os.O_WRONLY, 0))
		must(0, orphan.Start())
		must(fmt.Fprint(orphan.Stdout, "started"))
		lastWords("bye")
	}},
	"wrong version": {check: "hello", says: "protocol 2", reply: func(_ protocol.Request, r *protocol.Reply) { r.Protocol = 2 }},
	"no name":       {check: "hello", says: `no "name"`, reply: func(_ protocol.Request, r *protocol.Reply) { r.Name = "" }},
	"unknown promise": {check: "hello", says: `"fsync"`, reply: func(_ protocol.Request, r *protocol.Reply) {
		r.Promises["fsync"] = protocol.Offer{}
	}},
	"unknown claim": {check: "hello", says: `"checksums"`, reply: func(_ protocol.Request, r *protocol.Reply) {
		r.Promises["power"] = protocol.Offer{Claims: []string{"checksums"}}
	}},
	"no open_ns":           {check: "open", says: "open_ns", reply: func(_ protocol.Request, r *protocol.Reply) { r.OpenNS = 0 }},
	"accepts any op":       {check: "unknown op", says: `without an "error"`, reply: hidesErrors},
	"dies of unknown op":   {check: "unknown op", says: `must get an "error" reply`, line: diesOn("no-such-op")},
	"dies of unknown keys": {check: "unknown keys", says: "cannot handle later", line: diesOn("later")},
	"accepts any option":   {check: "unknown option", says: `without an "error"`, request: func(r *protocol.Request) { r.Options = nil }},
	"hides a failed run":   {check: "failed run", says: `without an "error"`, reply: hidesErrors},
	"inclusive max": {check: "empty store", says: "max -1 (exclusive)", reply: func(_ protocol.Request, r *protocol.Reply) {
		for i := range r.Queues {
			r.Queues[i].Max--
		}
	}},
	"offsets from 1":       {check: "append under each promise", says: "offsets start at 0", event: func(e *protocol.Event) bool { e.Offset++; return true }},
	"pads empty bodies":    {check: "empty and large bodies", says: "the body is", request: eachRecord(func(r *protocol.Record) { r.Body.Length = max(r.Body.Length, 1) })},
	"counts characters":    {check: "non-ASCII tags and keys", says: "the key is", request: eachRecord(func(r *protocol.Record) { r.Key.Length /= 2 })},
	"ASCII paths only":     {check: "non-ASCII paths", says: "cannot handle", line: diesOn("données")},
	"splits batches":       {check: "batches", says: "was next", request: eachRecord(func(r *protocol.Record) { r.Count = 1 })},
	"does not cycle":       {check: "cycling", says: "was to make 7 appends", request: eachProducer(func(p *protocol.Producer) { p.Appends = min(p.Appends, int64(p.Records)) })},
	"ignores first":        {check: "producers on one queue", says: "the body is", request: eachProducer(func(p *protocol.Producer) { p.First = 0 })},
	"one producer's index": {check: "producers on one queue", says: "more acks than", event: func(e *protocol.Event) bool { e.Producer = 0; return true }},
	"stops at a refusal":   {check: "oversized append", says: "wrote 1 ack events", request: eachProducer(func(p *protocol.Producer) { p.Appends = 1 })},
	"no timings":           {check: "timings", says: "was not written", request: eachProducer(func(p *protocol.Producer) { p.Timings = "" })},
	"two clocks": {check: "timings", says: "not within", reply: func(_ protocol.Request, r *protocol.Reply) {
		r.StartNS, r.EndNS = r.StartNS+int64(never), r.EndNS+int64(never)
	}},
	"ignores duration": {check: "duration", says: "an append started more than", request: func(r *protocol.Request) {
		r.DurationNS = 0
		eachProducer(func(p *protocol.Producer) { p.Appends, p.IntervalNS = 5, 1e7 })(r)
	}},
	// A loaded machine can pace a driver by accident, so this one is early by its own clock.
	"ignores pacing": {check: "pacing", says: "was due at", request: eachProducer(func(p *protocol.Producer) { p.IntervalNS, p.DelayNS = 0, 0 }),
		reply: func(request protocol.Request, r *protocol.Reply) {
			if request.Op == protocol.OpRun {
				r.StartNS = 0
				zeroTimings(request.Producers)
			}
		}},
	"sleeps past the duration": {check: "pacing with a duration", says: "did not answer", hangs: true, request: func(r *protocol.Request) {
		if r.DurationNS > 0 {
			hang()
		}
	}},
	"ignores stamp":       {check: "stamps", says: "has the stamp", request: func(r *protocol.Request) { r.Stamp = false }},
	"whole-number pacing": {check: "stamps", says: "has the stamp", request: eachProducer(func(p *protocol.Producer) { p.IntervalNS = float64(int64(p.IntervalNS)) })},
	"ignores from": {check: "consumers", says: "where 7 was next", request: func(r *protocol.Request) {
		if len(r.Consumers) > 0 {
			r.Consumers[0].From[0] = 0
		}
	}},
	"another CRC":         {check: "consumers", says: "has crc", event: func(e *protocol.Event) bool { e.CRC = ^e.CRC; return true }},
	"consumer stops soon": {check: "consumers", says: "stopped before offset 25", event: func(e *protocol.Event) bool { return e.Kind == protocol.EventAck || e.Offset < 25 }},
	"reads no stamp":      {check: "consumers' timings", says: "with stamp true", request: func(r *protocol.Request) { r.Stamp = false }},
	"buffers events":      {check: "unbuffered events", says: "did not answer", hangs: true, event: func(*protocol.Event) bool { return false }},
	"ignores digest":      {check: "digests", says: "with digest, where", request: func(r *protocol.Request) { r.Digest = false }},
	"digests the stamp":   {check: "digests", says: "with digest and stamp", request: func(r *protocol.Request) { r.Stamp = false }},
	"replaces the pipe": {check: "scan to a pipe", says: "wrote 0 messages", request: func(r *protocol.Request) {
		if r.Op == protocol.OpScan {
			must(0, os.Remove(r.Out))
		}
	}},
	"keeps the pipe open": {check: "scan to a pipe", says: "still open", hangs: true, request: func(r *protocol.Request) {
		if r.Op == protocol.OpScan {
			must(syscall.Open(r.Out, syscall.O_WRONLY, 0))
		}
	}},
	"expires too much": {check: "expire", says: "queue 1 has min 40", request: func(r *protocol.Request) {
		for i := range r.Before {
			r.Before[i]++
		}
	}},
	"ignores maintenance": {check: "maintenance during a run", says: "4 tasks, and wrote 0", request: func(r *protocol.Request) { r.Maintenance = nil }},
	"no begin event": {check: "maintenance during a run", says: "where the begin of task 0 was next", event: func(e *protocol.Event) bool {
		return e.Kind != protocol.EventBegin
	}},
	"one task's index": {check: "maintenance during a run", says: "of task 1 was next", event: func(e *protocol.Event) bool { e.Task = 0; return true }},
	"maintains first": {check: "maintenance during a run", says: "was to wait for 10", request: func(r *protocol.Request) {
		if len(r.Maintenance) > 0 {
			r.Producers = nil
		}
	}},
	"a task expires too much": {check: "maintenance during a run", says: "queue 4 has min 1", request: func(r *protocol.Request) {
		if len(r.Maintenance) > 1 {
			r.Maintenance[1].Before[4]++
		}
	}},
	"an overtaken consumer fails": {check: "expiry overtakes a consumer", says: "expired", request: func(r *protocol.Request) {
		for i := range r.Maintenance {
			clear(r.Maintenance[i].Before)
		}
	}},
	"an overtaken consumer skips": {check: "expiry overtakes a consumer", says: "offset 95 of queue 0, where 0 was next", request: func(r *protocol.Request) {
		if len(r.Consumers) > 0 {
			r.Consumers[0].From[0] = 95
		}
	}},
	"ignores retention": {check: "retention", says: "dropped nothing", request: func(r *protocol.Request) { r.Retention = nil }},
	"retains too little": {check: "retention", says: "queue 1 has min 171", request: func(r *protocol.Request) {
		if r.Retention != nil {
			r.Retention.Keep[1]--
		}
	}},
	"no limit in flight":            {check: "appends in flight", says: "which is the limit", request: eachProducer(func(p *protocol.Producer) { p.InFlight *= 100 })},
	"claims truncate, and has none": {check: "truncate", says: "unknown op", request: replaceOp(protocol.OpTruncate, "cut")},
	"ignores truncate":              {check: "truncate", says: "queue 0 has max 40", request: replaceOp(protocol.OpTruncate, protocol.OpSync)},
	"inclusive end":                 {check: "truncate", says: "queue 0 has max 40", request: func(r *protocol.Request) { r.End++ }},
	"truncates one queue":           {check: "truncate", says: "queue 0 has max 3,", request: func(r *protocol.Request) { r.Queue = 0 }},
	"keeps part of a batch":         {check: "a refused batch", says: "holds 1 of a batch's 4", request: eachRecord(func(r *protocol.Record) { r.Count = 1 })},
	"stores outside dir":            {check: "reopening", says: "with the folder moved", request: func(r *protocol.Request) { r.Dir += ".data" }},
	"skips offsets at will":         {check: "reading past a gap", says: "no wider than", event: func(e *protocol.Event) bool { e.Offset *= 2; return true }},
	"consumer stops at a gap": {check: "reading past a gap", says: "did not see append 2", event: func(e *protocol.Event) bool {
		return e.Kind == protocol.EventAck || e.Offset < 2
	}},
	"scan stops at a gap": {check: "reading past a gap", says: "the scan lacks append 1", reply: func(request protocol.Request, _ *protocol.Reply) {
		if request.Op == protocol.OpScan {
			first := numbered(0, "a", 1).messages[0]
			must(0, os.WriteFile(request.Out, protocol.Scanned{Body: first.Body}.Append(nil), 0o644))
		}
	}},
	"keeps its first folder": {check: "many opens", says: "new folder 2", request: func(r *protocol.Request) {
		r.Dir = filepath.Join(filepath.Dir(r.Dir), "data")
	}},
	"never exits": {check: "end of input", says: "still running", hangs: true, atEnd: hang},
}

func zeroTimings(producers []protocol.Producer) {
	for _, p := range producers {
		must(0, os.WriteFile(p.Timings, make([]byte, p.Appends*protocol.TimingSize), 0o644))
	}
}
