package refstore

import (
	"sync"

	"example.com/commitlab/refstore/internal/disk"
	"example.com/commitlab/refstore/internal/stream"
)

// A stage gathers records under SyncFlush, where nobody may read them before
// their sync. One pwrite then serves a whole group. Through the mapping each page
// would take a fault, since every sync makes its pages read-only again.
type stage struct {
	sync.Mutex
	files *stream.Stream
	disk  *disk.Disk

	file  *disk.File // nil before the first record
	base  int64      // where that file starts
	from  int64      // where bytes belong
	bytes []byte
}

// maxStaged bounds the memory that waiting writers can leave here.
const maxStaged = 1 << 20

func (s *stage) add(p []byte, pos int64) error {
	s.Lock()
	defer s.Unlock()
	continues := s.file != nil && pos == s.from+int64(len(s.bytes)) && pos < s.base+s.files.FileSize
	if !continues || len(s.bytes) >= maxStaged {
		if err := s.moveTo(pos); err != nil {
			return err
		}
	}
	s.bytes = append(s.bytes, p...)
	return nil
}

func (s *stage) moveTo(pos int64) error {
	if err := s.write(); err != nil {
		return err
	}
	if base := s.files.Base(pos); s.file == nil || base != s.base {
		file, err := s.files.Open(pos)
		if err != nil {
			return err
		}
		s.closeFile()
		s.file, s.base = file, base
	}
	s.from = pos
	return nil
}

// writeOut puts all that has been added into its file.
func (s *stage) writeOut() error {
	s.Lock()
	defer s.Unlock()
	return s.write()
}

func (s *stage) write() error {
	if len(s.bytes) == 0 {
		return nil
	}
	if err := s.file.WriteAt(s.bytes, s.from-s.base); err != nil {
		return s.disk.Fail(err) // the records have their offsets, so their appends cannot be refused any more
	}
	s.from += int64(len(s.bytes))
	s.bytes = s.bytes[:0]
	return nil
}

func (s *stage) close() {
	s.Lock()
	defer s.Unlock()
	s.closeFile()
	s.bytes = nil
}

func (s *stage) closeFile() {
	if s.file != nil {
		s.file.Close()
		s.file = nil
	}
}
