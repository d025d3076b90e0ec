package repair

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"example.com/commitlab/internal/iohook"
)

const (
	pageBytes = 4 << 10
	copyBytes = 64 << 10
)

// disk makes every change that a repair makes, in view of the store's hooks.
type disk struct{ hooks *iohook.Hooks }

func (d disk) perform(call iohook.Call, do func(iohook.Call) error) error {
	if d.hooks == nil || d.hooks.Perform == nil {
		return do(call)
	}
	return d.hooks.Perform(call, do)
}

func withFile(path string, flags int, mode fs.FileMode, use func(*os.File) error) error {
	if flags&os.O_WRONLY != 0 {
		flags |= syscall.O_NOFOLLOW // the plan changes no link, but one could have appeared since
	}
	file, err := os.OpenFile(path, flags, mode)
	if err != nil {
		return err
	}
	return cmp.Or(use(file), file.Close())
}

func (d disk) create(path string, mode fs.FileMode) error {
	return d.perform(iohook.Call{Op: iohook.Create, Path: path}, func(iohook.Call) error {
		return withFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode, func(*os.File) error { return nil })
	})
}

func (d disk) mkdir(path string, mode fs.FileMode) error {
	return d.perform(iohook.Call{Op: iohook.Mkdir, Path: path}, func(iohook.Call) error { return os.Mkdir(path, mode) })
}

func (d disk) remove(path string) error {
	return d.perform(iohook.Call{Op: iohook.Remove, Path: path}, func(iohook.Call) error { return os.Remove(path) })
}

func (d disk) rename(from, to string) error {
	return d.perform(iohook.Call{Op: iohook.Rename, Path: from, To: to}, func(iohook.Call) error { return os.Rename(from, to) })
}

func (d disk) truncate(path string, length int64) error {
	return d.perform(iohook.Call{Op: iohook.Truncate, Path: path, Length: length}, func(iohook.Call) error {
		return withFile(path, os.O_WRONLY, 0, func(file *os.File) error { return file.Truncate(length) })
	})
}

func (d disk) sync(path string) error {
	return d.perform(iohook.Call{Op: iohook.Sync, Path: path}, func(iohook.Call) error { return withFile(path, os.O_RDONLY, 0, (*os.File).Sync) })
}

func (d disk) write(path string, offset int64, data []byte) error {
	return d.perform(iohook.Call{Op: iohook.Write, Path: path, Offset: offset, Length: int64(len(data))}, func(call iohook.Call) error {
		return withFile(path, os.O_WRONLY, 0, func(file *os.File) error {
			written, err := file.WriteAt(data[:call.Length], offset)
			if err == nil && written < len(data) {
				return io.ErrShortWrite
			}
			return err
		})
	})
}

// copySparse fills the empty file at to, leaving holes for pages of zeros.
func (d disk) copySparse(from, to string, length int64) (digest string, err error) {
	if err := d.truncate(to, length); err != nil {
		return "", err
	}
	return readRuns(from, func(offset int64, data []byte) error { return d.write(to, offset, data) })
}

// readRuns passes on a file's runs of pages that are not all zeros, and
// returns a digest that does not depend on where its holes are.
func readRuns(path string, use func(offset int64, data []byte) error) (digest string, err error) {
	sum := sha256.New()
	buf, zeros := make([]byte, copyBytes), make([]byte, pageBytes)
	err = withFile(path, os.O_RDONLY, 0, func(file *os.File) error {
		for offset := int64(0); ; offset += copyBytes {
			found, err := file.Seek(offset, unix.SEEK_DATA)
			if errors.Is(err, syscall.ENXIO) {
				return nil
			} else if err != nil {
				return err
			}
			offset = found - found%pageBytes
			got, err := file.ReadAt(buf, offset)
			if err != nil && !errors.Is(err, io.EOF) {
				return err
			}
			for run, at := 0, 0; at < got; at += pageBytes {
				page := buf[at:min(got, at+pageBytes)]
				end, blank := at, bytes.Equal(page, zeros[:len(page)])
				if !blank {
					sum.Write(binary.BigEndian.AppendUint64(nil, uint64(offset)+uint64(at)))
					sum.Write(page)
					end += len(page)
				}
				if (blank || end == got) && end > run {
					if err := use(offset+int64(run), buf[run:end]); err != nil {
						return err
					}
				}
				if blank {
					run = at + pageBytes
				}
			}
		}
	})
	return hex.EncodeToString(sum.Sum(nil)), err
}

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

func isLink(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode()&fs.ModeSymlink != 0
}
