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
	hash   uint64 // the folder's digest

	linuxOnce, explainOnce sync.Once
	linux, explained       *State
}

// Folder returns the names and bytes that the cut left.
func (s *State) Folder() *Folder { return s.folder }

// HasGap reports whether some file keeps unsynced bytes beyond others that it lost.
func (s *State) HasGap() bool {
	for id, f := range s.space.files {
		if len(f.dirty) > 0 && f.hasGap(s.space.contentOf(id, s.choice)) {
			return true
		}
	}
	return false
}

func (f *fileVersions) hasGap(left content) bool {
	lostEarlier := false
	for _, p := range f.dirty {
		page := left.page(p.index)
		lost := uint8(page.differing(f.live.page(p.index)))
		kept := uint8(page.differing(f.durable.page(p.index)))
		lastKept, firstLost := bits.Len8(kept)-1, bits.TrailingZeros8(lost)
		if lostEarlier && kept != 0 || lastKept > firstLost {
			return true
		}
		lostEarlier = lostEarlier || lost != 0
	}
	return false
}

// Needs returns [Linux] if that model allows the state, and otherwise [Posix].
func (s *State) Needs() Model {
	if s.underLinux() != nil {
		return Linux
	}
	return s.space.model
}

func (s *State) lost() []variable {
	return slices.DeleteFunc(slices.Clone(s.space.variables), func(v variable) bool { return !s.choice.loses(v) })
}

func (s *State) keeping(variables ...variable) *State {
	c := s.choice.clone()
	s.space.keep(c, variables...)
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
		// A finding that stands without the doubted losses can be proved, so that comes first.
		doubted := slices.DeleteFunc(slices.Clone(lost), func(v variable) bool { return s.space.doubtOf(v) == noDoubt })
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

// RestsOnFailedSync reports whether the state loses a page that a failed sync left
// clean, or a length that ends in one. That is unprovable if the file had a writable
// mapping and a later sync of the page succeeded: a rewrite of the same bytes through
// the mapping cannot be seen, and would have saved it. It is also unprovable if the store
// has since dropped the file from the page cache, or read past that.
func (s *State) RestsOnFailedSync() (yes, unprovable bool) {
	failed := func(v variable) bool { return s.space.failedPageOf(v) != nil }
	if !slices.ContainsFunc(s.space.variables, failed) {
		return false, false
	}
	for _, v := range s.explanation().lost() {
		if failed(v) {
			yes = true
			unprovable = unprovable || s.space.failedPageOf(v).failureDoubt != noDoubt
		}
	}
	return yes, unprovable
}

// failedPageOf returns the page, left clean by a failed sync, that keeps a variable at risk.
func (s *space) failedPageOf(v variable) *dirtyPage {
	if isEntry(v) || isPage(v) && !v.page.cleanAfterFailedSync() {
		return nil
	}
	if isPage(v) {
		return v.page
	}
	f := s.files[v.file]
	for _, grown := range f.growths {
		if failed := f.failedEndOf(grown); failed != nil {
			return failed
		}
	}
	return nil
}

var doubtReasons = map[doubt]string{
	rewrittenUnseen: "it loses a page that a failed sync left clean, but the store may have written the same bytes again through a mapping, which cannot be seen",
	writtenUnseen:   "it loses a page that was changed by no call that the supervisor saw, so a sync may have covered it",
	syncedOutside:   "it loses bytes of a file that was moved or linked in from outside the folder, where they may have been synced",
	readFromDisk: "it loses a page that a failed sync left clean, after which the store dropped that file from the page cache or read it with O_DIRECT, " +
		"and was shown the lost bytes, where Linux would have shown those on the disk",
}

// Unprovable says why the recorder cannot be sure that a power cut could leave this
// state, or returns "" if it is sure. A finding on such a state is undecided.
func (s *State) Unprovable() string {
	doubted := func(v variable) bool { return s.space.doubtOf(v) != noDoubt }
	if !slices.ContainsFunc(s.space.variables, doubted) {
		return ""
	}
	lost := s.explanation().lost()
	first := slices.IndexFunc(lost, doubted)
	if first < 0 {
		return ""
	}
	return doubtReasons[s.space.doubtOf(lost[first])]
}

func (s *space) doubtOf(v variable) doubt {
	if isEntry(v) {
		return noDoubt
	}
	f, failed := s.files[v.file], s.failedPageOf(v)
	if !isPage(v) { // a length is saved along with the page in which it ends
		for _, grown := range f.growths {
			if i, found := searchDirty(f.dirty, pagesIn(grown.size)-1); found && f.dirty[i].failureDoubt != noDoubt {
				return f.dirty[i].failureDoubt
			}
		}
	}
	switch {
	case isPage(v) && v.page.failureDoubt != noDoubt:
		return v.page.failureDoubt
	case failed != nil && failed.doubt != noDoubt:
		return failed.doubt
	case isPage(v) && v.page.doubt != noDoubt:
		return v.page.doubt
	case isPage(v) && v.page.versions[0].tick <= f.arrived, !isPage(v) && f.growths[0].tick <= f.arrived:
		return syncedOutside
	}
	return noDoubt
}
