package crash

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"example.com/commitlab/internal/crash/explore"
	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/internal/crash/target"
)

const (
	maxSignatures = 64
	maxAttempts   = 5 // So many examples of one signature go through triage.
)

// findings groups a search's violations by signature. It is safe for concurrent use.
type findings struct {
	mu          sync.Mutex
	bySignature map[string]*group
	overflowed  bool

	hangClaimed bool
	hang        *crashresult.Violation

	// needSurvivor has the signatures that showed only because a crashed process was
	// kept alive. Scenarios that began before that was known may still report them.
	needSurvivor map[string]bool
}

// group is all the findings with one signature.
type group struct {
	occurrences int64
	first       sighting

	example *crashresult.Violation // It is nil until one has been confirmed.
	doubt   string                 // It says why none has.

	inTriage bool
	// Unprovable examples are counted apart, so that they cannot crowd out a proof.
	attempts, unprovableAttempts int
}

// sighting says how far a search had come.
type sighting struct {
	states  int64
	seconds float64
}

func newFindings() *findings {
	return &findings{bySignature: map[string]*group{}, needSurvivor: map[string]bool{}}
}

// add counts an occurrence, and reports whether the caller should put it through
// triage: because it is new, or because it asks less of the disk than the example so
// far. If so, the caller must call endTriage.
func (fs *findings) add(f *explore.Finding, t *target.Target, now sighting) bool {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if fs.needSurvivor[f.Violation.Signature] && !f.Case.Isolated {
		return false
	}
	g := fs.bySignature[f.Violation.Signature]
	if g == nil {
		if len(fs.bySignature) == maxSignatures {
			fs.overflowed = true
			return false
		}
		g = &group{first: now, doubt: "the campaign ended before it was confirmed: " + f.Violation.Message}
		fs.bySignature[f.Violation.Signature] = g
	}
	g.occurrences++
	attempts := &g.attempts
	if f.Unprovable() != "" {
		attempts = &g.unprovableAttempts
	}
	if g.inTriage || *attempts == maxAttempts {
		return false
	}
	if g.example != nil && !f.AsksLessThan(explore.Demand{Needs: g.example.Needs, Assumes: len(g.example.Assumes) > 0}, t) {
		return false
	}
	g.inTriage = true
	*attempts++
	return true
}

// endTriage records what became of a finding. An empty ruling changes nothing.
func (fs *findings) endTriage(f *explore.Finding, r ruling) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	g := fs.bySignature[f.Violation.Signature]
	g.inTriage = false
	if r.needsSurvivor && g.example == nil {
		fs.needSurvivor[f.Violation.Signature] = true
		delete(fs.bySignature, f.Violation.Signature)
	}
	if r.violation != nil {
		g.example = r.violation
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

// confirmed lists the violations in the order of their signatures.
func (fs *findings) confirmed() []crashresult.Violation {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	violations := []crashresult.Violation{}
	for _, signature := range slices.Sorted(maps.Keys(fs.bySignature)) {
		g := fs.bySignature[signature]
		if g.example == nil {
			continue
		}
		violation := *g.example
		violation.Occurrences = g.occurrences
		violation.FirstState, violation.FirstSecond = g.first.states, g.first.seconds
		violations = append(violations, violation)
	}
	return violations
}

// doubts describes the signatures that were seen and never confirmed, unless they are known.
func (fs *findings) doubts(known []string) []string {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	var texts []string
	if fs.overflowed {
		texts = append(texts, fmt.Sprintf("more than %d kinds of violation; the rest were not kept", maxSignatures))
	}
	for _, signature := range slices.Sorted(maps.Keys(fs.bySignature)) {
		if g := fs.bySignature[signature]; g.example == nil && !slices.Contains(known, signature) {
			texts = append(texts, fmt.Sprintf("%s was seen, but %s", signature, g.doubt))
		}
	}
	return texts
}
