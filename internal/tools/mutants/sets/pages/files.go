package main

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

const pageBytes = 4096

var le = binary.LittleEndian

func roundUp(n, unit int64) int64 { return (n + unit - 1) / unit * unit }

// fileSet keeps the folder's files open, and knows which need a sync.
type fileSet struct {
	dir     string
	handles map[string]*os.File
	dirty   map[string]*os.File
}

func (s *fileSet) get(name string, flags int) (*os.File, error) {
	if file := s.handles[name]; file != nil {
		return file, nil
	}
	file, err := os.OpenFile(filepath.Join(s.dir, name), os.O_RDWR|flags, 0o644)
	if err == nil {
		s.handles[name] = file
	}
	return file, err
}

func (s *fileSet) write(name string, data []byte, at int64) error {
	file, err := s.get(name, os.O_CREATE)
	if err != nil {
		return err
	}
	s.dirty[name] = file
	_, err = file.WriteAt(data, at)
	return err
}

func (s *fileSet) read(name string, at, length int64) ([]byte, error) {
	file, err := s.get(name, 0)
	if err != nil {
		return nil, err
	}
	data := make([]byte, length)
	_, err = file.ReadAt(data, at)
	return data, err
}

// forget closes a file whose contents no longer matter.
func (s *fileSet) forget(name string) {
	if file := s.handles[name]; file != nil {
		_ = file.Close()
	}
	delete(s.handles, name)
	delete(s.dirty, name)
}

func (s *fileSet) removeIf(unwanted func(name string) bool) error {
	entries, err := os.ReadDir(s.dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if name := entry.Name(); unwanted(name) {
			s.forget(name)
			if err := os.Remove(filepath.Join(s.dir, name)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *fileSet) close() (err error) {
	for _, file := range s.handles {
		err = errors.Join(err, file.Close())
	}
	return err
}

// createSynced writes a new file in place of any that an earlier attempt left.
func createSynced(path string, data []byte) error {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	if _, err = file.Write(data); err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
