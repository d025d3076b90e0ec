package raw

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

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
	prepare func(path string) segment
	current segment
	started int
	coming  [filesAhead]chan segment
}

func startPipeline(dir string, prepare func(path string) segment) *pipeline {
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
		next := p.prepare(path)
		next.err = errors.Join(err, next.err)
		ready <- next
	}()
}

// roll makes the next file the current one.
func (p *pipeline) roll() error {
	full := p.current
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
