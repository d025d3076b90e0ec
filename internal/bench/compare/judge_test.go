package compare

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"
)

// exactP tries every way of dealing the values out to the two sides.
func exactP(a, b []float64) float64 {
	all := slices.Concat(a, b)
	wins := func(inA uint) (u float64) {
		for i, x := range all {
			for j, y := range all {
				if inA>>i&1 == 1 && inA>>j&1 == 0 {
					u += float64(map[bool]int{true: 2}[x > y] + map[bool]int{true: 1}[x == y])
				}
			}
		}
		return u
	}
	var ways, atMost, atLeast float64
	observed := wins(1<<len(a) - 1)
	for inA := range uint(1) << len(all) {
		if bits.OnesCount(inA) != len(a) {
			continue
		}
		ways++
		u := wins(inA)
		if u <= observed {
			atMost++
		}
		if u >= observed {
			atLeast++
		}
	}
	return min(1, 2*min(atMost, atLeast)/ways)
}

func TestThePValueIsExactWithTiesAndUnequalRuns(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 3))
	draw := func(levels int) []float64 {
		values := make([]float64, 3+rng.IntN(4))
		for i := range values {
			values[i] = float64(rng.IntN(levels))
		}
		return values
	}
	for range 60 {
		levels := 1 + rng.IntN(6)
		a, b := draw(levels), draw(levels+rng.IntN(3))
		if got, want := pValue(a, b), exactP(a, b); math.Abs(got-want) > 1e-9 {
			t.Errorf("%v against %v: got %v, want %v", a, b, got, want)
		}
	}
}
