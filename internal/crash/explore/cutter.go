package explore

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"path/filepath"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/internal/crash/session"
)

// PowerCutter turns moments into crash states: by the disk model, or on a real kernel.
type PowerCutter interface {
	// Place writes folder, all of it durable, where this cutter can cut its power.
	// A store never gets a path twice, in case an abandoned one still has work in hand.
	Place(folder *disk.Folder) (dir string, err error)

	// UsesMoments reports whether it is worth stopping a store to take moments.
	UsesMoments() bool

	// Cut returns the one state with which a chain goes on after a session that
	// ran in dir and ended in a power cut. No recorder may be following dir.
	Cut(dir string, outcome session.Outcome, seed uint64) (CrashState, error)

	// States yields the states that a cut at an earlier moment could have left.
	States(moment session.Moment, seed uint64) iter.Seq[*disk.State]
}

// CrashState is a folder that a crash left, and how it came to be.
type CrashState struct {
	Folder  *disk.Folder
	History session.History

	cut *modelledCut // It is set if the model made the state.
}

// paths gives out the paths of store folders.
type paths struct {
	parent string
	used   int

	// fixed is for a command. It leaves no process behind, and its program may save its own path.
	fixed bool
}

func (p *paths) next() string {
	if !p.fixed {
		p.used++
	}
	return filepath.Join(p.parent, fmt.Sprint("store", p.used))
}

// modelCutter works out what a cut could leave, and cuts nothing.
type modelCutter struct {
	model disk.Model
	paths paths
}

func (c *modelCutter) Place(folder *disk.Folder) (string, error) {
	dir := c.paths.next()
	return dir, folder.WriteTo(dir) // A recorder takes what it first finds as durable.
}

func (*modelCutter) UsesMoments() bool { return true }

func (c *modelCutter) States(moment session.Moment, seed uint64) iter.Seq[*disk.State] {
	return moment.Disk.States(c.model, seed)
}

// Cut takes the last moment half of the time, since that keeps all of the session's
// work for the rest of the chain, and otherwise any moment.
func (c *modelCutter) Cut(dir string, outcome session.Outcome, seed uint64) (CrashState, error) {
	moments := outcome.Moments
	if len(moments) == 0 { // The session was not supervised, so nothing is known to be at risk.
		folder, err := disk.ReadFolder(dir)
		return CrashState{Folder: folder, History: outcome.History}, err
	}
	rng := rand.New(rand.NewPCG(seed, 1))
	cut := &modelledCut{moment: moments[len(moments)-1]}
	if rng.IntN(2) == 0 {
		cut.moment = moments[rng.IntN(len(moments))]
	}
	// A moment may have millions of states and yields the most telling first, so
	// this is a reservoir sample of the first few.
	const firstFew = 24
	considered := 0
	for state := range c.States(cut.moment, seed) {
		considered++
		if rng.IntN(considered) == 0 {
			cut.state = state
		}
		if considered == firstFew {
			break
		}
	}
	return CrashState{Folder: cut.state.Folder(), History: cut.moment.After(cut.state), cut: cut}, nil
}
