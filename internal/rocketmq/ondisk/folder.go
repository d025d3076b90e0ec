package ondisk

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// All queues share windowBudget bytes of read buffers.
const (
	windowBudget     = 32 << 20
	minWindowEntries = 16
	maxWindowEntries = 1024
)

var defaultDelayLevels = []time.Duration{
	time.Second, 5 * time.Second, 10 * time.Second, 30 * time.Second,
	time.Minute, 2 * time.Minute, 3 * time.Minute, 4 * time.Minute, 5 * time.Minute, 6 * time.Minute, 7 * time.Minute,
	8 * time.Minute, 9 * time.Minute, 10 * time.Minute, 20 * time.Minute, 30 * time.Minute, time.Hour, 2 * time.Hour,
}

// Options are the broker's settings that its folder does not record. What is
// left zero is inferred from the files, or else is RocketMQ's default. So is a
// file size that the files rule out: see [FileSize.Refuted].
type Options struct {
	LogDirs                                   []string        // storePathCommitLog
	DelayLevels                               []time.Duration // messageDelayLevel
	LogFileSize, QueueFileSize, BatchFileSize int64

	// Declared returns a topic's kind of queue, or 0 to let its folders decide.
	Declared func(topic string) Kind
}

// Folder is a store's folder as it was listed by [Open]. It holds nothing
// open, and is for one goroutine at a time.
type Folder struct {
	Dir     string
	Log     Stream
	LogSize FileSize
	Queues  []*Queue // those with a folder, then those added by [Folder.Queue]
	Ignored []string // what lies in the queue trees and belongs to no queue

	options   Options
	topics    map[string]*topic
	batchLead map[string]int // by how much a topic's folders favour the batch tree
	fileSizes [Batch + 1]FileSize
	scratch   []byte
	lookup    chunk
	err       error
}

type topic struct {
	name   string
	kind   Kind
	queues map[int]*Queue
}

// Open lists the store in dir.
func Open(dir string, options Options) (*Folder, error) {
	if _, err := os.Stat(dir); err != nil {
		return nil, err
	}
	if len(options.LogDirs) == 0 {
		options.LogDirs = []string{filepath.Join(dir, "commitlog")}
	}
	f := &Folder{Dir: dir, Log: Stream{Dir: options.LogDirs[0]}, options: options, topics: map[string]*topic{}, batchLead: map[string]int{}}
	for _, logDir := range options.LogDirs {
		if err := f.Log.list(logDir); err != nil {
			return nil, err
		}
	}
	f.LogSize = chooseFileSize([]*Stream{&f.Log}, 1, options.LogFileSize, DefaultLogFileSize)
	f.Log.setFileSize(f.LogSize.Bytes)
	if err := f.listTree(Simple, options.QueueFileSize); err != nil {
		return nil, err
	}
	if err := f.listTree(Batch, options.BatchFileSize); err != nil {
		return nil, err
	}
	f.chooseQueues()
	return f, nil
}

// Err returns the first error met in reading a queue or by [Folder.RecordAt].
// Such reads give zeros, so check it before acting on what they returned.
func (f *Folder) Err() error { return f.err }

// QueueSize returns the file size of one kind of queue.
func (f *Folder) QueueSize(kind Kind) FileSize { return f.fileSizes[kind] }

func (f *Folder) fail(err error) {
	if f.err == nil {
		f.err = err
	}
}

func (f *Folder) listTree(kind Kind, fileSize int64) error {
	tree := filepath.Join(f.Dir, kind.Tree())
	topics, err := f.subfolders(tree)
	if err != nil {
		return err
	}
	var streams []*Stream
	vote := 1
	if kind == Simple {
		vote = -1
	}
	for _, name := range topics {
		f.batchLead[name] += vote
		ids, err := f.subfolders(filepath.Join(tree, name))
		if err != nil {
			return err
		}
		for _, text := range ids {
			id, err := strconv.ParseInt(text, 10, 32)
			if err != nil || strconv.FormatInt(id, 10) != text {
				f.Ignored = append(f.Ignored, filepath.Join(tree, name, text))
				continue
			}
			q := f.addQueue(name, int(id), kind)
			if err := q.list(q.Dir); err != nil {
				return err
			}
			streams = append(streams, &q.Stream)
			f.batchLead[name] += vote * (1 + 4*len(q.Files))
		}
	}
	f.fileSizes[kind] = chooseFileSize(streams, kind.EntrySize(), fileSize, kind.DefaultFileSize())
	for _, stream := range streams {
		stream.setFileSize(f.fileSizes[kind].Bytes)
	}
	return nil
}

func (f *Folder) subfolders(dir string) (names []string, err error) {
	entries, err := readDir(dir)
	for _, entry := range entries {
		if entry.Name() == "lost+found" { // the file system's own, where a disk is mounted here
			continue
		}
		isDir := entry.IsDir()
		if entry.Type()&fs.ModeSymlink != 0 {
			info, err := os.Stat(filepath.Join(dir, entry.Name()))
			isDir = err == nil && info.IsDir()
		}
		if isDir {
			names = append(names, entry.Name())
		} else {
			f.Ignored = append(f.Ignored, filepath.Join(dir, entry.Name()))
		}
	}
	return names, err
}

func (f *Folder) addQueue(name string, id int, kind Kind) *Queue {
	q := &Queue{Topic: name, ID: id, Kind: kind, Index: len(f.Queues), folder: f, cursor: -1}
	q.Dir = filepath.Join(f.Dir, kind.Tree(), name, strconv.Itoa(id))
	q.FileSize = f.fileSizes[kind].Bytes
	f.Queues = append(f.Queues, q)
	return q
}

// chooseQueues decides which folder stands for a queue that has one in both trees:
// the one with files, and if both have some, the one in its topic's tree.
func (f *Folder) chooseQueues() {
	for _, q := range f.Queues {
		t := f.topic(q.Topic, false)
		rival := t.queues[q.ID]
		inRightTree := q.Kind == t.kind
		rivalIsEmpty := rival == nil || len(rival.Files) == 0
		if len(q.Files) > 0 && (rivalIsEmpty || inRightTree) || rival == nil && inRightTree {
			t.queues[q.ID] = q
		}
	}
}

func (f *Folder) topic(name string, hasInnerBatch bool) *topic {
	t := f.topics[name]
	if t == nil {
		t = &topic{name: name, kind: Simple, queues: map[int]*Queue{}}
		if lead := f.batchLead[name]; lead > 0 || lead == 0 && hasInnerBatch {
			t.kind = Batch
		}
		if f.options.Declared != nil {
			t.kind = cmp.Or(f.options.Declared(name), t.kind)
		}
		f.topics[name] = t
	}
	return t
}

// KindOf returns the kind that a topic's queues should be of.
func (f *Folder) KindOf(topic string) Kind { return f.topic(topic, false).kind }

// Queue returns a queue by name, adding one without files if it has no folder.
func (f *Folder) Queue(topic string, id int) *Queue { return f.queueOf(f.topic(topic, false), id) }

func (f *Folder) queueOf(t *topic, id int) *Queue {
	q := t.queues[id]
	if q == nil {
		q = f.addQueue(t.name, id, t.kind)
		t.queues[id] = q
	}
	return q
}

// Dispatch calls put with each queue entry that a record calls for: none for an
// unfinished or rolled-back transaction, and several for light message queues.
func (f *Folder) Dispatch(r *Record, put func(*Queue, Entry)) {
	if !r.indexed || r.Flaw == BadAddress {
		return
	}
	t := f.topics[string(r.Topic())]
	if t == nil {
		t = f.topic(string(r.Topic()), r.Batch)
	}
	entry := Entry{Position: r.Position, Size: int32(r.Size), TagsCode: int64(r.tagsCode), StoreTime: r.StoreTime, Offset: r.Offset, Count: r.Count}
	if levels := f.options.DelayLevels; r.delayLevel > 0 {
		if len(levels) == 0 {
			levels = defaultDelayLevels
		}
		entry.TagsCode = r.StoreTime + levels[min(int(r.delayLevel), len(levels))-1].Milliseconds()
	}
	q := f.queueOf(t, int(r.Queue))
	put(q, entry)
	if r.multiDispatch && q.Kind == Simple &&
		!strings.HasPrefix(t.name, "%RETRY%") && !strings.HasPrefix(t.name, "rmq_sys_") && t.name != ScheduleTopic {
		f.dispatchLight(r, entry, put)
	}
}

// IsLightQueue reports whether a topic's name is that of a light message queue (LMQ),
// which indexes records of other topics and is in no topic list.
func IsLightQueue(topic string) bool { return strings.HasPrefix(topic, "%LMQ%") }

func (f *Folder) dispatchLight(r *Record, entry Entry, put func(*Queue, Entry)) {
	var names, offsets []string
	for name, value := range r.Properties() {
		switch string(name) { // Java's split drops empty pieces at the end
		case "INNER_MULTI_DISPATCH":
			names = strings.Split(strings.TrimRight(string(value), ","), ",")
		case "INNER_MULTI_QUEUE_OFFSET":
			offsets = strings.Split(strings.TrimRight(string(value), ","), ",")
		}
	}
	if len(names) != len(offsets) {
		return
	}
	for i, name := range names {
		offset, err := strconv.ParseUint(offsets[i], 10, 56)
		if err != nil || !isFolderName([]byte(name)) {
			continue
		}
		id := int(r.Queue)
		if IsLightQueue(name) {
			id = 0
		}
		entry.Offset = int64(offset)
		put(f.Queue(name, id), entry)
	}
}
