//go:build linux && (amd64 || arm64)

package supervisor

// Restrict makes the supervisor work as it must on Linux 5.19 under Docker's default profile.
func (s *Supervisor) Restrict() {
	s.host.cannotBorrow.Store(true)
	s.host.cannotQuery.Store(true)
	s.host.restartsAnswered.Store(true)
}

// RestrictToOlderKernel makes the supervisor work as it must on Linux 6.8.
func (s *Supervisor) RestrictToOlderKernel() {
	s.host.noThreadPidfds.Store(true)
	s.host.cannotQuery.Store(true)
	s.host.restartsAnswered.Store(true)
}

var ErrCannotBorrow = errCannotBorrow

// HeldCalls returns the names of the calls in the table, by their numbers.
func HeldCalls() map[int32]string {
	names := map[int32]string{}
	for _, t := range traps {
		names[t.number] += t.name // a number that is listed twice shows
	}
	return names
}

// Known reports whether a number lies in the ranges that the table covers.
func Known(number int32) bool {
	return number <= lastOwnCall || firstCommonCall <= number && number <= lastCommonCall
}

const LastCall = lastCommonCall
