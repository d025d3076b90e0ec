package kernel_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/internal/iohook"
	"example.com/commitlab/internal/iohook/feed"
)

// A program makes the same random calls in two folders.
type program struct {
	random         *rand.Rand
	real, recorded string
	recorder       *disk.Recorder
	dirs           []string
	steps          []string
}

const fileSpan = 4 * disk.PageSize

func withFile(path string, flags int, use func(fd int) error) {
	fd := must(unix.Open(path, flags|unix.O_CLOEXEC, 0o644))
	defer unix.Close(fd)
	check(use(fd))
}

func withMapping(fd int, size int64, use func([]byte) error) error {
	mapping := must(unix.Mmap(fd, 0, int(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED))
	defer func() { check(unix.Munmap(mapping)) }()
	return use(mapping)
}

func (p *program) note(words ...any) {
	line := fmt.Sprintln(words...)
	p.steps = append(p.steps, fmt.Sprintf("%d: %s", len(p.steps)+1, line[:len(line)-1]))
}

func (p *program) someDir() string { return p.dirs[p.random.IntN(len(p.dirs))] }

func (p *program) someName() string {
	return filepath.Join(p.someDir(), string(rune('a'+p.random.IntN(3))))
}

// change makes a call in both folders, and tells the recorder.
func (p *program) change(op iohook.Op, name, to string, do func(path, to string) error) {
	check(do(filepath.Join(p.real, name), filepath.Join(p.real, to)))
	call := iohook.Call{Op: op, Path: filepath.Join(p.recorded, name), To: filepath.Join(p.recorded, to)}
	check(feed.Of(p.recorder).Perform(call, func(c iohook.Call) error { return do(c.Path, c.To) }))
}

func (p *program) changeFile(op iohook.Op, name string, do func(fd int) error) {
	p.change(op, name, "", func(path, _ string) error {
		withFile(path, os.O_RDWR|os.O_CREATE, do)
		return nil
	})
}

func (p *program) sync(name string, flags int, scope feed.Scope, do func(fd int) error) {
	withFile(filepath.Join(p.real, name), flags, do)
	feed.Of(p.recorder).BeginSync(feed.IDOf(must(os.Stat(filepath.Join(p.recorded, name)))), scope)(true)
}

func (p *program) step() {
	files := must(disk.ReadFolder(p.recorded)).Files()
	if len(files) == 0 || p.random.IntN(12) == 0 {
		p.create()
		return
	}
	name := files[p.random.IntN(len(files))]
	size := must(os.Stat(filepath.Join(p.recorded, name))).Size()
	steps := []func(string, int64){p.write, p.write, p.write, p.write, p.syncSomething, p.syncSomething, p.rename, p.resize, p.hurry}
	steps[p.random.IntN(len(steps))](name, size)
}

func (p *program) create() {
	if p.random.IntN(4) == 0 {
		dir := filepath.Join(p.someDir(), fmt.Sprint("d", len(p.dirs)))
		p.dirs = append(p.dirs, dir)
		p.note("mkdir", dir)
		p.change(iohook.Mkdir, dir, "", func(path, _ string) error { return os.Mkdir(path, 0o755) })
		return
	}
	name := p.someName()
	p.note("create", name)
	p.changeFile(iohook.Create, name, func(int) error { return nil })
}

func (p *program) write(name string, size int64) {
	data := bytes.Repeat([]byte{byte(len(p.steps) + 1)}, 1+p.random.IntN(6000))
	offset, how := p.random.Int64N(fileSpan), p.random.IntN(3)
	if how == 0 && size > 0 {
		offset %= size
		p.note("write through a mapping", name, offset, len(data))
		p.changeFile(iohook.Write, name, func(fd int) error {
			return withMapping(fd, size, func(mapping []byte) error { copy(mapping[offset:], data); return nil })
		})
		return
	}
	if how == 1 {
		offset = size
	}
	p.note("pwrite", name, offset, len(data))
	p.changeFile(iohook.Write, name, func(fd int) error { _, err := unix.Pwrite(fd, data, offset); return err })
}

func (p *program) syncSomething(name string, size int64) {
	switch how := p.random.IntN(4); {
	case how == 0:
		dir := p.someDir()
		p.note("fsync", dir)
		p.sync(dir, os.O_RDONLY, feed.Scope{}, unix.Fsync)
	case how == 1:
		p.note("fdatasync", name)
		p.sync(name, os.O_RDWR, feed.Scope{DataOnly: true}, unix.Fdatasync)
	case how == 2 && size > 0:
		offset := p.random.Int64N(size) / disk.PageSize * disk.PageSize
		length := 1 + p.random.Int64N(size-offset)
		p.note("msync", name, offset, length)
		p.sync(name, os.O_RDWR, feed.Scope{Offset: offset, Length: length, DataOnly: true}, func(fd int) error {
			return withMapping(fd, size, func(mapping []byte) error { return unix.Msync(mapping[offset:][:length], unix.MS_SYNC) })
		})
	default:
		p.note("fsync", name)
		p.sync(name, os.O_RDWR, feed.Scope{}, unix.Fsync)
	}
}

func (p *program) rename(name string, _ int64) {
	to := p.someName()
	_, err := os.Stat(filepath.Join(p.recorded, to))
	switch how := p.random.IntN(4); {
	case how == 0:
		p.note("unlink", name)
		p.change(iohook.Remove, name, "", func(path, _ string) error { return os.Remove(path) })
	case how == 1 && err != nil:
		p.note("link", name, to)
		p.change(iohook.Rename, name, to, os.Link)
	default:
		p.note("rename", name, to)
		p.change(iohook.Rename, name, to, unix.Rename)
	}
}

func (p *program) resize(name string, _ int64) {
	if p.random.IntN(3) == 0 {
		offset, length := p.random.Int64N(4)*disk.PageSize, (1+p.random.Int64N(3))*disk.PageSize
		p.note("fallocate", name, offset, length)
		p.changeFile(iohook.Allocate, name, func(fd int) error { return unix.Fallocate(fd, 0, offset, length) })
		return
	}
	size := max(0, p.random.Int64N(fileSpan+disk.PageSize)-disk.PageSize)
	p.note("truncate", name, size)
	p.changeFile(iohook.Truncate, name, func(fd int) error { return unix.Ftruncate(fd, size) })
}

// hurry does, unknown to the model, what the kernel would do in its own time: it
// writes pages back, or commits the log.
func (p *program) hurry(name string, size int64) {
	if p.random.IntN(2) == 0 {
		p.note("(the log is committed)")
		withFile(fmt.Sprint(p.real, ".other"), os.O_RDWR|os.O_CREATE|os.O_TRUNC, func(fd int) error {
			must(unix.Write(fd, []byte{1}))
			return unix.Fsync(fd)
		})
		return
	}
	offset, length := p.random.Int64N(size+1), 1+p.random.Int64N(fileSpan)
	p.note("(pages are written back)", name, offset, length)
	withFile(filepath.Join(p.real, name), os.O_RDWR, func(fd int) error {
		return unix.SyncFileRange(fd, offset, length, unix.SYNC_FILE_RANGE_WRITE_AND_WAIT)
	})
}
