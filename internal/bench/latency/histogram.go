// Package latency records nanoseconds in HDR histograms, and writes them in the
// formats that other HdrHistogram tools read.
package latency

import (
	"math"
	"time"

	hdr "github.com/HdrHistogram/hdrhistogram-go"

	benchresult "example.com/commitlab/internal/bench/result"
)

const (
	highestNS = int64(time.Hour)

	curveNines         = 5 // out to p99.999
	curvePointsPerNine = 10
)

// Histogram holds latencies from 0 to an hour, to three significant digits. It
// is for one goroutine.
type Histogram struct {
	counts  *hdr.Histogram
	clamped int64
}

// New returns an empty histogram.
func New() *Histogram { return &Histogram{counts: hdr.New(1, highestNS, 3)} }

// Record adds a latency n times. One out of range is clamped, and counted as such.
func (h *Histogram) Record(ns, n int64) {
	if ns < 0 || ns > highestNS {
		ns = min(max(ns, 0), highestNS)
		h.clamped += n
	}
	_ = h.counts.RecordValues(ns, n) // it is in range
}

// Add adds all that other holds.
func (h *Histogram) Add(other *Histogram) {
	h.counts.Merge(other.counts)
	h.clamped += other.clamped
}

// Reset empties the histogram.
func (h *Histogram) Reset() {
	h.counts.Reset()
	h.clamped = 0
}

// Count returns how many latencies were recorded.
func (h *Histogram) Count() int64 { return h.counts.TotalCount() }

// Summary returns the usual percentiles.
func (h *Histogram) Summary() benchresult.Latency {
	if h.Count() == 0 {
		return benchresult.Latency{}
	}
	at := h.counts.ValueAtPercentilesSlice([]float64{50, 90, 99, 99.9, 99.99})
	return benchresult.Latency{
		P50: at[0], P90: at[1], P99: at[2], P999: at[3], P9999: at[4],
		Max: h.counts.Max(), Count: h.Count(), Clamped: h.clamped,
	}
}

// Curve returns percentiles evenly spaced in the number of nines, as far as
// there are samples beyond them.
func (h *Histogram) Curve() []benchresult.Percentile {
	var curve []benchresult.Percentile
	for point := range curveNines*curvePointsPerNine + 1 {
		oneIn := math.Pow(10, float64(point)/curvePointsPerNine)
		if math.Round(oneIn) > float64(h.Count()) {
			break
		}
		percent := math.Round(1e8-1e8/oneIn) / 1e6
		curve = append(curve, benchresult.Percentile{Percent: percent, NS: h.counts.ValueAtPercentile(percent)})
	}
	return curve
}

// Bins returns the distribution in steps of 1, 2, 5, 10 and so on, from the first
// bin that holds anything to the last.
func (h *Histogram) Bins() (bins []benchresult.Bin) {
	edge, step := int64(1), 0
	for _, bar := range h.counts.Distribution() {
		if bar.Count == 0 {
			continue
		}
		for bar.From >= edge {
			// The edge grows by 2, 2.5 and 2 in turn.
			edge = edge * [...]int64{4, 5, 4}[step%3] / 2
			step++
			if len(bins) > 0 {
				bins = append(bins, benchresult.Bin{BelowNS: edge})
			}
		}
		if len(bins) == 0 {
			bins = append(bins, benchresult.Bin{BelowNS: edge})
		}
		bins[len(bins)-1].Count += bar.Count
	}
	return bins
}
