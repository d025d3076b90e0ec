package driver

import (
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"syscall"
)

// Addresses are where one process may have a server listen. The methods of a nil one do nothing.
type Addresses struct {
	port    int    // It is a free TCP port on 127.0.0.1.
	private string // It is the folder for Unix sockets.
	outer   string // It holds that folder.

	// The UDP port with the same number is bound for as long as the lease lasts. That
	// keeps every other harness on the machine off the TCP port, while no server is on it.
	reservation net.PacketConn
}

// These lie below the ports that Linux and macOS pick for outgoing connections.
const (
	lowestPort = 20000
	portCount  = 12000
)

// LeaseAddresses finds a port and makes a folder. The caller must call Release.
func LeaseAddresses() (*Addresses, error) {
	a := &Addresses{}
	a.reservePort()
	if err := a.makeFolder(); err != nil {
		a.Release()
		return nil, err
	}
	return a, nil
}

// reservePort gives up in silence, since a sandbox may have no loopback and most stores need none.
func (a *Addresses) reservePort() {
	const tries = 100
	for range tries {
		port := lowestPort + mathrand.IntN(portCount)
		reservation, err := net.ListenPacket("udp4", fmt.Sprint("127.0.0.1:", port))
		if err != nil {
			continue
		}
		if isFree(port) {
			a.port, a.reservation = port, reservation
			return
		}
		_ = reservation.Close() // Nothing was sent through it.
	}
}

// isFree binds a TCP port, and lets it go. The lock keeps a child that is being started
// from taking a copy of the socket with it.
func isFree(port int) bool {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return false
	}
	defer syscall.Close(socket)
	return syscall.Bind(socket, &syscall.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}}) == nil
}

// makeFolder hides the folder behind a name that nobody can list or guess. So it can be
// open to all, as a server that runs as another user needs it to be.
func (a *Addresses) makeFolder() (err error) {
	a.outer, err = os.MkdirTemp("", "commitlab-")
	if err != nil {
		return fmt.Errorf("making a folder for sockets: %w", err)
	}
	const nameLength = 12 // The whole path of a socket has only about 100 bytes.
	a.private = filepath.Join(a.outer, rand.Text()[:nameLength])
	return errors.Join(os.Mkdir(a.private, 0o700), os.Chmod(a.private, 0o733|os.ModeSticky), os.Chmod(a.outer, 0o711))
}

// Env returns the variables that tell a process of its addresses.
func (a *Addresses) Env() []string {
	if a == nil {
		return nil
	}
	env := []string{"COMMITLAB_SOCKETS=" + a.private}
	if a.port > 0 {
		env = append(env, fmt.Sprint("COMMITLAB_PORT=", a.port))
	}
	return env
}

// Release gives the port up and removes the folder, once the process has ended.
func (a *Addresses) Release() {
	if a == nil {
		return
	}
	if a.reservation != nil {
		_ = a.reservation.Close() // Nothing was sent through it.
	}
	_ = os.RemoveAll(a.outer) // What a server made impossible to remove is only litter.
}
