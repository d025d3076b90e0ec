package scenario

import (
	"iter"
	"math"
	"slices"
)

// Smaller yields scenarios with something left out, big cuts first. The last
// session, whose crash is being shrunk, stays.
func (s Scenario) Smaller() iter.Seq[Scenario] {
	return func(yield func(Scenario) bool) {
		for _, cuts := range []iter.Seq[Scenario]{s.withoutSessions, s.withoutFaults, s.earlierFaults, s.withoutSteps, s.withoutAppends, s.simplified} {
			for smaller := range cuts {
				if !yield(smaller) {
					return
				}
			}
		}
	}
}

// editable returns a deep copy, and pointers to its sessions, those of sequels too.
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
	s.Sessions, s.Sequels = clone(s.Sessions), slices.Clone(s.Sequels)
	for i := range s.Sequels {
		s.Sequels[i] = clone(s.Sequels[i])
	}
	return &s, all
}

func (s Scenario) withoutSessions(yield func(Scenario) bool) {
	last := len(s.Sessions) - 1
	if len(s.Sequels) > 0 {
		smaller := s
		if smaller.Sequels = nil; !yield(smaller) {
			return
		}
	}
	for from, to := range halvings(last) {
		smaller := s
		if smaller.Sessions = slices.Delete(slices.Clone(s.Sessions), from, to); !yield(smaller) {
			return
		}
	}
}

// editEach yields, for each session, the scenario with that session edited, if
// edit reports a change.
func (s Scenario) editEach(yield func(Scenario) bool, edit func(*Session) bool) bool {
	_, sessions := s.editable()
	for i := range sessions {
		if smaller, copies := s.editable(); edit(copies[i]) && !yield(*smaller) {
			return false
		}
	}
	return true
}

func (s Scenario) withoutFaults(yield func(Scenario) bool) {
	_ = s.editEach(yield, func(session *Session) (changed bool) {
		changed, session.Error = session.Error != nil, nil
		return changed
	}) && s.editEach(yield, func(session *Session) (changed bool) {
		changed, session.Kill = session.Kill != nil, nil
		return changed
	})
}

// earlierFaults lets a fault strike sooner, so that the steps before it can go.
func (s Scenario) earlierFaults(yield func(Scenario) bool) {
	for _, divisor := range []int{math.MaxInt, 2} {
		more := s.editEach(yield, func(session *Session) bool {
			if session.Error == nil {
				return false
			}
			before, after := *session.Error, *session.Error
			after.Skip, after.Count = after.Skip/divisor, max(1, after.Count/divisor)
			session.Error = &after
			return after != before
		}) && s.editEach(yield, func(session *Session) bool {
			if session.Kill == nil {
				return false
			}
			before, after := *session.Kill, *session.Kill
			after.Skip /= divisor
			after.Acks, after.Call = max(min(after.Acks, 1), after.Acks/divisor), max(min(after.Call, 1), after.Call/divisor)
			session.Kill = &after
			return after != before
		})
		if !more {
			return
		}
	}
}

func (s Scenario) withoutSteps(yield func(Scenario) bool) {
	_, sessions := s.editable()
	for i, session := range sessions {
		for from, to := range halvings(len(session.Steps)) {
			smaller, copies := s.editable()
			if copies[i].Steps = slices.Delete(copies[i].Steps, from, to); session.Closes() && !copies[i].Closes() && session.End == Leave {
				continue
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
		func(step *Step) (changed bool) {
			changed, step.Consume = step.Consume, false
			return changed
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
					changed, appends[i].Count = changed || appends[i].Count > 1, 1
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
