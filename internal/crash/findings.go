package crash

import (
	"cmp"
	"fmt"
	"maps"
	"math/bits"
	"slices"
	"sync"

	"example.com/commitlab/internal/crash/explore"
	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/internal/crash/target"
)

const (
	maxGroups   = 128
	maxAttempts = 5 // So many examples of one group are put to a fresh process.
)

// findings groups a search's violations by signature and cause. It is safe for concurrent use.
//
// A bug shows thousands of times, and a diagnosis costs dozens of recoveries. So a finding
// that has all that an earlier one with its signature needed is counted with that one.
// Only the others, and a sample of the rest, are diagnosed. The sample is taken from
// each look that findings have before they are shrunk, so that a common bug cannot crowd out a rare one.
type findings struct {
	target *target.Target
	known  []string

	mu         sync.Mutex
	groups     []*group
	overflowed bool
	looks      map[look]uint64 // It counts the findings that were taken for familiar.

	hangClaimed bool
	hang        *crashresult.Violation

	// needSurvivor has the signatures that showed only because a crashed process was
	// kept alive. Scenarios that began before that was known may still report them.
	needSurvivor map[string]bool
}

// look is how a finding appears with all its faults and losses.
type look struct{ signature, cause string }

// group is all the findings with one signature and one cause.
type group struct {
	signature, cause string
	marks, simpler   []string // See [explore.Finding] and its Diagnosis.

	occurrences, atStake int64
	first                sighting

	example *crashresult.Violation // It is nil until one has been confirmed.
	finding *explore.Finding       // The example was made from this.
	doubt   string                 // It says why none has been confirmed.

	inTriage bool
	// Unprovable examples are counted apart, so that they cannot crowd out a proof.
	attempts, unprovableAttempts int
}

// sighting is a finding as the search met it, before anything was taken out of it.
type sighting struct {
	states  int64
	seconds float64
	atStake int64
}

func newFindings(t *target.Target, known []string) *findings {
	return &findings{target: t, known: known, looks: map[look]uint64{}, needSurvivor: map[string]bool{}}
}

func (g *group) count(seen sighting) {
	g.occurrences++
	g.atStake = max(g.atStake, seen.atStake)
}

func (g *group) isAmong(known []string) bool {
	return crashresult.Violation{Signature: g.signature, Cause: g.cause}.IsAmong(known)
}

// wants reports whether a finding would make a better example than the group has: it
// needs fewer faults, or asks less of the disk.
func (g *group) wants(f *explore.Finding, t *target.Target) bool {
	if g.inTriage || *g.attemptsLike(f) == maxAttempts {
		return false
	}
	return g.example == nil || f.AsksLessThan(explore.DemandOf(*g.example), t)
}

func (g *group) attemptsLike(f *explore.Finding) *int {
	if f.Unprovable() != "" {
		return &g.unprovableAttempts
	}
	return &g.attempts
}

// countIfFamiliar counts a finding with earlier ones and returns true, unless it is to be diagnosed.
// With no time to spare, that is only done where the verdict may depend on it.
func (fs *findings) countIfFamiliar(f *explore.Finding, seen sighting, spare spareTime) bool {
	timeToSpare := spare > noTime
	signature, possible := f.Violation.Signature, f.PossibleCauses()
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if fs.needSurvivor[signature] && !f.Case.Isolated {
		return true
	}
	var commonest *group
	for _, g := range fs.groups {
		if !explore.MayComeDownTo(signature, g.signature) {
			continue
		}
		if slices.ContainsFunc(g.marks, func(mark string) bool { return slices.Contains(possible, mark) }) {
			if fs.isSampled(look{signature, possible[0]}, spare) || g.wants(f, fs.target) && (timeToSpare || g.example == nil) {
				return false
			}
			g.count(seen)
			return true
		}
		if g.signature == signature && (commonest == nil || g.occurrences > commonest.occurrences) {
			commonest = g
		}
	}
	if commonest == nil || timeToSpare || !fs.isDecided(signature) {
		return false
	}
	commonest.count(seen)
	return true
}

// isSampled picks the first, second, fourth and so on of the findings with one look. With no
// time to spare it picks only the first, and only while the verdict may depend on it.
//
// That alone would make a long run hardly better than a short one at finding a new cause
// behind a known one. So with much time to spare it picks all on which the verdict may depend.
func (fs *findings) isSampled(l look, spare spareTime) bool {
	fs.looks[l]++
	matters := !fs.isDecided(l.signature)
	if spare == noTime {
		return fs.looks[l] == 1 && matters
	}
	return bits.OnesCount64(fs.looks[l]) == 1 || spare == muchTime && matters
}

// isDecided reports whether another cause of this signature would leave the verdict as it is.
func (fs *findings) isDecided(signature string) bool {
	return slices.Contains(fs.known, signature) ||
		slices.ContainsFunc(fs.groups, func(g *group) bool { return g.example != nil && !g.isAmong(fs.known) })
}

// add counts a finding that has been diagnosed. It returns its group if the caller is to
// confirm it, and then call endTriage.
func (fs *findings) add(f *explore.Finding, seen sighting) *group {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	g := fs.find(f.Violation.Signature, f.Diagnosis.Cause)
	if g == nil {
		if len(fs.groups) == maxGroups {
			fs.overflowed = true
			return nil
		}
		g = &group{
			signature: f.Violation.Signature, cause: f.Diagnosis.Cause, marks: f.Marks, simpler: f.Diagnosis.SimplerCauses(),
			first: seen, doubt: "the campaign ended before it was confirmed: " + f.Violation.Message,
		}
		fs.groups = append(fs.groups, g)
	}
	if len(f.Diagnosis.Simpler) == 0 {
		g.simpler = nil // This one has shown that the fault is needed.
	}
	g.count(seen)
	if !g.wants(f, fs.target) {
		return nil
	}
	g.inTriage = true
	*g.attemptsLike(f)++
	return g
}

func (fs *findings) find(signature, cause string) *group {
	i := slices.IndexFunc(fs.groups, func(g *group) bool { return g.signature == signature && g.cause == cause })
	if i < 0 {
		return nil
	}
	return fs.groups[i]
}

func (fs *findings) findWithoutError(from *group, cause string) *group {
	i := slices.IndexFunc(fs.groups, func(g *group) bool {
		return g != from && g.cause == cause && explore.MayComeDownTo(from.signature, g.signature)
	})
	if i < 0 {
		return nil
	}
	return fs.groups[i]
}

// isOutranked reports whether a group's cause has an example that is at least as grave.
func (fs *findings) isOutranked(g *group) bool {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	return slices.ContainsFunc(fs.groups, func(other *group) bool {
		return other != g && other.cause == g.cause && other.example != nil && !crashresult.SeverityOf(g.signature).IsGraverThan(other.example.Severity)
	})
}

func (fs *findings) setExample(g *group, f *explore.Finding, example crashresult.Violation) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	g.finding, g.example = f, &example
}

func (fs *findings) isExample(g *group, f *explore.Finding) bool {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	return g.finding == f
}

// endTriage records what became of a finding. An empty ruling changes nothing.
func (fs *findings) endTriage(g *group, f *explore.Finding, r ruling) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	g.inTriage = false
	if r.needsSurvivor && g.example == nil {
		fs.needSurvivor[g.signature] = true
		fs.groups = slices.DeleteFunc(fs.groups, func(other *group) bool { return other == g })
	}
	if r.doubt != "" {
		g.doubt = r.doubt + ": " + f.Violation.Message
	}
}

// claimHang reports whether the caller has the first hang, which is the one to be kept.
func (fs *findings) claimHang() bool {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	first := !fs.hangClaimed
	fs.hangClaimed = true
	return first
}

func (fs *findings) keepHang(example crashresult.Violation) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	example.Occurrences = 0 // Hangs are not counted.
	fs.hang = &example
}

func (fs *findings) savedHang() *crashresult.Violation {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	return fs.hang
}

// settled returns a copy of the groups, in the order of their signatures. A rare crash
// state may fail to return when a fault is taken out, and the fault is then blamed for it.
// Such a group is merged into the one that has since shown the same without that fault.
func (fs *findings) settled() []group {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	copies := map[*group]*group{}
	for _, g := range fs.groups {
		copies[g] = new(*g)
	}
	for _, g := range fs.groups {
		for _, cause := range append([]string{g.cause}, g.simpler...) {
			into := copies[fs.findWithoutError(g, cause)]
			if from := copies[g]; into != nil && into.example != nil && !slices.Contains(into.example.Faults, target.IO) {
				into.occurrences, into.atStake = into.occurrences+from.occurrences, max(into.atStake, from.atStake)
				if from.first.states < into.first.states {
					into.first = from.first
				}
				delete(copies, g)
				break
			}
		}
	}
	var groups []group
	for g := range maps.Values(copies) {
		groups = append(groups, *g)
	}
	slices.SortFunc(groups, func(a, b group) int {
		return cmp.Or(cmp.Compare(a.signature, b.signature), cmp.Compare(a.cause, b.cause))
	})
	return groups
}

func (fs *findings) confirmed() []crashresult.Violation {
	violations := []crashresult.Violation{}
	for _, g := range fs.settled() {
		if g.example == nil {
			continue
		}
		violation := *g.example
		violation.Occurrences, violation.AtStake = g.occurrences, max(violation.AtStake, g.atStake)
		violation.FirstState, violation.FirstSecond = g.first.states, g.first.seconds
		violations = append(violations, violation)
	}
	return violations
}

// doubts describes what was seen and never confirmed, unless it is known.
func (fs *findings) doubts() []string {
	var texts []string
	for _, g := range fs.settled() {
		if g.example == nil && !g.isAmong(fs.known) {
			texts = append(texts, fmt.Sprintf("%s was seen, but %s", g.signature, g.doubt))
		}
	}
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if fs.overflowed {
		texts = append(texts, fmt.Sprintf("more than %d kinds of violation; the rest were not kept", maxGroups))
	}
	return texts
}
