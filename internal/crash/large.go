package crash

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/internal/scratch"
	"example.com/commitlab/internal/text/units"
)

// largeTurns says when a search runs a large scenario. One of them can take as long as
// thousands of ordinary states, so they wait until the ordinary ones have had a start,
// run one at a time, and get a fixed share of the time. It is safe for concurrent use.
type largeTurns struct {
	generator *scenario.Generator // It is nil for a command, which has only one size.

	mu      sync.Mutex
	running bool
	spent   time.Duration
	turns   int
	ran     []scenario.Large
	skipped map[scenario.Large]string
}

const (
	statesBeforeLarge = 3000
	largeShareOfTime  = 0.1 // It is a share of one worker's time.
)

// roomFor is the free space that a large scenario may need. A store's default files
// often have a gigabyte each, and it prepares the next before the last is full.
func roomFor(way scenario.Large) int64 {
	if way == scenario.DefaultFiles {
		return 8 * scratch.Roomy
	}
	return scratch.Roomy / 2
}

// begin returns the way in which the next scenario is to be large, if it is time for one.
// The caller must then call end.
func (l *largeTurns) begin(states int64, elapsed time.Duration, dir string) (scenario.Large, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.generator == nil || l.running || states < statesBeforeLarge || l.spent.Seconds() > largeShareOfTime*elapsed.Seconds() {
		return "", false
	}
	ways := scenario.AllLarge()
	way := ways[l.turns%len(ways)]
	l.turns++
	if l.skipped[way] != "" {
		return "", false
	}
	if free := scratch.Usable(dir); free < roomFor(way) {
		l.skip(way, fmt.Sprintf("they may need %s, and %s is free", units.Bytes(float64(roomFor(way))), units.Bytes(float64(free))))
		return "", false
	}
	l.running = true
	return way, true
}

// end records a large scenario. One that could not be run says nothing against the
// store, which may simply not fit the machine at this size, so that way is given up.
func (l *largeTurns) end(way scenario.Large, took time.Duration, finished bool, failure error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.running = false
	l.spent += took
	switch {
	case failure != nil:
		l.skip(way, "one could not be run here: "+firstLine(failure.Error()))
	case finished && !slices.Contains(l.ran, way):
		l.ran = append(l.ran, way)
	}
}

func (l *largeTurns) skip(way scenario.Large, why string) {
	if l.skipped == nil {
		l.skipped = map[scenario.Large]string{}
	}
	l.skipped[way] = why
}

// notCovered lists the large scenarios that were left out.
func (l *largeTurns) notCovered() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.generator == nil {
		return nil
	}
	var notes []string
	for _, way := range scenario.AllLarge() {
		if why := l.skipped[way]; why != "" {
			notes = append(notes, fmt.Sprintf("scenarios with %s: %s", way, why))
		} else if !slices.Contains(l.ran, way) {
			notes = append(notes, fmt.Sprintf("scenarios with %s: the run was too short for one", way))
		}
	}
	return notes
}
