package disk

import (
	"iter"
	"math/bits"
	"slices"
	"sync"
)

// State is one folder that a power cut could leave. It is immutable. Folder and
// HasGap are cheap; the other methods explain the state, and are meant for findings.
type State struct {
	space  *space
	choice choice
	folder *Folder
	hash   uint64

	once      sync.Once
	explained *State
}

// Folder returns the names and bytes that the cut left.
func (s *State) Folder() *Folder { return s.folder }

// HasGap reports whether some file keeps unsynced bytes beyond others that it lost.
func (s *State) HasGap() bool {
	for id, h := range s.space.files {
		if len(h.dirty) == 0 {
			continue
		}
		left, lostEarlier := s.space.possible(id, s.choice.kept).content(s.choice.picks[s.space.firstPick[id]:]), false
		for _, r := range h.dirty {
			page := left.page(r.index)
			lost, kept := uint8(page.differing(h.live.page(r.index))), uint8(page.differing(h.durable.page(r.index)))
			if lostEarlier && kept != 0 || bits.Len8(kept) > bits.TrailingZeros8(lost)+1 {
				return true
			}
			lostEarlier = lostEarlier || lost != 0
		}
	}
	return false
}

// Needs returns [Linux] if that model allows the state, and otherwise [Posix].
func (s *State) Needs() Model { return s.explanation().space.model }

// explanation returns the same folder under the weakest model, by a choice that
// loses nothing it need not, such as the pages of a file that has no name.
func (s *State) explanation() *State {
	s.once.Do(func() {
		best := s
		if s.space.model != Linux {
			if state, allowed := s.space.LinuxState(s.folder); allowed {
				best = state
			}
		}
		for _, v := range slices.Backward(best.lost()) {
			if state := best.keeping(v); state.hash == s.hash {
				best = state
			}
		}
		s.explained = best
	})
	return s.explained
}

func (s *State) lost() []variable {
	return slices.DeleteFunc(slices.Clone(s.space.variables), func(v variable) bool { return !s.choice.loses(v) })
}

func (s *State) keeping(variables ...variable) *State {
	c := s.choice.clone()
	for _, v := range variables {
		s.space.keep(c, v)
	}
	return s.space.state(c)
}

// Smaller yields states of the same moment that lose strictly less and need no
// more than this one does, big steps first.
func (s *State) Smaller() iter.Seq[*State] {
	return func(yield func(*State) bool) {
		from := s.explanation()
		lost := from.lost()
		seen := map[uint64]bool{s.hash: true}
		offer := func(kept []variable) bool {
			state := from.keeping(kept...)
			if seen[state.hash] {
				return true
			}
			seen[state.hash] = true
			return yield(state)
		}
		// A finding that stands without the doubted pages can be proved.
		doubted := slices.DeleteFunc(slices.Clone(lost), func(v variable) bool { return !isPage(v) || !v.page.doubted })
		if !offer(doubted) {
			return
		}
		for size := len(lost); size > 0; size /= 2 {
			for kept := range slices.Chunk(lost, size) {
				if !offer(kept) {
					return
				}
			}
		}
	}
}

// RestsOnFailedSync reports whether the state loses a page that a failed sync
// left clean. That is unprovable if the file was mapped and a later sync of the
// page succeeded: a rewrite of the same bytes through the mapping cannot be
// seen, and would have saved it.
func (s *State) RestsOnFailedSync() (yes, unprovable bool) {
	cleanAfterFailedSync := func(v variable) bool { return isPage(v) && v.page.cleanAfterFailedSync() }
	if !slices.ContainsFunc(s.space.variables, cleanAfterFailedSync) {
		return false, false
	}
	for _, v := range s.explanation().lost() {
		if cleanAfterFailedSync(v) {
			yes, unprovable = true, unprovable || v.page.doubted
		}
	}
	return yes, unprovable
}
