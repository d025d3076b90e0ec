package callsite

import (
	"encoding/binary"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	stackBytes = 8 << 10
	mostFrames = 16
	word       = 8
)

// Taker takes the stacks of threads, and keeps open what it needs for each. The zero
// value is ready for use, by several goroutines too. It must be closed.
type Taker struct {
	mu      sync.Mutex
	threads map[int]threadFiles
	buffer  [stackBytes]byte
}

type threadFiles struct {
	program *program // If it is nil, there is no descriptor.
	syscall int
}

// maxThreads bounds the descriptors, for a program that starts thread after thread.
const maxThreads = 64

func (t *Taker) filesOf(thread int) threadFiles {
	if files, known := t.threads[thread]; known {
		return files
	}
	if t.threads == nil || len(t.threads) == maxThreads {
		t.closeAll()
		t.threads = map[int]threadFiles{}
	}
	proc := "/proc/" + strconv.Itoa(thread)
	var files threadFiles
	if p := programAt(proc + "/exe"); p != nil {
		if fd, err := unix.Open(proc+"/syscall", unix.O_RDONLY|unix.O_CLOEXEC, 0); err == nil {
			files = threadFiles{p, fd}
		}
	}
	t.threads[thread] = files
	return files
}

func (t *Taker) closeAll() {
	for _, files := range t.threads {
		if files.program != nil {
			unix.Close(files.syscall)
		}
	}
	t.threads = nil
}

// Close releases the descriptors. The stacks stay valid.
func (t *Taker) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closeAll()
}

// Take returns the stack of a thread that is held in a system call.
func (t *Taker) Take(thread int) Stack {
	t.mu.Lock()
	defer t.mu.Unlock()
	files := t.filesOf(thread)
	if files.program == nil {
		return Stack{}
	}
	pointer, known := stackPointer(files.syscall)
	if !known {
		return Stack{}
	}
	m := memory{thread: thread, base: pointer}
	m.stack = m.read(pointer, t.buffer[:])
	return Stack{program: files.program, returns: m.unwind(files.program)}
}

type fileVersion struct {
	device, inode uint64
	changed       unix.Timespec
}

// programs has a nil entry for each executable that is not Go's.
var programs struct {
	sync.Mutex
	loaded map[fileVersion]*program
}

// maxPrograms bounds memory in a process that tests one build after another.
const maxPrograms = 16

func programAt(path string) *program {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return nil
	}
	version := fileVersion{stat.Dev, stat.Ino, stat.Ctim}
	programs.Lock()
	defer programs.Unlock()
	p, loaded := programs.loaded[version]
	if loaded {
		return p
	}
	if programs.loaded == nil || len(programs.loaded) == maxPrograms {
		programs.loaded = map[fileVersion]*program{}
	}
	p = loadProgram(path)
	programs.loaded[version] = p
	return p
}

// stackPointer reads the file that proc_pid_syscall(5) describes. That says only
// "running" for the instant between a thread's telling the supervisor and its going to sleep.
func stackPointer(fd int) (uint64, bool) {
	const tries, fields, pointerField = 20, 9, 7
	var buffer [256]byte
	for range tries {
		n, err := unix.Pread(fd, buffer[:], 0)
		if err != nil {
			break
		}
		if words := strings.Fields(string(buffer[:n])); len(words) == fields {
			pointer, err := strconv.ParseUint(words[pointerField], 0, 64)
			return pointer, err == nil
		}
		_, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0) // It cannot fail.
	}
	return 0, false
}

// memory is a thread's, with a copy of the top of its stack.
type memory struct {
	thread int
	base   uint64
	stack  []byte
}

func (m memory) read(address uint64, into []byte) []byte {
	local := []unix.Iovec{{Base: &into[0], Len: uint64(len(into))}}
	n, _ := unix.ProcessVMReadv(m.thread, local, []unix.RemoteIovec{{Base: uintptr(address), Len: len(into)}}, 0)
	return into[:max(n, 0)]
}

// at returns a word of the stack, or 0 for one outside the copy.
func (m memory) at(address uint64) uint64 {
	offset := address - m.base
	if address < m.base || offset >= uint64(len(m.stack)) || uint64(len(m.stack))-offset < word {
		return 0
	}
	return binary.LittleEndian.Uint64(m.stack[offset:])
}

// unwind follows the frames, each of which ends in the address of the next and a return address.
func (m memory) unwind(p *program) []uint64 {
	isCode := func(address uint64) bool { return address > p.textStart && address < p.textEnd }
	// The function that traps has no frame, so the top of the stack is its return address.
	inner := m.at(m.base)
	if !isCode(inner) {
		return nil
	}
	// /proc does not give the frame pointer. The first frame is a small one of package
	// syscall, and ends where a return address follows a call of that very function.
	const firstFrameBytes = 256
	frame := m.base + word
	for m.at(frame) <= frame || !isCode(m.at(frame+word)) || !m.calls(m.at(frame+word), inner) {
		frame += word
		if frame > m.base+firstFrameBytes {
			return nil
		}
	}
	returns := make([]uint64, 0, mostFrames)
	for len(returns) < mostFrames && isCode(m.at(frame+word)) {
		returns = append(returns, m.at(frame+word))
		frame = m.at(frame)
	}
	return returns
}

// calls reports whether the instruction before an address calls a function that begins just before inside.
func (m memory) calls(address, inside uint64) bool {
	const callOpcode, callBytes, functionBytes = 0xE8, 5, 256
	instruction := m.read(address-callBytes, make([]byte, callBytes))
	if len(instruction) < callBytes || instruction[0] != callOpcode {
		return false
	}
	target := address + uint64(int32(binary.LittleEndian.Uint32(instruction[1:])))
	return inside-target < functionBytes
}
