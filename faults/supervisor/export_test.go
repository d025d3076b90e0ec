//go:build linux && (amd64 || arm64)

package supervisor

// Restrict makes the supervisor work as it must on Linux 5.19 under Docker's default profile.
func (s *Supervisor) Restrict() {
	s.host.cannotBorrow.Store(true)
	s.host.cannotQuery.Store(true)
	s.host.restartsAnswered.Store(true)
}

var ErrCannotBorrow = errCannotBorrow
