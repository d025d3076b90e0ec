package crash

import (
	"slices"
	"sync"
)

const maxDoubts = 8

// doubts are the reasons why a search cannot say that its target held. The zero
// value is empty, and it is safe for concurrent use.
type doubts struct {
	mu    sync.Mutex
	texts []string
}

// add keeps one doubt for each first line, as the rest is a driver's output, which varies.
func (d *doubts) add(texts ...string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, text := range texts {
		said := slices.ContainsFunc(d.texts, func(other string) bool { return firstLine(other) == firstLine(text) })
		if !said && len(d.texts) < maxDoubts {
			d.texts = append(d.texts, text)
		}
	}
}

func (d *doubts) list() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.texts)
}
