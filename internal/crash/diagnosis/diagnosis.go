// Package diagnosis says why a violation happened, and gives the reason a name.
//
// A signature says what a user would see, and unrelated bugs often look alike: a sync
// that is missing, one that came too early and one whose error was ignored all lose
// acknowledged messages. So a diagnosis starts from the other end. Its input is a crash
// state that has been shrunk until each loss in it is needed, and the system calls that
// led there. From those it works out which change was not on the disk, and why not.
//
// The name is the cause. It is made only of things that stay the same from seed to seed
// and from build to build: the mistake, the kind of file and the kind of call. Where the
// mistake is in the store's logic, and no system call shows it, the symptom has to stand
// in for it.
package diagnosis

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"example.com/commitlab/faults/disk"
	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/internal/crash/session"
	"example.com/commitlab/internal/crash/target"
	"example.com/commitlab/internal/text/gist"
	"example.com/commitlab/property"
)

// Evidence is what is known of a violation.
type Evidence struct {
	Violation property.Violation
	History   session.History // It runs up to the violation.
	Folder    *disk.Folder    // It is the last that the store was given to open.
	After     *disk.Folder    // It is what the store made of that folder, if that is known.
	Shrunk    *disk.State     // It is the state in the history from which no more losses can be taken, if any.
}

// Diagnosis is why a violation happened.
type Diagnosis struct {
	Cause       string
	Explanation string

	// Simpler is set if a fault is blamed only because it was there. It has the diagnoses
	// that would hold if the fault played no part, or a smaller one.
	Simpler []Diagnosis

	// Wider has the causes of bugs that give this very finding now and then, by chance. So
	// it is no sign of a new bug where one of those is known.
	Wider []string

	Guilty *session.Call // It is nil if no one call is to blame.
	Failed *session.Call // It is the call that was made to fail, if one was.
	files  []string      // The trace is about these.
	torn   bool          // A short write is blamed, though the cause does not say so.
}

// Of diagnoses a violation.
func Of(e Evidence) Diagnosis { return newCase(e).diagnose() }

func (c *caseFile) diagnose() Diagnosis {
	if c.History.Has(property.Damaged) {
		return c.damage()
	}
	d := c.withoutError()
	failures := c.failures()
	if len(failures) == 0 {
		return d
	}
	latest := c.History.Calls[failures[0]]
	suspects := slices.DeleteFunc(failures, func(failed int) bool { return c.isIncidental(failed, d) })
	if len(suspects) == 0 {
		return c.despite(latest, d)
	}
	blamed := c.afterError(suspects)
	c.mentionOthers(&blamed, suspects)
	blamed.Wider = c.otherMishandlings(blamed, suspects)
	if !c.restsOnFailedSync() {
		blamed.Simpler = append([]Diagnosis{d}, d.Simpler...)
	}
	blamed.files = append(blamed.files, d.files...)
	return blamed
}

// Possible lists the causes that a violation may have once it has been shrunk, the fullest first.
func Possible(e Evidence) []string {
	c := newCase(e)
	causes := c.diagnose().Causes()
	if c.History.Has(property.Damaged) || c.restsOnFailedSync() {
		return causes
	}
	return append(causes, Diagnosis{Simpler: c.withFewerLosses()}.SimplerCauses()...)
}

// Told returns the explanation. One that blames an error only for having been there says so.
func (d Diagnosis) Told() string {
	if len(d.Simpler) == 0 || !d.BlamesAnError() {
		return d.Explanation
	}
	return d.Explanation + " But it was not shown that the error is needed. If it is not: " + d.Simpler[0].Explanation
}

// Causes lists the cause, and then the others under which the finding may be known.
func (d Diagnosis) Causes() (causes []string) {
	for _, reading := range d.Readings() {
		causes = append(causes, reading.Cause)
	}
	return causes
}

// Readings lists the diagnosis, and then the others that the evidence allows.
func (d Diagnosis) Readings() []Diagnosis {
	readings := []Diagnosis{d}
	for _, cause := range d.Wider {
		wider := d
		wider.Cause, wider.Simpler, wider.Wider = cause, nil, nil
		wider.Explanation += fmt.Sprintf(" By itself that is %s, but the known bug can do this too.", d.Cause)
		readings = append(readings, wider)
	}
	for _, simpler := range d.Simpler {
		readings = append(readings, simpler.Readings()...)
	}
	return readings
}

// SimplerCauses lists the causes of the simpler diagnoses.
func (d Diagnosis) SimplerCauses() []string {
	causes := make([]string, len(d.Simpler))
	for i, simpler := range d.Simpler {
		causes[i] = simpler.Cause
	}
	return causes
}

// withFewerLosses has a diagnosis for each kind of file that the cut took something from, and one for none.
func (c *caseFile) withFewerLosses() (diagnoses []Diagnosis) {
	seen := map[string]bool{}
	for _, loss := range c.losses {
		if kind := c.kindMissed(loss); !seen[kind] {
			seen[kind] = true
			diagnoses = append(diagnoses, c.mishandled(loss))
		}
	}
	return append(diagnoses, c.nothingLost())
}

// caseFile is the evidence, with the power cut that matters picked out.
type caseFile struct {
	Evidence

	// The last cut that lost anything is event number cutAt, or else that is the history's end.
	cutAt  int
	cut    session.FaultEffect
	losses []disk.Loss
}

func newCase(e Evidence) *caseFile {
	c := &caseFile{Evidence: e, cutAt: len(e.History.Events)}
	effects := e.History.Effects
	for i, event := range e.History.Events {
		if event.Kind != property.PowerCut && event.Kind != property.Damaged || len(effects) == 0 {
			continue
		}
		effect := effects[0]
		effects = effects[1:]
		var losses []disk.Loss
		if effect.State != nil {
			losses = effect.State.Losses()
		}
		// What a real disk lost is not known.
		if len(losses) > 0 || effect.State == nil {
			c.cutAt, c.cut, c.losses = i, effect, losses
		}
	}
	return c
}

func (c *caseFile) hadCut() bool { return c.cutAt < len(c.History.Events) }

// Faults returns the fault classes that a history needs. A cut that lost nothing is a kill.
func Faults(history session.History) []string {
	c := newCase(Evidence{History: history})
	if history.Has(property.Damaged) {
		return []string{target.Damage}
	}
	faults := []string{}
	// Every class ends in a crash of some kind, so a kill counts only alone, or for what it left unsynced.
	before := session.History{Events: history.Events[:c.cutAt]}
	if c.hadCut() && before.Has(property.Killed) && !history.HasIOError() {
		faults = append(faults, target.Kill)
	}
	if c.hadCut() {
		faults = append(faults, target.Power)
	}
	if history.HasIOError() {
		faults = append(faults, target.IO)
	}
	if len(faults) == 0 && history.Has(property.Killed, property.PowerCut) {
		faults = append(faults, target.Kill)
	}
	return faults
}

func (c *caseFile) withoutError() Diagnosis {
	if d, found := c.renamedBeforeSync(); found {
		if c.cut.State != c.Shrunk { // The losses of an earlier cut have not been shown to be needed.
			d.Simpler = []Diagnosis{c.nothingLost()}
		}
		return d
	}
	if c.Violation.Lost != (property.Message{}) {
		if d, found := c.lostMessage(); found {
			return d
		}
	}
	switch {
	case c.undidOnlyTheLastChange():
		return c.setBack(c.losses[0])
	case len(c.losses) > 0 && c.cut.State == c.Shrunk:
		return c.mishandledLosses()
	case len(c.losses) > 0:
		return Diagnosis{
			Cause: cause("earlier-cut", c.symptom()), Simpler: c.withFewerLosses(),
			Explanation: "The last crash lost nothing, but the store had gone on from an earlier power cut.",
		}
	case c.hadCut():
		return Diagnosis{Cause: cause("real-cut", c.symptom()), Explanation: "A real file system does not say what it lost. Run under a disk model to learn more."}
	}
	return c.nothingLost()
}

func (c *caseFile) nothingLost() Diagnosis {
	if c.isCommand() {
		return c.halfDone()
	}
	if calls := c.interruptedRecovery(); len(calls) > 0 {
		return c.interrupted(calls)
	}
	explanation := "The store goes wrong with no crash at all."
	if c.History.Has(property.Killed, property.PowerCut, property.Closed) {
		explanation = "The disk lost nothing. So either the store had not yet written all that its recovery needs, or the recovery misreads what it had."
	}
	return Diagnosis{Cause: cause("nothing-lost", c.symptom()), Explanation: explanation}
}

// symptom is coarser than the signature, because one mistake in a store's logic shows in
// many ways. It is the invariant, and for a refusal the first few words of the store's reason.
func (c *caseFile) symptom() string {
	const mostWords = 5
	invariant, detail := c.signature()
	if invariant != string(property.Opens) && invariant != string(property.Live) {
		if strings.HasSuffix(detail, "-lost") {
			return string(property.Durable) // Which promise covered the first message that is missed is chance.
		}
		return invariant
	}
	words := strings.Split(detail, "-")
	// The judge stops at the first refusal, though other threads' events may follow it.
	refusal := slices.IndexFunc(c.History.Events, func(e property.Event) bool { return e.Kind == property.OpenFailed || e.Kind == property.Unavailable })
	if refusal >= 0 {
		if reason := gist.Reason(c.History.Events[refusal].Detail); len(reason) > 0 {
			words = reason
		}
	}
	return invariant + "/" + strings.Join(words[:min(len(words), mostWords)], "-")
}

// signature returns the first two parts of the signature.
func (c *caseFile) signature() (invariant, detail string) {
	parts := append(strings.Split(c.Violation.Signature, "/"), "")
	if parts[0] == string(property.Honest) && c.History.HasIOError() {
		parts[0] = string(property.Durable) // It is what the judge would say if the error played no part.
	}
	return parts[0], parts[1]
}

func (c *caseFile) damage() Diagnosis {
	var act crashresult.Loss
	if len(c.cut.Losses) > 0 {
		act = c.cut.Losses[0]
	}
	_, symptom := c.signature()
	return Diagnosis{
		Cause:       cause("damage-unnoticed", session.FileKind(act.File), symptom),
		Explanation: fmt.Sprintf("The store did not notice damage to %s, or took it for the torn end that a crash leaves.", act.File),
		files:       []string{act.File},
	}
}

var unsafeInCause = regexp.MustCompile(`[^A-Za-z0-9./_+-]`)

// cause joins its parts into one word that a list of known findings can hold. There # starts a comment.
func cause(parts ...string) string {
	for i, part := range parts {
		parts[i] = unsafeInCause.ReplaceAllString(strings.ReplaceAll(cmp.Or(part, "unknown"), "#", "N"), "_")
	}
	return strings.Join(parts, ":")
}
