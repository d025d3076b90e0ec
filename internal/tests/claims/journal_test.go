package claims_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"example.com/commitlab/store"
)

// bug names the one thing that a twin of the sound store gets wrong.
type bug string

const (
	noBug        bug = "sound"
	unsyncedCut  bug = "unsynced-cut"
	generousSync bug = "generous-sync"
	dividedBatch bug = "divided-batch"
)

// A journal is one queue: a file of records, each of which changes the queue in one way.
//
//	length of the rest (4) | CRC-32 of the rest (4) | kind (1) | content
const (
	headerBytes = 8

	kindBatch  = 'b' // entries, each after its length (4)
	kindCut    = 'c' // the new end (8)
	kindExpiry = 'e' // the new lowest offset (8)
)

type journal struct {
	bug  bug
	file *os.File

	// syncing keeps a second fsync from passing before the error of the first is recorded.
	syncing sync.Mutex

	mu              sync.Mutex
	entries         [][]byte // from offset 0, the expired ones too
	low             int64
	written, synced int // bytes
	failed          error
}

func openJournal(path string, b bug) (*journal, error) {
	content, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	j := &journal{bug: b}
	for rest := content; len(rest) > headerBytes; rest = content[j.written:] {
		end := headerBytes + int(binary.LittleEndian.Uint32(rest))
		if end == headerBytes || end > len(rest) || crc32.ChecksumIEEE(rest[headerBytes:end]) != binary.LittleEndian.Uint32(rest[4:]) {
			break
		}
		j.apply(rest[headerBytes:end])
		j.written += end
	}
	// A fresh copy has no stale tail, and no pages that a failed sync left clean.
	j.file, err = os.Create(path + ".new")
	if err != nil {
		return nil, err
	}
	_, err = j.file.Write(content[:j.written])
	if err == nil {
		err = j.file.Sync()
	}
	if err == nil {
		err = os.Rename(path+".new", path)
	}
	if err != nil {
		return nil, errors.Join(err, j.file.Close())
	}
	j.synced = j.written
	return j, nil
}

func (j *journal) apply(record []byte) {
	content := record[1:]
	switch record[0] {
	case kindCut:
		j.entries = j.entries[:binary.LittleEndian.Uint64(content)]
	case kindExpiry:
		j.low = max(j.low, int64(binary.LittleEndian.Uint64(content)))
	case kindBatch:
		for len(content) > 0 {
			end := 4 + binary.LittleEndian.Uint32(content)
			j.entries = append(j.entries, bytes.Clone(content[4:end]))
			content = content[end:]
		}
	}
}

// add writes records, and returns where the queue ended before them.
func (j *journal) add(records ...[]byte) (end int64, err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	end = int64(len(j.entries))
	for _, record := range records {
		framed := binary.LittleEndian.AppendUint32(nil, uint32(len(record)))
		framed = binary.LittleEndian.AppendUint32(framed, crc32.ChecksumIEEE(record))
		framed = append(framed, record...)
		if j.failed == nil {
			_, j.failed = j.file.Write(framed)
		}
		if j.failed != nil {
			return 0, j.failed
		}
		j.written += len(framed)
		j.apply(record)
	}
	return end, nil
}

// sync lets appends go on while it waits for the disk.
func (j *journal) sync() error {
	j.syncing.Lock()
	defer j.syncing.Unlock()
	j.mu.Lock()
	covered, failed := j.written, j.failed
	j.mu.Unlock()
	if failed != nil || covered == j.synced {
		return failed
	}
	err := j.file.Sync()
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.bug == generousSync {
		covered = j.written
	}
	j.synced, j.failed = covered, errors.Join(j.failed, err)
	return j.failed
}

// journals is a store with a journal for each queue.
type journals struct {
	queues      []*journal
	syncAppends bool
}

func driverWith(b bug) store.Driver {
	return store.Driver{
		Name: string(b), Promises: []store.Promise{store.Power, store.Kill},
		Describe: func(store.Config) (store.Offer, error) {
			return store.Offer{Claims: []store.Claim{store.Overlap, store.Truncate, store.AtomicBatches, store.DurableRecovery}}, nil
		},
		Open: func(config store.Config) (store.Store, error) { return open(config, b) },
	}
}

func open(config store.Config, b bug) (store.Store, error) {
	s := &journals{syncAppends: config.Promise == store.Power}
	for queue := range config.Queues() {
		j, err := openJournal(filepath.Join(config.Dir, strconv.Itoa(queue)), b)
		if err != nil {
			return nil, errors.Join(err, s.Close())
		}
		s.queues = append(s.queues, j)
	}
	dir, err := os.Open(config.Dir)
	if err == nil {
		err = errors.Join(dir.Sync(), dir.Close())
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *journals) Append(queue int, messages []store.Message) (int64, error) {
	j := s.queues[queue]
	var records [][]byte
	for i, m := range messages {
		if i == 0 || j.bug == dividedBatch {
			records = append(records, []byte{kindBatch})
		}
		entry, last := m.Encode(nil), len(records)-1
		records[last] = append(binary.LittleEndian.AppendUint32(records[last], uint32(len(entry))), entry...)
	}
	first, err := j.add(records...)
	if err == nil && s.syncAppends {
		err = j.sync()
	}
	return first, err
}

func (s *journals) Read(queue int, from int64, visit func(int64, store.Message)) error {
	j := s.queues[queue]
	j.mu.Lock()
	defer j.mu.Unlock()
	if from < j.low {
		return fmt.Errorf("offset %d has expired", from)
	}
	for offset := from; offset < int64(len(j.entries)); offset++ {
		m, err := store.DecodeMessage(j.entries[offset])
		if err != nil {
			return err
		}
		visit(offset, m)
	}
	return nil
}

func (s *journals) Bounds(queue int) (low, end int64, err error) {
	j := s.queues[queue]
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.low, int64(len(j.entries)), nil
}

func offsetRecord(kind byte, offset int64) []byte {
	return binary.LittleEndian.AppendUint64([]byte{kind}, uint64(offset))
}

func (s *journals) Truncate(queue int, end int64) error {
	j := s.queues[queue]
	if _, err := j.add(offsetRecord(kindCut, end)); err != nil || j.bug == unsyncedCut {
		return err
	}
	return j.sync()
}

func (s *journals) Expire(before []int64) error {
	for queue, j := range s.queues {
		if _, err := j.add(offsetRecord(kindExpiry, before[queue])); err != nil {
			return err
		}
	}
	return nil
}

func (s *journals) Sync() (err error) {
	for _, j := range s.queues {
		err = errors.Join(err, j.sync())
	}
	return err
}

func (s *journals) Close() (err error) {
	for _, j := range s.queues {
		err = errors.Join(err, j.file.Close())
	}
	return err
}
