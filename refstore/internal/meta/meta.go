// Package meta keeps refstore.meta, the one file that refstore adds to
// RocketMQ's format. It says what has been synced, which is how recovery tells
// a torn tail from damage.
//
//	page 0: slot | page 1: slot | later pages: queue tables
//
// A save writes and syncs one slot and then the other. A crash therefore spoils
// at most one, and after a save the loss of either costs nothing. A new table is
// synced, beside the current one, before a slot points at it.
package meta

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"example.com/commitlab/internal/iohook"
	"example.com/commitlab/refstore/internal/disk"
)

// Version is the newest format that this package understands.
const Version = 1

const (
	magic       = "refstore"
	slotSize    = 128 // the last four bytes are the CRC of the rest, in every version
	tablesStart = 2 * disk.PageSize
)

// ErrNoRoom reports that the disk is full, and the file has no blocks for a new table.
var ErrNoRoom = errors.New("no room for the queue table")

// The reasons why a file cannot be loaded.
var (
	ErrNewer   = errors.New("written by a newer version of refstore")
	ErrInvalid = errors.New("not valid metadata")
)

// Marks are what a store vouches for. Positions are in the log.
type Marks struct {
	LogFileSize, QueueFileSize, BatchQueueFileSize int64

	LogStart    int64 // what lies below has expired
	IndexSynced int64 // the table describes, and the queues durably hold, all records below
	LogSynced   int64 // the log is durable below
	SumsFrom    int64 // records from here on carry a whole-record checksum
	Clean       bool  // nothing has been written since these marks were saved
}

type slot struct {
	Magic    [len(magic)]byte
	Version  uint32
	Sequence uint64
	Marks
	TableOffset, TableLength int64
	TableCRC                 uint32
	Rebuilding               bool
}

func (s *slot) encode() []byte {
	raw := make([]byte, slotSize)
	if _, err := binary.Encode(raw, binary.BigEndian, s); err != nil {
		panic(err) // the slot has a fixed size, which fits
	}
	binary.BigEndian.PutUint32(raw[slotSize-4:], crc32.ChecksumIEEE(raw[:slotSize-4]))
	return raw
}

func decodeSlot(raw []byte) (s slot, err error) {
	if !bytes.HasPrefix(raw, []byte(magic)) || binary.BigEndian.Uint32(raw[slotSize-4:]) != crc32.ChecksumIEEE(raw[:slotSize-4]) {
		return s, ErrInvalid
	}
	if _, err := binary.Decode(raw, binary.BigEndian, &s); err != nil {
		return s, err
	}
	if s.Version > Version {
		return s, fmt.Errorf("%w: it has format %d, and this build reads up to %d", ErrNewer, s.Version, Version)
	}
	sized := s.LogFileSize > 0 && s.QueueFileSize > 0 && s.BatchQueueFileSize > 0
	ordered := 0 <= s.LogStart && s.LogStart <= s.IndexSynced && s.IndexSynced <= s.LogSynced
	if !sized || !ordered || s.TableOffset < tablesStart || s.TableLength < 0 {
		return s, ErrInvalid
	}
	return s, nil
}

// A File is an open refstore.meta. It is not safe for concurrent use.
type File struct {
	disk    *disk.Disk
	file    *disk.File
	size    int64
	current slot  // the newest slot that was synced
	next    int64 // the page to write next; the other holds current
	split   bool  // a save failed part-way, so the slots may differ
	padded  bool  // the file has been given blocks that may not be durable
}

// New takes over an open file, whose content counts for nothing until Load.
func New(d *disk.Disk, file *disk.File) (*File, error) {
	size, err := file.Size()
	if err != nil {
		file.Close()
		return nil, err
	}
	return &File{disk: d, file: file, size: size}, nil
}

// Close closes the file.
func (f *File) Close() { f.file.Close() }

// Marks returns what was last loaded or saved.
func (f *File) Marks() Marks { return f.current.Marks }

// Load reads the newest valid slot, and returns its table.
func (f *File) Load() ([]Queue, error) {
	var newest slot
	raw := make([]byte, slotSize)
	for page := range int64(2) {
		if err := f.file.ReadAt(raw, page*disk.PageSize); errors.Is(err, io.ErrUnexpectedEOF) {
			break
		} else if err != nil {
			return nil, err
		}
		s, err := decodeSlot(raw)
		if errors.Is(err, ErrNewer) {
			return nil, err
		}
		if err == nil && s.Sequence > newest.Sequence {
			newest = s
			f.next = 1 - page
		}
	}
	if newest.Sequence == 0 {
		return nil, fmt.Errorf("%w: neither slot is intact", ErrInvalid)
	}
	if newest.TableLength > f.size-newest.TableOffset {
		return nil, fmt.Errorf("%w: the queue table is cut off", ErrInvalid)
	}
	table := make([]byte, newest.TableLength)
	if err := f.file.ReadAt(table, newest.TableOffset); err != nil {
		return nil, err
	}
	if crc32.ChecksumIEEE(table) != newest.TableCRC {
		return nil, fmt.Errorf("%w: the queue table's checksum does not match", ErrInvalid)
	}
	f.current = newest
	return decodeTable(table)
}

// Secure makes the loaded slot durable, which must precede the first save: the
// process that wrote it may have died before its sync, or seen the sync fail.
func (f *File) Secure() error {
	if err := f.file.WriteAt(f.current.encode(), (1-f.next)*disk.PageSize); err != nil {
		return err
	}
	f.split = true
	return f.file.Sync()
}

// Save makes new marks durable, and keeps the table.
func (f *File) Save(marks Marks) error {
	if marks == f.current.Marks && !f.split {
		return nil
	}
	s := f.current
	s.Marks = marks
	return f.writeSlots(s)
}

// Rebuilding reports whether a rebuild was begun, and no table saved since.
func (f *File) Rebuilding() bool { return f.current.Rebuilding }

// BeginRebuild durably withdraws the table's word for the queue files, until the
// next SaveTable.
func (f *File) BeginRebuild() error {
	s := f.current
	s.Rebuilding = true
	return f.writeSlots(s)
}

// SaveTable makes new marks and a new table durable, both or neither. With rebuild
// set, the table does not vouch for the queue files, as after BeginRebuild.
func (f *File) SaveTable(marks Marks, queues []Queue, rebuild bool) error {
	// Afterwards no slot points at the space beside the current table.
	if err := f.Save(f.current.Marks); err != nil {
		return err
	}
	table := encodeTable(queues)
	s := slot{
		Magic: [len(magic)]byte([]byte(magic)), Version: Version, Marks: marks, Rebuilding: rebuild,
		TableOffset: tablesStart, TableLength: int64(len(table)), TableCRC: crc32.ChecksumIEEE(table),
	}
	if f.current.Sequence > 0 && tablesStart+s.TableLength > f.current.TableOffset {
		s.TableOffset = disk.RoundUp(f.current.TableOffset+f.current.TableLength, disk.PageSize)
	}
	if err := f.makeRoom(s); err != nil {
		return err
	}
	if err := f.file.WriteAt(table, s.TableOffset); err != nil {
		return err
	}
	f.disk.Reach(iohook.MetaTableWritten)
	if err := f.file.Sync(); err != nil {
		return err
	}
	f.padded = false
	return f.writeSlots(s)
}

func (f *File) writeSlots(s slot) error {
	f.split = true
	for range 2 {
		s.Sequence = f.current.Sequence + 1
		if err := f.writeSlot(s.encode(), f.next*disk.PageSize); err != nil {
			return err
		}
		f.disk.Reach(iohook.MetaBeforeSync)
		if err := f.file.Sync(); err != nil {
			return err
		}
		f.current = s
		f.next = 1 - f.next
		f.disk.Reach(iohook.MetaAfterSync)
	}
	f.split = false
	return nil
}

func (f *File) writeSlot(raw []byte, offset int64) error {
	if f.disk.Watched() {
		if err := f.file.WriteAt(raw[:slotSize/2], offset); err != nil {
			return err
		}
		f.disk.Reach(iohook.MetaMidSlot)
		raw = raw[slotSize/2:]
		offset += slotSize / 2
	}
	return f.file.WriteAt(raw, offset)
}
