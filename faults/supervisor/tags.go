//go:build linux && (amd64 || arm64)

package supervisor

import (
	"sync"

	"golang.org/x/sys/unix"

	"example.com/commitlab/internal/iohook/feed"
)

// An openFileID identifies what one open call made: the kernel's "open file
// description", which descriptors share after dup and fork, and which a mapping keeps.
//
// The kernel shows no name for it, and holding a copy would keep its locks alive. So
// the supervisor gives it a tag with F_SETSIG. That number lives in the open file,
// and has no effect on one that is not set up to send signals.
type openFileID struct {
	file feed.FileID
	tag  int

	// Where descriptors cannot be borrowed, these stand in for the tag.
	pid, fd int

	// address stands in for all of them, for a mapping whose mmap call was not seen.
	address uint64
}

func (id openFileID) guessed() bool { return id.pid != 0 }

// A tagger hands out the tags of each file in turn.
type tagger struct {
	mu   sync.Mutex
	last map[feed.FileID]int
}

const maxTag = 64 // the highest signal number

// openFileOf identifies the open file behind a descriptor. If that has no tag yet,
// it gets one only if mark is set.
func (s *Supervisor) openFileOf(t thread, fd int, file feed.FileID, mark bool) openFileID {
	id := openFileID{file: file}
	err := s.borrow(t, fd, file, func(fd int) (err error) {
		s.tags.mu.Lock()
		defer s.tags.mu.Unlock()
		id.tag, err = unix.FcntlInt(uintptr(fd), unix.F_GETSIG, 0)
		if err != nil || id.tag != 0 || !mark {
			return err
		}
		if s.tags.last == nil {
			s.tags.last = map[feed.FileID]int{}
		}
		id.tag = s.tags.last[file]%maxTag + 1
		s.tags.last[file] = id.tag
		_, err = unix.FcntlInt(uintptr(fd), unix.F_SETSIG, id.tag)
		return err
	})
	if err != nil {
		return openFileID{file: file, pid: s.program.processOf(t), fd: fd}
	}
	return id
}
