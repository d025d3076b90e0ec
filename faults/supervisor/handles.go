//go:build linux && (amd64 || arm64)

package supervisor

import (
	"errors"
	"sync"

	"golang.org/x/sys/unix"
)

// Finding a file in /proc costs several times as much as reading it, and the
// supervisor reads the same few for every call and every moment. So it keeps them open.

// threadHandles are open descriptors on the program's threads.
type threadHandles struct {
	mu     sync.RWMutex // held for reading while a descriptor is in use
	fds    map[handleKey]int
	closed bool
}

type handleKey struct {
	thread thread
	file   string // in the thread's folder in /proc, or pidfdFile
}

const pidfdFile = ""

func (k handleKey) open() (int, error) {
	if k.file == pidfdFile {
		const pidfdThread = unix.O_EXCL // PIDFD_THREAD, of Linux 6.9
		return unix.PidfdOpen(int(k.thread), pidfdThread)
	}
	return unix.Open(k.thread.task(k.file), unix.O_RDONLY|unix.O_CLOEXEC, 0)
}

// use runs do on a descriptor. One that was opened earlier may belong to a thread that
// has ended and whose id has passed to another. do then gets ESRCH, and runs again.
func (h *threadHandles) use(key handleKey, do func(fd int) error) error {
	h.mu.RLock()
	fd, ok := h.fds[key]
	var err error
	if ok {
		err = do(fd)
	}
	h.mu.RUnlock()
	if ok && !errors.Is(err, unix.ESRCH) {
		return err
	}
	fd, err = key.open()
	if err != nil {
		return err
	}
	defer h.keep(key, fd)
	return do(fd)
}

func (h *threadHandles) keep(key handleKey, fd int) {
	const most = 512
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.fds == nil || len(h.fds) >= most {
		// Closing them all is simpler than finding those of the threads that have ended.
		h.closeAll()
		h.fds = map[handleKey]int{}
	}
	if old, ok := h.fds[key]; ok {
		unix.Close(old)
	}
	h.fds[key] = fd
	if h.closed {
		h.closeAll()
	}
}

func (h *threadHandles) closeAll() {
	for _, fd := range h.fds {
		unix.Close(fd)
	}
	clear(h.fds)
}

func (h *threadHandles) close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.closeAll()
	h.closed = true
}

// read returns a file in the thread's folder in /proc.
func (h *threadHandles) read(t thread, file string) (text []byte, err error) {
	err = h.use(handleKey{t, file}, func(fd int) (err error) {
		text, err = readFrom(fd)
		return err
	})
	return text, err
}
