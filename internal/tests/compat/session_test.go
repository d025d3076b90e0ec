package compat

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"example.com/commitlab/internal/driver"
	"example.com/commitlab/internal/rocketmq/fixture"
	"example.com/commitlab/store"
	"example.com/commitlab/store/protocol"
	"example.com/commitlab/store/ref"
)

func TestMain(m *testing.M) {
	driver.ServeBuiltin(map[string]func() store.Driver{driver.Refstore: ref.Driver})
	// No test here cuts the power, and thousands of real syncs would take minutes.
	if info, err := os.Stat("/dev/shm"); err == nil && info.IsDir() && os.Getenv("TMPDIR") == "" {
		_ = os.Setenv("TMPDIR", "/dev/shm") // fails only for a malformed name
	}
	m.Run()
}

var (
	releases = []string{"rocketmq", "rocketmq-5.3.3"}
	topics   = []protocol.Topic{{Name: "orders", Queues: 3}, {Name: "events", Queues: 3, Batch: true}}
)

const queues = 6

type message struct{ Body, Tag, Key string }

type batch struct {
	queue    int
	messages []message
}

// traffic returns appends of every shape. Each topic's last queue is written
// only at the start, so that its messages end up many log files back.
func traffic(seed uint64, appends int) []batch {
	rng := rand.New(rand.NewPCG(seed, 0))
	pick := func(choices ...string) string { return choices[rng.IntN(len(choices))] }
	plan := make([]batch, appends)
	for i := range plan {
		plan[i].queue = []int{0, 1, 3, 4}[rng.IntN(4)]
		if i < queues {
			plan[i].queue = i
		}
		for range max(1, rng.IntN(8)-3) {
			body := make([]byte, max(0, rng.IntN(440)-40))
			for j := range body {
				body[j] = byte(rng.Uint32())
			}
			plan[i].messages = append(plan[i].messages, message{
				Body: string(body), Tag: pick("", "paid", "发货", "😀", "polygenelubricants"), Key: pick("", fmt.Sprint("key-", i)),
			})
		}
	}
	return plan
}

// session is a driver in a process of its own.
type session struct {
	*driver.Driver
	t *testing.T
}

func start(t *testing.T, name string) session {
	t.Helper()
	spec, err := driver.Builtin(name)
	fixture.Must(t, err)
	if name != driver.Refstore {
		spec = driver.Spec{Name: name, Argv: []string{fixture.Peer(t, name)}, Env: []string{"COMMITLAB_UNTIMED=1"}}
	}
	d, err := driver.Start(spec, driver.Options{})
	fixture.Must(t, err)
	t.Cleanup(d.Kill)
	return session{d, t}
}

func (s session) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatalf("%v\n%s", err, s.Output())
	}
}

func (s session) do(op protocol.Op) {
	s.t.Helper()
	s.must(s.Do(s.t.Context(), op))
}

func (s session) open(dir string, promise store.Promise, options map[string]string) {
	s.t.Helper()
	_, err := s.Open(s.t.Context(), protocol.Open{
		Dir: dir, Promise: string(promise), Topics: topics, Options: options, LogFileBytes: 4096, QueueFileEntries: 8,
	})
	s.must(err)
}

// write makes the appends in order and returns the offsets that they were
// given. If killAfter is positive, it kills the driver after that many.
func (s session) write(plan []batch, killAfter int) (offsets []int64) {
	s.t.Helper()
	run := s.prepare(plan)
	_, _, err := s.Run(s.t.Context(), run, func(ack protocol.Event) error {
		if ack.Error != "" {
			return errors.New(ack.Error)
		}
		if offsets = append(offsets, ack.Offset); len(offsets) == killAfter {
			return syscall.Kill(s.Pids()[0], syscall.SIGKILL)
		}
		return nil
	})
	if killAfter == 0 || !errors.Is(err, driver.ErrDied) {
		s.must(err)
	}
	if killAfter > 0 {
		s.Kill()
	}
	return offsets
}

func (s session) prepare(plan []batch) protocol.Run {
	s.t.Helper()
	var data []byte
	add := func(text string) protocol.Span {
		data = append(data, text...)
		return protocol.Span{Start: uint32(len(data) - len(text)), Length: uint32(len(text))}
	}
	var records []protocol.Record
	for _, b := range plan {
		for _, m := range b.messages {
			records = append(records, protocol.Record{
				Queue: uint32(b.queue), Count: uint32(len(b.messages)), Body: add(m.Body), Tag: add(m.Tag), Key: add(m.Key),
			})
		}
	}
	dir := s.t.TempDir()
	run := protocol.Run{
		Ops: filepath.Join(dir, "ops"), Data: filepath.Join(dir, "data"), Stream: true,
		Producers: []protocol.Producer{{Records: len(records), Appends: int64(len(plan))}},
	}
	s.must(errors.Join(os.WriteFile(run.Ops, protocol.EncodeRecords(records), 0o644), os.WriteFile(run.Data, data, 0o644)))
	return run
}

// queue is what a store serves from one queue.
type queue struct {
	Min      int64
	Messages []message
}

func (q queue) end() int64 { return q.Min + int64(len(q.Messages)) }

// scan fails the test unless each queue is readable from its min to its max.
func (s session) scan() []queue {
	s.t.Helper()
	out := filepath.Join(s.t.TempDir(), "scan")
	bounds, err := s.Scan(s.t.Context(), out, queues, false, false)
	s.must(err)
	served := make([]queue, queues)
	for i := range served {
		served[i].Min = bounds[i].Min
	}
	s.must(driver.ReadScanFile(out, func(m protocol.Scanned) {
		q := &served[m.Queue]
		if m.Offset != q.end() {
			s.t.Fatalf("queue %d served offset %d in place of %d", m.Queue, m.Offset, q.end())
		}
		q.Messages = append(q.Messages, message{string(m.Body), string(m.Tag), string(m.Key)})
	}))
	for i, b := range bounds {
		if b.Error != "" || b.Max != served[i].end() {
			s.t.Fatalf("queue %d is %+v, and served up to %d\n%s", i, b, served[i].end(), s.Output())
		}
	}
	return served
}

// extended returns the queues with the messages of the appends added.
func extended(before []queue, plan []batch) []queue {
	after := slices.Clone(before)
	for _, b := range plan {
		after[b.queue].Messages = slices.Concat(after[b.queue].Messages, b.messages)
	}
	return after
}
