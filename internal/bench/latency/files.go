package latency

import (
	"bytes"
	"errors"
	"os"
	"time"

	hdr "github.com/HdrHistogram/hdrhistogram-go"
)

// Tagged is an entry of a histogram log. Its Tag may be empty.
type Tagged struct {
	Tag string
	*Histogram
}

// WriteLog writes a .hlog file of histograms that all cover the same time.
// Empty ones are left out.
func WriteLog(path string, start time.Time, length time.Duration, entries ...Tagged) error {
	var text bytes.Buffer
	log := hdr.NewHistogramLogWriter(&text)
	base := start.Truncate(time.Second).UnixMilli() // the header holds whole seconds
	log.SetBaseTime(base)
	err := errors.Join(log.OutputLogFormatVersion(), log.OutputStartTime(base), log.OutputBaseTime(base), log.OutputLegend())
	for _, entry := range entries {
		if entry.Count() == 0 {
			continue
		}
		entry.counts.SetTag(entry.Tag)
		entry.counts.SetStartTimeMs(start.UnixMilli())
		entry.counts.SetEndTimeMs(start.Add(length).UnixMilli())
		err = errors.Join(err, log.OutputIntervalHistogram(entry.counts))
	}
	if err != nil {
		return err
	}
	return os.WriteFile(path, text.Bytes(), 0o644)
}

// WriteDistribution writes a .hgrm file, in microseconds.
func (h *Histogram) WriteDistribution(path string) error {
	const ticksPerHalving, nsPerUnit = 5, 1000
	var text bytes.Buffer
	if _, err := h.counts.PercentilesPrint(&text, ticksPerHalving, nsPerUnit); err != nil {
		return err
	}
	return os.WriteFile(path, text.Bytes(), 0o644)
}
