//go:build linux && (amd64 || arm64)

package supervisor

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// thread is the id of a thread of the program, which is seen through /proc.
type thread int32

func (t thread) proc(name string) string { return fmt.Sprintf("/proc/%d/%s", t, name) }

// fdPath leads to the file behind one of the thread's descriptors.
func (t thread) fdPath(fd int) string {
	if fd == cwd {
		return t.proc("cwd")
	}
	return t.proc("fd/" + strconv.Itoa(fd))
}

// readProc is os.ReadFile without the half dozen system calls that prepare a file for polling.
func readProc(path string) ([]byte, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	var text []byte
	var chunk [2048]byte
	for {
		n, err := unix.Read(fd, chunk[:])
		if n <= 0 {
			return text, err
		}
		text = append(text, chunk[:n]...)
	}
}

// procFields are the "key: value" lines of a file in /proc.
type procFields map[string]string

func readFields(path string) (procFields, error) {
	text, err := readProc(path)
	fields := procFields{}
	for line := range strings.Lines(string(text)) {
		key, value, _ := strings.Cut(line, ":")
		fields[key] = strings.TrimSpace(value)
	}
	return fields, err
}

func (f procFields) words(key string) []string { return strings.Fields(f[key]) }

func (f procFields) number(key string, base int) uint64 {
	number, _ := strconv.ParseUint(f[key], base, 64) // the kernel wrote it
	return number
}

// state returns the letter that ps shows for the thread, or X if it is gone.
func (t thread) state() byte {
	stat, err := readProc(fmt.Sprintf("/proc/%d/task/%d/stat", t, t))
	// The state follows the thread's name, which may itself hold parentheses.
	at := bytes.LastIndexByte(stat, ')') + 2
	if err != nil || at >= len(stat) {
		return 'X'
	}
	return stat[at]
}

func (t thread) ended() bool { return strings.IndexByte("ZX", t.state()) >= 0 }

// outsideCalls reports whether the thread has ended, or has left the kernel to stop.
func (t thread) outsideCalls() bool { return strings.IndexByte("TZX", t.state()) >= 0 }

func (t thread) belongsTo(pid int) bool {
	return !errors.Is(unix.Tgkill(pid, int(t), 0), unix.ESRCH)
}

// Names of resource limits in /proc. Unlike prlimit, it shows those of another user.
const (
	fileSizeLimit  = "Max file size"
	openFilesLimit = "Max open files"
)

// limit returns one of the thread's soft resource limits.
func (t thread) limit(name string) int64 {
	text, _ := readProc(t.proc("limits")) // a thread that has been killed has no limits
	_, rest, _ := strings.Cut(string(text), name)
	soft, _, _ := strings.Cut(strings.TrimLeft(rest, " "), " ")
	limit, err := strconv.ParseInt(soft, 10, 64)
	if err != nil {
		return math.MaxInt64 // it is the word "unlimited"
	}
	return limit
}

// descriptors lists the thread's open descriptors.
func (t thread) descriptors() ([]int, error) {
	entries, err := os.ReadDir(t.proc("fd"))
	fds := make([]int, len(entries))
	for i, entry := range entries {
		fds[i], _ = strconv.Atoi(entry.Name())
	}
	return fds, err
}

func (t thread) read(address uint64, into []byte) error {
	if len(into) == 0 {
		return nil
	}
	local := unix.Iovec{Base: &into[0], Len: uint64(len(into))}
	n, err := unix.ProcessVMReadv(int(t), []unix.Iovec{local}, []unix.RemoteIovec{{Base: uintptr(address), Len: len(into)}}, 0)
	if err == nil && n < len(into) {
		return unix.EFAULT
	}
	return err
}

func (t thread) readString(address uint64) (string, error) {
	var text []byte
	for len(text) < unix.PathMax {
		chunk := make([]byte, 256-address%256) // never into a page that may not be mapped
		if err := t.read(address, chunk); err != nil {
			return "", err
		}
		before, _, ended := bytes.Cut(chunk, []byte{0})
		text = append(text, before...)
		if ended {
			return string(text), nil
		}
		address += uint64(len(chunk))
	}
	return "", unix.ENAMETOOLONG
}

func (t thread) write(address uint64, data []byte) error {
	local := unix.Iovec{Base: &data[0], Len: uint64(len(data))}
	n, err := unix.ProcessVMWritev(int(t), []unix.Iovec{local}, []unix.RemoteIovec{{Base: uintptr(address), Len: len(data)}}, 0)
	if err == nil && n < len(data) {
		return unix.EFAULT
	}
	return err
}
