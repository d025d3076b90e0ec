package raw

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"
)

// filesAhead is small, as the files are, so that next to nothing is prepared
// before a run's clock starts.
const filesAhead = 2

// segment is one file of the log.
type segment struct {
	file   *os.File
	mapped []byte // nil unless the log writes through mappings
	err    error  // from preparing it
}

func (s segment) release() (err error) {
	if s.mapped != nil {
		err = unix.Munmap(s.mapped)
	}
	if s.file != nil {
		err = errors.Join(err, s.file.Close())
	}
	return err
}

// pipeline prepares the next files, and releases the last, in the background.
type pipeline struct {
	dir     string
	prepare func(path string, reused bool) segment
	current segment
	started int
	coming  [filesAhead]chan segment

	old struct {
		sync.Mutex
		full  []fullFile // oldest first
		spare []string   // expired, and kept to be written again, which saves making new pages and blocks
	}
}

type fullFile struct {
	path     string
	messages int64 // no message from this count on has a part in it
}

func startPipeline(dir string, prepare func(path string, reused bool) segment) *pipeline {
	p := &pipeline{dir: dir, prepare: prepare}
	for i := range p.coming {
		p.coming[i] = make(chan segment, 1)
		p.replace(segment{})
	}
	return p
}

// replace releases a full file, and prepares the one that will take its slot in coming.
func (p *pipeline) replace(full segment) {
	path := filepath.Join(p.dir, fmt.Sprintf("%08d", p.started))
	ready := p.coming[p.started%filesAhead]
	p.started++
	go func() {
		err := full.release()
		reused, reuseErr := p.reuseAs(path)
		next := p.prepare(path, reused)
		next.err = errors.Join(err, reuseErr, next.err)
		ready <- next
	}()
}

func (p *pipeline) reuseAs(path string) (reused bool, err error) {
	p.old.Lock()
	defer p.old.Unlock()
	if len(p.old.spare) == 0 {
		return false, nil
	}
	spare := p.old.spare[0]
	p.old.spare = p.old.spare[1:]
	return true, os.Rename(spare, path)
}

// expire retires the files that hold no more than the oldest messages, as many as the
// offsets add up to. With no index, that is as near to each queue's offset as raw can come.
func (p *pipeline) expire(before []int64) (err error) {
	var messages int64
	for _, offset := range before {
		messages += offset
	}
	p.old.Lock()
	unused := p.old.spare
	p.old.spare = nil
	for len(p.old.full) > 0 && p.old.full[0].messages <= messages {
		p.old.spare = append(p.old.spare, p.old.full[0].path)
		p.old.full = p.old.full[1:]
	}
	p.old.Unlock()
	for _, path := range unused {
		err = errors.Join(err, os.Remove(path))
	}
	return err
}

// roll makes the next file the current one. The full one has no message past the given count.
func (p *pipeline) roll(messages int64) error {
	full := p.current
	if full.file != nil {
		p.old.Lock()
		p.old.full = append(p.old.full, fullFile{full.file.Name(), messages})
		p.old.Unlock()
	}
	p.current = <-p.coming[p.started%filesAhead]
	p.replace(full)
	return p.current.err
}

func (p *pipeline) close() error {
	err := p.current.release()
	for _, ready := range p.coming {
		err = errors.Join(err, (<-ready).release())
	}
	return err
}

func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
