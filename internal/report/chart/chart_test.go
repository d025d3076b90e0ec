package chart

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"example.com/commitlab/internal/text/units"
)

func TestTicksEncloseTheData(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		low := math.Pow(10, float64(rng.IntN(72)-36)/4)
		high := low * math.Pow(10, float64(rng.IntN(36))/4)
		for _, ticks := range [][]float64{logTicks(low, high), linearTicks(high)} {
			if n := len(ticks); n < 2 || n > maxTicks+2 || ticks[0] > low || ticks[n-1] < high {
				t.Fatalf("%g to %g: ticks %g", low, high, ticks)
			}
		}
	}
}

func TestLines(t *testing.T) {
	x, y := Axis{Format: units.Count}, Axis{Log: true, Format: units.Duration}
	stall := []Point{{X: 0, Y: 1500}, {X: 1000, Y: 0}, {X: 2000, Y: 4000}, {X: 2500, Y: 3000}}
	if got := stretches(stall, x, y); len(got) != 2 || len(got[1]) != 2 {
		t.Errorf("a point off the scale should leave a gap: got %v", got)
	}
	svg := Lines(x, y, []Line{{Pen: 1, Points: stall}})
	for _, want := range []string{">2.5 k<", ">500<", ">5 µs<", "var(--series-1)"} {
		if !strings.Contains(svg, want) {
			t.Errorf("no %q in %s", want, svg)
		}
	}
	if strings.Contains(svg, "#") {
		t.Errorf("a colour does not follow the page's scheme: %s", svg)
	}
	if svg := Lines(x, y, []Line{{Points: []Point{{X: 1, Y: math.NaN()}, {X: math.Inf(1), Y: 1}}}}); svg != "" {
		t.Errorf("nothing to show, but got %s", svg)
	}
}

func TestPensDifferWithoutColour(t *testing.T) {
	seen := map[string]Pen{}
	for pen := range Pen(15) {
		shape := strings.ReplaceAll(pen.Swatch(), fmt.Sprint("--series-", pen.Colour()), "")
		if other, taken := seen[shape]; taken {
			t.Errorf("pens %d and %d differ by colour alone", other, pen)
		}
		seen[shape] = pen
	}
}
