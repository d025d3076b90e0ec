package compat

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"example.com/commitlab/internal/driver"
	"example.com/commitlab/internal/rocketmq/fixture"
	"example.com/commitlab/property/replay"
	"example.com/commitlab/store"
	"example.com/commitlab/store/protocol"
)

// An ending is how a store leaves its folder to the other.
type ending string

const (
	closed        ending = "closed"
	expired       ending = "expired and closed"
	killedIdle    ending = "killed when idle"
	killedWriting ending = "killed while writing"
)

// A turn fills about forty log files.
const appendsPerTurn = 300

func TestHandOver(t *testing.T) {
	for _, release := range releases {
		for _, promise := range []store.Promise{store.Kill, store.Power} {
			for i, end := range []ending{closed, expired, killedIdle, killedWriting} {
				t.Run(fmt.Sprintf("%s/%s/%s", release, promise, end), func(t *testing.T) {
					fixture.Peer(t, release)
					t.Parallel()
					h := handOver{t: t, dir: t.TempDir(), promise: promise, least: make([]queue, queues), most: make([]queue, queues)}
					owners := []string{driver.Refstore, release, driver.Refstore, release}
					if promise == store.Power {
						slices.Reverse(owners) // so that RocketMQ also begins a folder
					}
					for turn, owner := range owners {
						s := h.takeOver(owner)
						if turn < len(owners)-1 {
							h.use(s, traffic(uint64(10*i+turn), appendsPerTurn), end)
						}
					}
				})
			}
		}
	}
}

// handOver follows one folder from owner to owner.
type handOver struct {
	t       *testing.T
	dir     string
	promise store.Promise

	least, most []queue // what was acknowledged, and what was sent
	killed      string  // the last owner, if it was killed
	owner       string
}

// takeOver opens the folder, and checks what its new owner serves.
func (h *handOver) takeOver(owner string) session {
	h.t.Logf("%s takes over", owner)
	own := h.ownRecovery()
	s := start(h.t, owner)
	s.open(h.dir, h.promise, wholeRecovery(owner))
	served := s.scan()
	for i, q := range served {
		least, most := h.least[i], h.most[i]
		if q.Min != least.Min || q.end() < least.end() || q.end() > most.end() {
			h.t.Fatalf("queue %d is [%d, %d), and should run from %d to between %d and %d\n%s",
				i, q.Min, q.end(), least.Min, least.end(), most.end(), s.Output())
		}
		if !slices.Equal(q.Messages, most.Messages[:len(q.Messages)]) {
			h.t.Fatalf("queue %d (-sent +served):\n%s", i, cmp.Diff(most.Messages[:len(q.Messages)], q.Messages))
		}
	}
	if diff := cmp.Diff(own, served); own != nil && diff != "" {
		h.t.Fatalf("the two recover differently (-%s +%s):\n%s", h.killed, owner, diff)
	}
	h.checkIndex(served)
	h.least, h.most, h.owner, h.killed = served, served, owner, ""
	return s
}

// wholeRecovery lifts 5.5.1's limit of ten log files on a recovery. With files this small, a
// dispatcher on a busy machine can be further behind than that when it is killed.
func wholeRecovery(owner string) map[string]string {
	if owner != "rocketmq" {
		return nil
	}
	return map[string]string{"commitLogRecoverMaxNum": "1000"}
}

// ownRecovery returns what a killed owner would itself serve from the folder.
func (h *handOver) ownRecovery() []queue {
	if h.killed == "" {
		return nil
	}
	twin := h.t.TempDir()
	fixture.Must(h.t, os.CopyFS(twin, os.DirFS(h.dir)))
	s := start(h.t, h.killed)
	defer s.Kill()
	s.open(twin, h.promise, wholeRecovery(h.killed))
	return s.scan()
}

func (h *handOver) checkIndex(served []queue) {
	var ranges []replay.Served
	for _, topic := range topics {
		for id := range topic.Queues {
			q := served[len(ranges)]
			ranges = append(ranges, replay.Served{Topic: topic.Name, Queue: id, Min: q.Min, Max: q.end()})
		}
	}
	mismatches, err := replay.Compare(h.dir, ranges)
	if err != nil || len(mismatches) > 0 {
		h.t.Fatalf("the queue files and the log differ: %v %+v", err, mismatches)
	}
}

// use appends to the folder and leaves it.
func (h *handOver) use(s session, plan []batch, end ending) {
	killAfter := 0
	if end == killedWriting {
		killAfter = len(plan) / 2
	}
	h.most = extended(h.most, plan)
	for i, offset := range s.write(plan, killAfter) {
		if want := h.least[plan[i].queue].end(); offset != want {
			h.t.Fatalf("append %d to queue %d got offset %d, want %d", i, plan[i].queue, offset, want)
		}
		h.least = extended(h.least, plan[i:i+1])
	}
	if end == expired {
		h.expire(s)
	}
	if end == closed || end == expired {
		s.do(protocol.OpClose)
	} else {
		h.killed = h.owner
	}
	s.Kill()
}

// expire keeps the last twenty messages of the busy queues, and none of the quiet.
func (h *handOver) expire(s session) {
	before := make([]int64, queues)
	for i, q := range h.least {
		if before[i] = q.end(); len(q.Messages) > 20 {
			before[i] -= 20
		}
	}
	s.must(s.Expire(h.t.Context(), before))
	left := s.scan()
	for i, q := range left {
		was := h.least[i]
		if q.Min <= was.Min || q.Min > before[i] || !slices.Equal(q.Messages, was.Messages[q.Min-was.Min:]) {
			h.t.Fatalf("expiring queue %d below %d turned [%d, %d) into [%d, %d)", i, before[i], was.Min, was.end(), q.Min, q.end())
		}
	}
	h.least, h.most = left, left
}
