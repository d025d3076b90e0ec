package refstore

import (
	"fmt"
	"hash/maphash"
	"maps"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"unicode"
	"unicode/utf8"

	"example.com/commitlab/refstore/internal/disk"
	"example.com/commitlab/refstore/internal/stream"
)

const maxTopicName = 255

// A table leads from a topic and a queue id to the queue.
type table struct {
	disk      *disk.Disk
	cache     *stream.Cache
	root      string
	fileSizes [len(queueKinds)]int64 // by queue type; set by recovery

	// shortcuts finds most queues with no lock. A slot keeps the first queue that hashes to it.
	shortcuts [1 << 14]atomic.Pointer[queue]
	seed      maphash.Seed

	mu     sync.RWMutex
	types  map[string]QueueType // as declared, or found in the folder
	topics map[string]*topic
	all    []*queue // in order of creation, so that work on them is repeatable

	expected map[queueName]*expectation
}

type topic struct {
	name      string
	queueType QueueType
	queues    map[int32]*queue
}

func newTable(d *disk.Disk, root string, options Options) *table {
	t := &table{
		disk: d, cache: stream.NewCache(d, options.MappedQueueFiles, disk.Pages), root: root, seed: maphash.MakeSeed(),
		types: map[string]QueueType{}, topics: map[string]*topic{}, expected: map[queueName]*expectation{},
	}
	maps.Copy(t.types, options.Topics)
	return t
}

func checkQueueName(topic string, id int32) error {
	if id < 0 {
		return fmt.Errorf("%w: queue id %d is negative", ErrInvalid, id)
	}
	return checkTopicName(topic)
}

func checkTopicName(name string) error {
	var fault string
	switch {
	case name == "" || name == "." || name == "..":
		fault = "names no folder"
	case len(name) > maxTopicName:
		fault = fmt.Sprintf("is longer than %d bytes", maxTopicName)
	case strings.ContainsAny(name, `/\`):
		fault = "contains a slash"
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		fault = "is not printable UTF-8"
	default:
		return nil
	}
	return fmt.Errorf("%w: %.60q %s", ErrTopicName, name, fault)
}

// typeShouldBe records a topic's type during recovery, or refuses the evidence
// if the topic is known to have the other.
func (t *table) typeShouldBe(name string, found QueueType, evidence string) error {
	if known, ok := t.types[name]; ok && known != found {
		return fmt.Errorf("%w: topic %q is %v, but %s makes it %v", ErrQueueType, name, known, evidence, found)
	}
	t.types[name] = found
	return nil
}

// typeOf returns the type that a topic has, or would get.
func (t *table) typeOf(name string) QueueType {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.types[name]
}

func (t *table) shortcut(name string, id int32) *atomic.Pointer[queue] {
	return &t.shortcuts[(maphash.String(t.seed, name)+uint64(id))%uint64(len(t.shortcuts))]
}

// find returns a queue, or nil.
func (t *table) find(name string, id int32) (q *queue) {
	if q := t.shortcut(name, id).Load(); q != nil && q.id == id && q.topic.name == name {
		return q
	}
	t.mu.RLock()
	if tp := t.topics[name]; tp != nil {
		q = tp.queues[id]
	}
	t.mu.RUnlock()
	return q
}

// obtain returns a queue, new if need be. A queue gets files only with its first entry.
func (t *table) obtain(name string, id int32) (*queue, error) {
	if q := t.find(name, id); q != nil {
		return q, nil
	}
	if err := checkQueueName(name, id); err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	tp := t.topics[name]
	if tp == nil {
		tp = &topic{name: strings.Clone(name), queueType: t.types[name], queues: map[int32]*queue{}}
		t.topics[tp.name] = tp
	}
	if tp.queues[id] == nil {
		kind := queueKinds[tp.queueType]
		dir := filepath.Join(t.root, kind.tree, name, strconv.Itoa(int(id)))
		tp.queues[id] = &queue{
			topic: tp, id: id, disk: t.disk, layout: kind.layout, width: kind.layout.Width(),
			files: t.cache.Stream(dir, t.fileSizes[tp.queueType]),
		}
		t.all = append(t.all, tp.queues[id])
		t.shortcut(name, id).CompareAndSwap(nil, tp.queues[id])
		if e := t.expected[queueName{name, id}]; e != nil {
			close(e.made)
		}
	}
	return tp.queues[id], nil
}

// list returns every queue. The slice must not be changed.
func (t *table) list() []*queue {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.all
}
