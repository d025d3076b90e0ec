package report

import (
	"example.com/commitlab/faults/disk"
	crashresult "example.com/commitlab/internal/crash/result"
)

// strip is a file drawn from its first byte to its last, with what a fault took.
type strip struct {
	File   string
	Bytes  int64 // 0 if its length is not known
	Spans  []span
	Losses []crashresult.Loss
}

// span is a stretch of a strip, in percent of its length.
type span struct{ Start, Width float64 }

func strips(losses []crashresult.Loss) []strip {
	var files []strip
	index := map[string]int{}
	for _, loss := range losses {
		i, seen := index[loss.File]
		if !seen {
			i = len(files)
			index[loss.File] = i
			files = append(files, strip{File: loss.File})
		}
		files[i].Losses = append(files[i].Losses, loss)
		files[i].Bytes = max(files[i].Bytes, loss.FileBytes)
	}
	for i := range files {
		files[i].placeSpans()
	}
	return files
}

func (s *strip) placeSpans() {
	if s.Bytes <= 0 {
		return
	}
	place := func(offset float64) float64 { return min(max(100*offset/float64(s.Bytes), 0), 100) }
	for _, loss := range s.Losses {
		switch {
		case loss.Kind == disk.LostName:
			s.Spans = append(s.Spans, span{0, 100})
		case loss.Length > 0 && loss.Kind != disk.LostResize: // whose Length is not that of a range
			start := place(float64(loss.Offset))
			s.Spans = append(s.Spans, span{start, place(float64(loss.Offset)+float64(loss.Length)) - start})
		}
	}
}

// PageWidth returns the percent of the strip that one page takes, or 100 if there
// are too many pages to draw.
func (s strip) PageWidth() float64 {
	const maxPages = 64
	if s.Bytes > maxPages*disk.PageSize {
		return 100
	}
	return 100 * disk.PageSize / float64(s.Bytes)
}
