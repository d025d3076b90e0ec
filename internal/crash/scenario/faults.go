package scenario

import (
	"slices"
	"strings"
)

// lastingError is how many calls fail when the disk stays broken for the whole session.
const lastingError = 1000

// crashes lists the ways in which a session may crash, each as often as it is to be drawn.
func (d *draft) crashes() []End {
	var ends []End
	// An I/O error in a store that cannot bear a power cut is followed by a kill.
	if d.faults.Kill || d.faults.IO && !d.faults.CutsPower {
		ends = append(ends, Kill, Kill)
	}
	if d.faults.CutsPower {
		ends = append(ends, Power, Power, Power)
	}
	return ends
}

// finish gives a session its faults and its end.
func (d *draft) finish(s *Session, recovers bool) {
	ends := d.crashes()
	switch {
	case d.faults.Damage && (len(ends) == 0 || d.chance(0.3)):
		// Damage is judged only where the store has vouched for everything.
		s.End = oneOf(d.rng, Leave, Kill)
		if s.End == Kill {
			s.Steps = append(s.Steps, Step{Op: Sync})
		} else {
			s.Steps = append(s.Steps, Step{Op: Close})
		}
		return
	case d.chance(0.15):
		s.Steps = append(s.Steps, Step{Op: Close})
		ends = append(ends, Leave)
	}
	s.End = oneOf(d.rng, ends...)
	if d.faults.Kill && (s.End == Kill && d.chance(0.85) || s.End == Power && d.chance(0.2)) {
		d.aimKill(s, recovers)
	}
	// The other ways to fail are too rare among a session's calls to be hit by
	// chance. They are aimed at calls that the store was seen to make; see Aim.
	if d.faults.IO && (!d.faults.Power || d.chance(0.2)) {
		s.Error = d.ioError()
	}
}

func (d *draft) ioError() *IOError {
	return &IOError{
		Call: oneOf(d.rng, FailedSync, FailedSync, FailedWrite, ShortWrite),
		Skip: d.few(4), Count: oneOf(d.rng, 1, 1, 3, lastingError), InOpen: d.chance(0.2),
	}
}

func (d *draft) aimKill(s *Session, recovers bool) {
	switch {
	case len(d.faults.Failpoints) > 0 && d.chance(0.6):
		d.aimAtFailpoint(s, recovers)
	case d.faults.Supervised && d.chance(0.5):
		s.Kill = &Trigger{Call: 1 + d.few(20)}
	case d.chance(0.25):
		s.Kill = &Trigger{Opening: 1 - d.rng.Float64()}
	default:
		s.Kill = &Trigger{Acks: 1 + d.rng.IntN(1+len(Appends([]Session{*s})))}
	}
}

// aimAtFailpoint arms a failpoint, and adds the step that its area needs.
func (d *draft) aimAtFailpoint(s *Session, recovers bool) {
	point := oneOf(d.rng, d.faults.Failpoints...)
	s.Kill = &Trigger{Failpoint: point, Skip: oneOf(d.rng, 0, d.few(1), d.few(6))}
	area, _, _ := strings.Cut(point, "/")
	switch {
	case area == "expire":
		s.Steps = slices.Insert(s.Steps, 0, d.fill(), d.expire())
	case area == "close" && !s.Closes():
		s.Steps = append(s.Steps, Step{Op: Close})
	case area == "recover" && !recovers:
		s.Kill.Skip = 0
	}
}
