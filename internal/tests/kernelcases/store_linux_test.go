package kernelcases

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"example.com/commitlab/store"
)

// A method is one way to keep records in a folder. It is all that the stores of this
// package differ in.
type method interface {
	// open recovers the folder. It returns the records that survived, and a function
	// that adds one more and claims to have made it durable.
	open(dir *folder) (records []byte, add func(record []byte) error, err error)
}

// queues is the store. It serves messages from memory, and reads its folder only when
// it opens. After one failure it acknowledges nothing more.
type queues struct {
	dir *folder
	add func(record []byte) error

	mu       sync.Mutex
	messages [][]store.Message
	failure  error
}

func driverOf(name string, m method) store.Driver {
	return store.Driver{Name: name, Promises: []store.Promise{store.Power}, Open: func(c store.Config) (store.Store, error) {
		dir := &folder{root: c.Dir}
		records, add, err := m.open(dir)
		if err != nil {
			return nil, errors.Join(err, dir.close())
		}
		s := &queues{dir: dir, add: add, messages: make([][]store.Message, c.Queues())}
		if err := s.index(records); err != nil {
			return nil, errors.Join(err, dir.close())
		}
		return s, nil
	}}
}

// A record holds one batch. Its header is a checksum of the rest, the record's length
// and the queue. Each message follows, behind its own length.
const (
	lengthAt    = 4
	queueAt     = 8
	headerBytes = 12
)

var byteOrder = binary.LittleEndian

func encode(queue int, messages []store.Message) []byte {
	record := make([]byte, headerBytes)
	for _, m := range messages {
		entry := m.Encode(nil)
		record = append(byteOrder.AppendUint32(record, uint32(len(entry))), entry...)
	}
	return sealed(record, uint32(queue))
}

// padding returns a record that holds no message.
func padding(length int) []byte { return sealed(make([]byte, length), noQueue) }

const noQueue = 1<<32 - 1

func sealed(record []byte, queue uint32) []byte {
	byteOrder.PutUint32(record[lengthAt:], uint32(len(record)))
	byteOrder.PutUint32(record[queueAt:], queue)
	byteOrder.PutUint32(record, crc32.ChecksumIEEE(record[lengthAt:]))
	return record
}

// wholeRecords returns data up to its first record that is torn or missing.
func wholeRecords(data []byte) []byte {
	rest := data
	for len(rest) >= headerBytes {
		length := int(byteOrder.Uint32(rest[lengthAt:]))
		if length < headerBytes || length > len(rest) || crc32.ChecksumIEEE(rest[lengthAt:length]) != byteOrder.Uint32(rest) {
			break
		}
		rest = rest[length:]
	}
	return slices.Clip(data[:len(data)-len(rest)])
}

// index makes the messages of whole records readable.
func (s *queues) index(records []byte) error {
	for len(records) > 0 {
		length, queue := byteOrder.Uint32(records[lengthAt:]), byteOrder.Uint32(records[queueAt:])
		entries := records[headerBytes:length]
		for queue != noQueue && len(entries) > 0 {
			end := 4 + byteOrder.Uint32(entries)
			message, err := store.DecodeMessage(entries[4:end])
			if err != nil {
				return err
			}
			s.messages[queue] = append(s.messages[queue], message)
			entries = entries[end:]
		}
		records = records[length:]
	}
	return nil
}

func (s *queues) Append(queue int, messages []store.Message) (int64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	record := encode(queue, messages)
	if s.failure == nil {
		s.failure = s.add(record)
	}
	if s.failure != nil {
		return 0, s.failure
	}
	first := int64(len(s.messages[queue]))
	return first, s.index(record)
}

func (s *queues) acknowledged(queue int) []store.Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.messages[queue]
}

func (s *queues) Read(queue int, from int64, visit func(int64, store.Message)) error {
	messages := s.acknowledged(queue)
	for offset := from; offset < int64(len(messages)); offset++ {
		visit(offset, messages[offset])
	}
	return nil
}

func (s *queues) Bounds(queue int) (low, end int64, err error) {
	return 0, int64(len(s.acknowledged(queue))), nil
}

// Sync and Close sync nothing, so that they cannot cover up for a broken method.
func (s *queues) Sync() error  { return s.failure }
func (s *queues) Close() error { return errors.Join(s.failure, s.dir.close()) }

// folder is an open store's folder. It remembers what the store must let go of,
// because one process opens thousands of stores.
type folder struct {
	root     string
	releases []func() error
}

func (f *folder) path(name string) string { return filepath.Join(f.root, name) }

func (f *folder) atClose(release func() error) { f.releases = append(f.releases, release) }

func (f *folder) close() error {
	var err error
	for _, release := range slices.Backward(f.releases) {
		err = errors.Join(err, release())
	}
	return err
}

// own closes a descriptor together with the store. It takes the results of the call that made it.
func (f *folder) own(fd int, err error) (int, error) {
	if err == nil {
		f.atClose(func() error { return unix.Close(fd) })
	}
	return fd, err
}

// openFile makes files that only their owner can read.
func openFile(path string, flags int) (int, error) {
	return unix.Open(path, flags|unix.O_CLOEXEC, 0o600)
}

// withFile opens a file for as long as the calls take, and stops at the first that fails.
func withFile(path string, flags int, calls ...func(fd int) error) error {
	fd, err := openFile(path, flags)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	for _, call := range calls {
		if err := call(fd); err != nil {
			return err
		}
	}
	return nil
}

func syncPath(path string) error { return withFile(path, unix.O_RDONLY, unix.Fsync) }

const createOrEmpty = unix.O_WRONLY | unix.O_CREAT | unix.O_TRUNC

// writing returns a call that writes data at the start of a file.
func writing(data []byte) func(fd int) error {
	return func(fd int) error { return writeAt(fd, data, 0) }
}

func writeAt(fd int, data []byte, offset int64) error {
	n, err := unix.Pwrite(fd, data, offset)
	return whole(n, len(data), err)
}

// whole takes a short count for a failure.
func whole(written, wanted int, err error) error {
	if err == nil && written != wanted {
		return errors.New("a short write")
	}
	return err
}

// unless drops an error that is expected.
func unless(expected, err error) error {
	if errors.Is(err, expected) {
		return nil
	}
	return err
}

func removeIfThere(path string) error { return unless(fs.ErrNotExist, unix.Unlink(path)) }

func readIfThere(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	return data, unless(fs.ErrNotExist, err)
}
