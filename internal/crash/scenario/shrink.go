package scenario

import (
	"iter"
	"math"
	"slices"
)

// Smaller yields scenarios with something left out, big cuts first. The last
// session, whose crash is being shrunk, stays.
func (s Scenario) Smaller() iter.Seq[Scenario] {
	return inOrder(s.withoutSessions, s.WithoutErrors, s.WithoutCrashes, s.withoutTriggers, s.earlierFaults, s.withoutSteps, s.withoutTasks, s.withoutAppends, s.simplified)
}

func inOrder(sources ...iter.Seq[Scenario]) iter.Seq[Scenario] {
	return func(yield func(Scenario) bool) {
		for _, source := range sources {
			for smaller := range source {
				if !yield(smaller) {
					return
				}
			}
		}
	}
}

// editable returns a deep copy, and pointers to its sessions, those of follow-up workloads too.
func (s Scenario) editable() (*Scenario, []*Session) {
	var all []*Session
	clone := func(sessions []Session) []Session {
		sessions = slices.Clone(sessions)
		for i := range sessions {
			steps := slices.Clone(sessions[i].Steps)
			for j := range steps {
				steps[j].Producers = slices.Clone(steps[j].Producers)
				for k, appends := range steps[j].Producers {
					steps[j].Producers[k] = slices.Clone(appends)
				}
			}
			sessions[i].Steps = steps
			all = append(all, &sessions[i])
		}
		return sessions
	}
	s.Sessions, s.FollowUps = clone(s.Sessions), slices.Clone(s.FollowUps)
	for i := range s.FollowUps {
		s.FollowUps[i] = clone(s.FollowUps[i])
	}
	return &s, all
}

func (s Scenario) withoutSessions(yield func(Scenario) bool) {
	last := len(s.Sessions) - 1
	if len(s.FollowUps) > 0 {
		smaller := s
		smaller.FollowUps = nil
		if !yield(smaller) {
			return
		}
	}
	for from, to := range halvings(last) {
		smaller := s
		smaller.Sessions = slices.Delete(slices.Clone(s.Sessions), from, to)
		if !yield(smaller) {
			return
		}
	}
}

// editEach yields, for each session, the scenario with that session edited, if
// edit reports a change.
func (s Scenario) editEach(yield func(Scenario) bool, edit func(*Session) bool) bool {
	_, sessions := s.editable()
	for i := range sessions {
		smaller, copies := s.editable()
		if edit(copies[i]) && !yield(*smaller) {
			return false
		}
	}
	return true
}

// WithoutErrors yields scenarios in which one session has lost its I/O error.
func (s Scenario) WithoutErrors(yield func(Scenario) bool) {
	s.editEach(yield, func(session *Session) bool {
		had := session.Error != nil
		session.Error = nil
		return had
	})
}

// WithoutCrashes yields scenarios in which one earlier session closes the store, where it crashed.
func (s Scenario) WithoutCrashes(yield func(Scenario) bool) {
	for i := range len(s.Sessions) - 1 {
		if s.Sessions[i].End == Leave || s.Sessions[i].Error != nil {
			continue
		}
		smaller, sessions := s.editable()
		sessions[i].End, sessions[i].Kill = Leave, nil
		if !sessions[i].Closes() {
			sessions[i].Steps = append(sessions[i].Steps, Step{Op: Close})
		}
		if !yield(*smaller) {
			return
		}
	}
}

func (s Scenario) withoutTriggers(yield func(Scenario) bool) {
	dropKill := func(session *Session) bool {
		had := session.Kill != nil
		session.Kill = nil
		return had
	}
	dropStall := func(session *Session) bool {
		had := session.Stall != nil
		session.Stall = nil
		return had
	}
	if s.editEach(yield, dropStall) {
		s.editEach(yield, dropKill)
	}
}

// earlierFaults lets a fault strike sooner, so that the steps before it can go. It
// tries the very first chance, and then half of the way there.
func (s Scenario) earlierFaults(yield func(Scenario) bool) {
	for _, divisor := range []int{math.MaxInt, 2} {
		hastenError := func(session *Session) bool { return session.hastenError(divisor) }
		hastenKill := func(session *Session) bool { return session.hastenKill(divisor) }
		if !s.editEach(yield, hastenError) || !s.editEach(yield, hastenKill) {
			return
		}
	}
}

func (s *Session) hastenError(divisor int) (changed bool) {
	if s.Error == nil {
		return false
	}
	sooner := *s.Error
	sooner.Skip /= divisor
	sooner.Count = divideCount(sooner.Count, divisor)
	changed = sooner != *s.Error
	s.Error = &sooner
	return changed
}

func (s *Session) hastenKill(divisor int) (changed bool) {
	if s.Kill == nil {
		return false
	}
	sooner := *s.Kill
	sooner.Skip /= divisor
	sooner.Acks = divideCount(sooner.Acks, divisor)
	sooner.Call = divideCount(sooner.Call, divisor)
	changed = sooner != *s.Kill
	s.Kill = &sooner
	return changed
}

// divideCount never turns a count into 0, which would switch its fault off.
func divideCount(count, divisor int) int { return max(min(count, 1), count/divisor) }

func (s Scenario) withoutSteps(yield func(Scenario) bool) {
	_, sessions := s.editable()
	for i, session := range sessions {
		for from, to := range halvings(len(session.Steps)) {
			smaller, copies := s.editable()
			copies[i].Steps = slices.Delete(copies[i].Steps, from, to)
			// A session that neither closes nor crashes would leave the store open for the next.
			if session.Closes() && !copies[i].Closes() && session.End == Leave {
				if i != len(s.Sessions)-1 {
					continue
				}
				copies[i].End = Copy // Only the crashes that branch off the last one matter.
			}
			if !yield(*smaller) {
				return
			}
		}
	}
}

func (s Scenario) withoutAppends(yield func(Scenario) bool) {
	_, sessions := s.editable()
	for i := range sessions {
		appends := Appends([]Session{*sessions[i]})
		for from, to := range halvings(len(appends)) {
			smaller, copies := s.editable()
			copies[i].drop(appends[from:to])
			if !yield(*smaller) {
				return
			}
		}
	}
}

func (s *Session) drop(unwanted []Append) {
	for i := range s.Steps {
		step := &s.Steps[i]
		for j := range step.Producers {
			step.Producers[j] = slices.DeleteFunc(step.Producers[j], func(a Append) bool { return slices.Contains(unwanted, a) })
		}
		step.Producers = slices.DeleteFunc(step.Producers, func(appends []Append) bool { return len(appends) == 0 })
	}
	s.Steps = slices.DeleteFunc(s.Steps, func(step Step) bool { return step.Op == Write && len(step.Producers) == 0 })
}

// simplified takes away consumers, concurrency and batches.
func (s Scenario) simplified(yield func(Scenario) bool) {
	for _, simplify := range []func(*Step) bool{
		func(step *Step) bool {
			consumed := step.Consume
			step.Consume = false
			return consumed
		},
		func(step *Step) bool {
			if len(step.Producers) < 2 {
				return false
			}
			merged := slices.Concat(step.Producers...)
			slices.SortFunc(merged, func(a, b Append) int { return a.ID - b.ID })
			step.Producers = [][]Append{merged}
			return true
		},
		func(step *Step) (changed bool) {
			for _, appends := range step.Producers {
				for i := range appends {
					changed = changed || appends[i].Count > 1
					appends[i].Count = 1
				}
			}
			return changed
		},
	} {
		more := s.editEach(yield, func(session *Session) (changed bool) {
			for i := range session.Steps {
				changed = simplify(&session.Steps[i]) || changed
			}
			return changed
		})
		if !more {
			return
		}
	}
}

// halvings yields ranges of [0, n): the whole, its halves, and so on down to
// single items, later ranges first.
func halvings(n int) iter.Seq2[int, int] {
	return func(yield func(from, to int) bool) {
		for size := n; size > 0; size /= 2 {
			for to := n; to > 0; to -= size {
				if !yield(max(0, to-size), to) {
					return
				}
			}
		}
	}
}
