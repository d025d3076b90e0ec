package bench

import (
	"fmt"
	"os"
	"path/filepath"

	"example.com/commitlab/internal/bench/latency"
	"example.com/commitlab/internal/bench/render"
	benchresult "example.com/commitlab/internal/bench/result"
	"example.com/commitlab/internal/resultfile"
)

// outFolder writes the files in --out. A file that cannot be written stops nothing
// and costs no score, because the figures are in memory and can still be printed.
// The failure is kept for finish to report.
type outFolder struct {
	dir      string
	firstErr error // the later ones nearly always have the same cause
}

// checkpoint saves the result so far, which is what remains if the harness is killed.
// Its failure is not kept, since finish writes the same file again.
func (o *outFolder) checkpoint(result *benchresult.Bench) {
	_ = resultfile.Write(filepath.Join(o.dir, resultfile.FileName), result)
}

// writeHistograms writes a repetition's .hlog file, and returns its name or "".
func (o *outFolder) writeHistograms(caseName string, done outcome) string {
	name := fmt.Sprintf("%s-%d.hlog", caseName, done.row.Repetition)
	m := done.measured
	return o.write(name, func(path string) error {
		return latency.WriteLog(path, done.began, m.elapsed,
			latency.Tagged{Histogram: m.append},
			latency.Tagged{Tag: "service", Histogram: m.service},
			latency.Tagged{Tag: "end_to_end", Histogram: m.endToEnd},
			latency.Tagged{Tag: "pacer_late", Histogram: m.pacerLate})
	})
}

// writeDistribution writes a case's .hgrm file, and returns its name or "".
func (o *outFolder) writeDistribution(caseName string, appends *latency.Histogram) string {
	return o.write(caseName+".hgrm", appends.WriteDistribution)
}

// write returns the name if the file was written whole, and otherwise "".
func (o *outFolder) write(name string, writeTo func(path string) error) string {
	path := filepath.Join(o.dir, name)
	if err := writeTo(path); err != nil {
		o.keep(err)
		_ = os.Remove(path) // half a file would only take the space that result.json needs
		return ""
	}
	return name
}

func (o *outFolder) keep(err error) {
	if o.firstErr == nil {
		o.firstErr = err
	}
}

// finish writes the result in each of its formats, and says if anything went unsaved.
func (o *outFolder) finish(result *benchresult.Bench) error {
	resultErr := resultfile.Write(filepath.Join(o.dir, resultfile.FileName), result)
	o.keep(render.WriteFiles(o.dir, result))
	switch {
	case resultErr != nil:
		return fmt.Errorf("the result was not saved: %w", resultErr)
	case o.firstErr != nil:
		return fmt.Errorf("%s was saved, but not every file beside it: %w", resultfile.FileName, o.firstErr)
	}
	return nil
}
