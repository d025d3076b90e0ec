package session

import (
	"math/rand/v2"

	"example.com/commitlab/faults/supervisor"
)

// Sampler chooses the moments of a session. It is asked one question at a time.
type Sampler interface {
	// AtCall reports whether to take a moment before this call has any effect.
	AtCall(Call) bool
	// BetweenSteps reports whether to take a moment after the open and after each
	// step, and when the process has died.
	BetweenSteps() bool
}

// NoMoments is the sampler for a real disk, which can only be cut as it is now.
type NoMoments struct{}

// AtCall implements [Sampler].
func (NoMoments) AtCall(Call) bool { return false }

// BetweenSteps implements [Sampler].
func (NoMoments) BetweenSteps() bool { return false }

// RandomMoments returns a sampler that takes every moment between steps, and a
// random few at calls.
//
// A moment stops the store and reads its folder, and a session's length is not
// known in advance. So the chance of taking the n-th call falls as density/n: each
// doubling of the session's length then costs about the same number of moments.
func RandomMoments(seed uint64, density int) Sampler {
	return &randomMoments{rng: rand.New(rand.NewPCG(seed, 0)), density: density}
}

type randomMoments struct {
	rng        *rand.Rand
	density    int
	candidates int
}

func (s *randomMoments) AtCall(call Call) bool {
	// Writes are most of the calls, and the moments at two in a row differ little.
	const writesPerCandidate = 4
	if call.Op == supervisor.Write && s.rng.IntN(writesPerCandidate) > 0 {
		return false
	}
	// Counting from here, and not from 0, keeps the first calls from all being taken.
	const headStart = 20
	s.candidates++
	return s.rng.IntN(headStart+s.candidates) < s.density
}

func (*randomMoments) BetweenSteps() bool { return true }
