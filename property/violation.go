package property

import (
	"slices"
	"strings"

	"example.com/commitlab/internal/text/gist"
)

// Invariant names something that a store is held to.
type Invariant string

// The invariants.
const (
	Opens       Invariant = "opens"
	Intact      Invariant = "intact"
	Durable     Invariant = "durable"
	Honest      Invariant = "honest"
	SeenStays   Invariant = "seen-stays"
	Stable      Invariant = "stable"
	Live        Invariant = "live"
	Dense       Invariant = "dense"
	Atomic      Invariant = "atomic"
	IndexAgrees Invariant = "index-agrees"
)

// precedence picks what to report when one scan breaks several invariants: a
// lost message also leaves a hole and a wrong index, but the loss is the news.
var precedence = []Invariant{Opens, Intact, Durable, Honest, SeenStays, Stable, Dense, Atomic, IndexAgrees, Live}

// Violation is a broken invariant.
type Violation struct {
	Invariant Invariant

	// Signature is "invariant/symptom", and for [Durable] also the crash that took
	// the message. It holds no seed, offset or path, so it stays the same from run to run.
	Signature string

	Message string

	// Lost is the message that is gone, if that is what is wrong, and otherwise zero.
	Lost Message

	// Obligation says why the store had to keep Lost, or at least its offset: it had been
	// "acknowledged", "synced", "read" or "recovered". It is empty if nothing is lost.
	Obligation string
}

// finding is a broken invariant as one check sees it. Of those from one event, the
// gravest is given a signature and returned.
type finding struct {
	invariant Invariant
	symptom   string
	message   string
	absence   bool // something was not served, which a reported error would explain
	lost      Message
	owedFor   reason // why the lost message had to stay
}

// gravest returns the first of the findings that rank highest.
func gravest(findings []finding) *finding {
	if len(findings) == 0 {
		return nil
	}
	first := slices.MinFunc(findings, func(a, b finding) int {
		return slices.Index(precedence, a.invariant) - slices.Index(precedence, b.invariant)
	})
	return &first
}

// symptomOf reduces an error's text to its first plain words, leaving out the
// paths, numbers and quoted names that differ from one crash to the next.
func symptomOf(text string) string {
	const mostWords = 8
	words := gist.Words(text)
	if len(words) == 0 {
		return "failed"
	}
	return strings.Join(words[:min(len(words), mostWords)], "-")
}
