package chart

import (
	"math"
	"regexp"
	"slices"

	"gonum.org/v1/plot"
)

// Axis is linear from zero, or logarithmic. Its texts are the harness's own.
type Axis struct {
	Title  string // shown for x only: the figure's caption names y
	Log    bool
	Format func(float64) string

	// Ticks are the values to label, in rising order, if their labels would not touch.
	Ticks []float64
}

// No measurement is outside these bounds, which keep the tick arithmetic finite.
const smallest, largest = 1e-9, 1e18

// maxTicks fit along an axis without touching.
const maxTicks = 7

func (a Axis) shows(value float64) bool {
	return value >= smallest && value <= largest || value == 0 && !a.Log
}

// apply styles an axis whose range is that of the data. With roundUp, it ends on a tick.
func (a Axis) apply(axis *plot.Axis, roundUp bool) {
	values := slices.DeleteFunc(slices.Clone(a.Ticks), func(value float64) bool { return !a.shows(value) })
	switch {
	case a.spacious(values):
	case a.Log:
		values = logTicks(axis.Min, axis.Max)
	default:
		values = linearTicks(axis.Max)
		if !roundUp && axis.Max > 0 {
			values = slices.DeleteFunc(values, func(value float64) bool { return value > axis.Max*1.05 })
		}
	}
	axis.Min, axis.Max = min(axis.Min, values[0]), max(axis.Max, values[len(values)-1])
	if a.Log {
		axis.Scale = plot.LogScale{}
	}
	var ticks plot.ConstantTicks
	for _, value := range values {
		ticks = append(ticks, plot.Tick{Value: value, Label: idleZeros.ReplaceAllString(a.Format(value), "$1$2")})
	}
	axis.Tick.Marker = ticks
	axis.Padding = 3
	// The grid marks the ticks, so the axis draws no lines of its own.
	axis.Width, axis.Tick.Width, axis.Tick.Length = 0, 0, 0
	axis.Tick.Label.Font, axis.Tick.Label.Color = textStyle(11, mutedColour).Font, mutedColour
	axis.Label.TextStyle.Font, axis.Label.TextStyle.Color = axis.Tick.Label.Font, mutedColour
	axis.Label.Padding = 4
}

// spacious reports whether the ticks lie far enough apart for each to have a label.
func (a Axis) spacious(ticks []float64) bool {
	if len(ticks) < 2 {
		return false
	}
	position := func(i int) float64 {
		if a.Log {
			return math.Log(ticks[i])
		}
		return ticks[i]
	}
	for i := 1; i < len(ticks); i++ {
		if position(i)-position(i-1) <= (position(len(ticks)-1)-position(0))/maxTicks {
			return false
		}
	}
	return true
}

// idleZeros matches the decimals that a round number does not need, as in "2.50 k".
var idleZeros = regexp.MustCompile(`(?:\.0+|(\.\d*[1-9])0+)(\D|$)`)

// linearTicks returns a few round values from zero to at least high.
func linearTicks(high float64) []float64 {
	if high <= 0 {
		return []float64{0, 1}
	}
	decade := math.Pow(10, math.Floor(math.Log10(high/5)))
	steps := []float64{decade, 2 * decade, 5 * decade, 10 * decade}
	step := steps[slices.IndexFunc(steps, func(step float64) bool { return step*5.001 >= high })]
	ticks := []float64{0}
	for ticks[len(ticks)-1] < high {
		ticks = append(ticks, step*float64(len(ticks)))
	}
	return ticks
}

// logTicks returns round values that enclose low and high: 1, 2, 5, 10 over a
// narrow range, and powers of ten, or of a hundred, over a wide one.
func logTicks(low, high float64) []float64 {
	first, last := int(math.Floor(math.Log10(low)))-1, int(math.Ceil(math.Log10(high)))+1
	enclosing := func(stride int, multiples ...float64) []float64 {
		var ticks []float64
		for power := first; power < last+stride; power += stride {
			for _, multiple := range multiples {
				tick := multiple * math.Pow10(power)
				if tick <= low {
					ticks = ticks[:0]
				}
				ticks = append(ticks, tick)
				if tick >= high && len(ticks) > 1 {
					return ticks
				}
			}
		}
		return ticks
	}
	ticks := enclosing(1, 1, 2, 5)
	for stride := 1; len(ticks) > maxTicks+min(stride-1, 2); stride++ {
		ticks = enclosing(stride, 1)
	}
	return ticks
}
