//go:build linux && (amd64 || arm64)

package supervisor

import (
	"bytes"
	"fmt"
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

// numbers reads the "key: number" lines of a file in /proc. Its flags and masks
// have a leading 0, and are octal.
func (t thread) numbers(name string, into map[string]*int64) error {
	text, err := readProc(t.proc(name))
	for line := range strings.Lines(string(text)) {
		key, value, _ := strings.Cut(line, ":")
		if number := into[key]; number != nil && err == nil {
			*number, err = strconv.ParseInt(strings.TrimSpace(value), 0, 64)
		}
	}
	return err
}

func (t thread) status(key string) (value int64, err error) {
	err = t.numbers("status", map[string]*int64{key: &value})
	return value, err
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

// borrow copies one of the thread's descriptors, which then shares its position.
// Docker's default profile forbids it.
func (t thread) borrow(fd int) (int, error) {
	pid, err := t.status("Tgid")
	if err != nil {
		return 0, err
	}
	process, err := unix.PidfdOpen(int(pid), 0)
	if err != nil {
		return 0, err
	}
	defer unix.Close(process)
	return unix.PidfdGetfd(process, fd, 0)
}
