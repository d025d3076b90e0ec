//go:build linux && (amd64 || arm64)

package probe

import (
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A machine is the state of the process that runs the steps.
type machine struct {
	dir      string
	slots    [Slots]int // -1 if closed
	mappings [Mappings]mapping

	// memory holds the arguments that a call takes by address. It lies outside Go's
	// heap, so addresses in it can be passed as numbers, and it is aligned for O_DIRECT.
	memory []byte
	used   int
}

func newMachine(dir string) *machine {
	m := &machine{dir: dir}
	m.memory = must(unix.Mmap(-1, 0, 1<<20, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON))
	for slot := range m.slots {
		m.slots[slot] = -1
	}
	return m
}

// place copies an argument to the start of a fresh page, and returns its address.
func (m *machine) place(argument []byte) int64 {
	address := uintptr(unsafe.Pointer(&m.memory[m.used]))
	copy(m.memory[m.used:], argument)
	m.used += (len(argument)/page + 1) * page
	return int64(address)
}

// call makes a system call.
func call(number int, arguments ...int64) (int64, error) {
	var a [6]uintptr
	for i, argument := range arguments {
		a[i] = uintptr(argument)
	}
	value, _, errno := unix.Syscall6(uintptr(number), a[0], a[1], a[2], a[3], a[4], a[5])
	if errno != 0 {
		return 0, errno
	}
	return int64(value), nil
}

func (m *machine) run(step Step) Result {
	m.used = 0
	var result Result
	if step.InChild {
		result.Outcome = m.runInChild(step)
		result.Descriptor = m.descriptorOf(step)
		return result
	}
	if step.Signals {
		defer keepSignalling()()
	}
	value, err := m.do(step)
	result.Value = value
	if err != nil && !errors.As(err, &result.Errno) {
		panic(err)
	}
	result.Descriptor = m.descriptorOf(step)
	result.File = inspect(result.Descriptor)
	if err == nil {
		result.Synced = m.synced(step, result.Outcome)
	}
	return result
}

func (m *machine) descriptorOf(step Step) int {
	switch step.Kind {
	case Store, Msync, Mprotect, Madvise, Munmap:
		if mapped := m.mappings[step.Mapping]; mapped.memory != nil {
			return mapped.file
		}
		return -1
	}
	return m.slots[step.Slot]
}

func (m *machine) do(step Step) (int64, error) {
	fd := int64(m.slots[step.Slot])
	switch step.Kind {
	case Open, Openat2:
		return 0, m.open(step)
	case Close:
		m.setSlot(step.Slot, -1)
		return 0, nil
	case Dup:
		copied, err := unix.Dup(m.slots[step.Source])
		if err == nil {
			m.setSlot(step.Slot, copied)
		}
		return 0, err
	case Seek:
		return call(unix.SYS_LSEEK, fd, step.Offset, io.SeekStart)
	case SetFL:
		return call(unix.SYS_FCNTL, fd, unix.F_SETFL, int64(step.Flags))
	case Write, Pwrite, Writev, Pwritev, Pwritev2, Race:
		return m.write(step)
	case Sendfile, Splice, CopyFileRange:
		return m.copy(step)
	case Fsync:
		return call(unix.SYS_FSYNC, fd)
	case Fdatasync:
		return call(unix.SYS_FDATASYNC, fd)
	case Syncfs:
		return call(unix.SYS_SYNCFS, fd)
	case SyncFileRange:
		return call(unix.SYS_SYNC_FILE_RANGE, fd, step.Offset, step.Length, int64(step.Flags))
	case Mmap:
		return 0, m.mmap(step)
	case Store, Msync, Mprotect, Madvise, Munmap:
		return m.mappings[step.Mapping].do(step)
	case Ftruncate:
		return call(unix.SYS_FTRUNCATE, fd, step.Length)
	case Fallocate:
		for {
			_, err := call(unix.SYS_FALLOCATE, fd, int64(step.Flags), step.Offset, step.Length)
			if !errors.Is(err, unix.EINTR) { // which tmpfs gives for any signal in older kernels
				return 0, err
			}
		}
	case Fchmod:
		return call(unix.SYS_FCHMOD, fd, int64(step.Mode))
	case Umask:
		return int64(unix.Umask(int(step.Mode))), nil
	case SetUser:
		setUser(int(step.Extra))
		return 0, nil
	case LimitSize:
		setLimit(unix.RLIMIT_FSIZE, uint64(step.Length))
		return 0, nil
	}
	return m.changeName(step)
}

func (m *machine) setSlot(slot, fd int) {
	if m.slots[slot] >= 0 {
		unix.Close(m.slots[slot])
	}
	m.slots[slot] = fd
}

// setUser keeps root as the real user, so that a later step can change back.
func setUser(id int) {
	if os.Getuid() != 0 {
		return
	}
	check(syscall.Seteuid(0))
	check(syscall.Setgroups([]int{id}))
	check(syscall.Setegid(id))
	check(syscall.Seteuid(id))
}

// setLimit sets a soft limit, and returns the one before.
func setLimit(resource int, soft uint64) uint64 {
	var limit unix.Rlimit
	check(unix.Getrlimit(resource, &limit))
	check(unix.Setrlimit(resource, &unix.Rlimit{Cur: soft, Max: limit.Max}))
	return limit.Cur
}

// keepSignalling sends the calling thread a signal that Go handles with SA_RESTART.
func keepSignalling() (stop func()) {
	pid, thread := os.Getpid(), unix.Gettid()
	var stopped atomic.Bool
	var sender sync.WaitGroup
	started := make(chan struct{})
	sender.Go(func() {
		close(started)
		for !stopped.Load() {
			check(unix.Tgkill(pid, thread, unix.SIGURG))
			_ = unix.Nanosleep(&unix.Timespec{Nsec: 20_000}, nil) // it does no harm to wake early
		}
	})
	<-started
	return func() {
		stopped.Store(true)
		sender.Wait()
	}
}

func inspect(fd int) File {
	if fd < 0 {
		return File{}
	}
	var stat unix.Stat_t
	check(unix.Fstat(fd, &stat))
	file := File{Mode: stat.Mode, User: stat.Uid, Group: stat.Gid}
	file.Flags = must(unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0))
	file.CloseOnExec = must(unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0))&unix.FD_CLOEXEC != 0
	if file.Mode&unix.S_IFMT == unix.S_IFREG {
		file.Size, file.Links = stat.Size, int64(stat.Nlink)
		file.Position, _ = unix.Seek(fd, 0, io.SeekCurrent) // O_PATH has none, and gives -1
	}
	return file
}

// synced says what a step that succeeded has made durable.
func (m *machine) synced(step Step, outcome Outcome) Span {
	switch step.Kind {
	case Fsync, Fdatasync, Syncfs:
		return Span{Whole: true}
	case Msync:
		return m.mappings[step.Mapping].synced(step)
	case Write, Pwrite, Writev, Pwritev, Pwritev2, Race, Sendfile, Splice, CopyFileRange:
		return syncedByWrite(step, outcome)
	}
	return Span{}
}
