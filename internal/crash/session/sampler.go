package session

import (
	"math/rand/v2"

	"example.com/commitlab/faults/supervisor"
)

// Sampler chooses the moments of a session. It is asked one question at a time.
type Sampler interface {
	// AtCall reports whether to take a moment before this call has any effect.
	// The moment would have this Kind.
	AtCall(call Call, kind string) bool
	// BetweenSteps reports whether to take a moment after the open and after each
	// step, and when the process has died.
	BetweenSteps() bool
}

// NoMoments is the sampler for a real disk, which can only be cut as it is now.
type NoMoments struct{}

// AtCall implements [Sampler].
func (NoMoments) AtCall(Call, string) bool { return false }

// BetweenSteps implements [Sampler].
func (NoMoments) BetweenSteps() bool { return false }

// RandomMoments returns a sampler that takes every moment between steps, and a
// random few at calls.
//
// A moment stops the store and reads its folder, and a session's length is not
// known in advance. So the chance of taking the n-th call falls as density/n: each
// doubling of the session's length then costs about the same number of moments.
// If weight is not nil, it scales the chance for each kind of moment.
func RandomMoments(seed uint64, density int, weight func(kind string) float64) Sampler {
	return &randomMoments{rng: rand.New(rand.NewPCG(seed, 0)), density: float64(density), weight: weight}
}

type randomMoments struct {
	rng     *rand.Rand
	density float64
	weight  func(kind string) float64
	calls   float64
}

func (s *randomMoments) AtCall(call Call, kind string) bool {
	// Writes are most of the calls, and the moments at two in a row differ little.
	share := 1.0
	if call.Op == supervisor.Write {
		share = 0.25
	}
	// Counting from here, and not from 0, keeps the first calls from all being taken.
	const headStart = 20
	s.calls += share
	chance := share * s.density / (headStart + s.calls)
	if s.weight != nil {
		chance *= s.weight(kind)
	}
	return s.rng.Float64() < chance
}

func (*randomMoments) BetweenSteps() bool { return true }

// FirstOfEachKind returns a sampler that takes the first moment of each kind, and those
// that others takes. It suits a program, whose few calls of note may follow a million writes.
func FirstOfEachKind(others Sampler) Sampler { return firstOfEachKind{others, map[string]bool{}} }

type firstOfEachKind struct {
	Sampler
	seen map[string]bool
}

func (s firstOfEachKind) AtCall(call Call, kind string) bool {
	const mostKinds = 256
	if len(s.seen) < mostKinds && !s.seen[kind] {
		s.seen[kind] = true
		return true
	}
	return s.Sampler.AtCall(call, kind)
}
