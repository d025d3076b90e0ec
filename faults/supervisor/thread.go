//go:build linux && (amd64 || arm64)

package supervisor

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// thread is the id of a thread of the program, which is seen through /proc.
type thread int32

func (t thread) proc(name string) string { return fmt.Sprintf("/proc/%d/%s", t, name) }

// task is proc for the files that would otherwise be about the whole process.
func (t thread) task(name string) string { return fmt.Sprintf("/proc/%d/task/%d/%s", t, t, name) }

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
	return readFrom(fd)
}

// readFrom reads a file in /proc from its start, which makes the kernel write it anew.
func readFrom(fd int) ([]byte, error) {
	var text []byte
	var chunk [2048]byte
	for {
		n, err := unix.Pread(fd, chunk[:], int64(len(text)))
		if err != nil {
			return nil, err
		}
		text = append(text, chunk[:n]...)
		if n < len(chunk) { // /proc fills any buffer of less than a page while it has more
			return text, nil
		}
	}
}

// procFields are the "key: value" lines of a file in /proc.
type procFields string

func readFields(path string) (procFields, error) {
	text, err := readProc(path)
	return procFields(text), err
}

func (f procFields) value(key string) string {
	rest, first := strings.CutPrefix(string(f), key+":")
	if !first {
		_, rest, _ = strings.Cut(string(f), "\n"+key+":")
	}
	value, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(value)
}

func (f procFields) words(key string) []string { return strings.Fields(f.value(key)) }

func (f procFields) number(key string, base int) uint64 {
	number, _ := strconv.ParseUint(f.value(key), base, 64) // the kernel wrote it
	return number
}

// state returns the letter that ps shows for the thread, or X if it is gone.
func (t thread) state() byte { return stateIn(readProc(t.task("stat"))) }

func stateIn(stat []byte, err error) byte {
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

// A resource is something that a limit is set on.
type resource struct {
	number int
	name   string // in /proc
}

var (
	fileSizeLimit  = resource{unix.RLIMIT_FSIZE, "Max file size"}
	openFilesLimit = resource{unix.RLIMIT_NOFILE, "Max open files"}
)

// limit returns one of the thread's soft resource limits.
func (t thread) limit(of resource) int64 {
	var limits unix.Rlimit
	if unix.Prlimit(int(t), of.number, nil, &limits) == nil {
		return int64(min(limits.Cur, math.MaxInt64))
	}
	// For another user's thread prlimit takes a capability, and /proc does not.
	text, _ := readProc(t.proc("limits")) // a thread that has been killed has no limits
	_, rest, _ := strings.Cut(string(text), of.name)
	soft, _, _ := strings.Cut(strings.TrimLeft(rest, " "), " ")
	limit, err := strconv.ParseInt(soft, 10, 64)
	if err != nil {
		return math.MaxInt64 // it is the word "unlimited"
	}
	return limit
}

// descriptors lists the thread's open descriptors.
func (t thread) descriptors() ([]int, error) { return listNumbers[int](t.proc("fd")) }

// listNumbers lists a folder in /proc whose names are numbers.
func listNumbers[Number int | thread](path string) (numbers []Number, err error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	var buffer [4096]byte
	for {
		n, err := unix.Getdents(fd, buffer[:])
		if n <= 0 {
			return numbers, err
		}
		_, _, names := unix.ParseDirent(buffer[:n], -1, nil)
		for _, name := range names {
			number, _ := strconv.Atoi(name) // the kernel wrote it
			numbers = append(numbers, Number(number))
		}
	}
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
