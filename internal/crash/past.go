package crash

import (
	"slices"
	"sync"

	"example.com/commitlab/faults/disk"
	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/property"
)

// past is how a folder came to be as it is. It is never changed, only extended.
type past struct {
	history []property.Event
	blows   []blow // one for each PowerCut and Damaged event
}

// blow is what a power cut or an act of damage did to the folder.
type blow struct {
	state  *disk.State // of a modelled cut, from which the rest follows when needed
	live   *disk.Folder
	losses []crashresult.Loss
}

func (p past) with(event property.Event, blows ...blow) past {
	return past{append(slices.Clip(p.history), event), append(slices.Clip(p.blows), blows...)}
}

func (p past) has(kinds ...property.Kind) bool {
	return slices.ContainsFunc(p.history, func(e property.Event) bool { return slices.Contains(kinds, e.Kind) })
}

// vouchedFor reports whether the store has answered for all that it holds, with
// no I/O error on the way: only then can damage be told from a crash.
func (p past) vouchedFor() bool {
	if p.has(property.SyncFailed, property.WriteFailed) {
		return false
	}
	for _, event := range slices.Backward(p.history) {
		if event.Kind != property.Killed {
			return event.Kind == property.Synced || event.Kind == property.Closed
		}
	}
	return false
}

const whyUnprovable = "it rests on pages that the store may have written again through a mapping, unseen, after a failed sync"

// unprovable reports whether a cut lost a page that the store may have rewritten unseen.
func (p past) unprovable() bool {
	return slices.ContainsFunc(p.blows, func(b blow) bool {
		if b.state == nil {
			return false
		}
		_, unprovable := b.state.RestsOnFailedSync()
		return unprovable
	})
}

// needsNone is the disk model of a violation with no power cut in it.
const needsNone = "none"

// needs returns the weakest disk model that allows every cut.
func (p past) needs(subject *subject) string {
	switch {
	case !p.has(property.PowerCut):
		return needsNone
	case subject.disk == DiskKernel:
		return DiskKernel
	case slices.ContainsFunc(p.blows, func(b blow) bool { return b.state != nil && b.state.Needs() == disk.Posix }):
		return string(disk.Posix)
	}
	return string(disk.Linux)
}

// needsLessThan reports whether this past gets by with a weaker disk model than needs.
func (p past) needsLessThan(needs string, subject *subject) bool {
	if needs == string(disk.Posix) {
		return p.needs(subject) != needs
	}
	return needs != needsNone && !p.has(property.PowerCut)
}

func (p past) losses() [][]crashresult.Loss {
	all := make([][]crashresult.Loss, len(p.blows))
	for i, b := range p.blows {
		if all[i] = b.losses; b.state == nil {
			continue
		}
		for _, loss := range b.state.Losses() {
			file, _ := b.live.File(loss.File)
			all[i] = append(all[i], crashresult.Loss{
				Kind: loss.Kind, File: loss.File, Offset: loss.Offset, Length: loss.Length, FileBytes: file.Size(), Text: loss.String(),
			})
		}
	}
	return all
}

// journal is a past that is being written, by several goroutines.
type journal struct {
	mu   sync.Mutex
	past past
}

func newJournal(start past) *journal {
	start.history = slices.Clip(start.history)
	return &journal{past: start}
}

func (j *journal) add(events ...property.Event) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.past.history = append(j.past.history, events...)
}

func (j *journal) now() past {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.past
}

// moment is an instant of a session at which the power could go.
type moment struct {
	*disk.Moment
	past  past
	where string
}

// cut returns the past after a power cut that leaves state.
func (m moment) cut(state *disk.State) past {
	event := property.Event{Kind: property.PowerCut, Detail: m.where}
	if m.past.has(property.SyncFailed) {
		event.LostFailedSync, _ = state.RestsOnFailedSync()
	}
	return m.past.with(event, blow{state: state, live: m.Live()})
}
