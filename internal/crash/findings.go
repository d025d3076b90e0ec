package crash

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/internal/resultfile"
)

const (
	maxSignatures = 64
	maxAttempts   = 5 // examples of one signature that may fail to be confirmed

	// Shrinking one violation takes at most this long, and at most a quarter of the time left.
	shrinkLimit = time.Minute
)

// findings groups a row's violations by signature.
type findings struct {
	mu          sync.Mutex
	bySignature map[string]*finding
}

type finding struct {
	crashresult.Violation // only the counts are set until it is confirmed
	busy                  bool
	doubt                 string // why it is not confirmed

	// Unprovable examples are counted apart, so that they cannot crowd out a proof.
	attempts, unprovableAttempts int
}

func newFindings() *findings { return &findings{bySignature: map[string]*finding{}} }

// claim counts an occurrence, and reports whether the caller should follow it
// up: because it is new, or because it needs a weaker disk model than the last.
func (fs *findings) claim(r *row, f *failure) bool {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	entry := fs.bySignature[f.Signature]
	if entry == nil {
		if len(fs.bySignature) == maxSignatures {
			r.doubt(fmt.Sprintf("more than %d kinds of violation; the rest were not kept", maxSignatures))
			return false
		}
		entry = &finding{doubt: "the campaign ended before it was confirmed: " + f.Message}
		entry.FirstState, entry.FirstSecond = r.tally.stateCount(), time.Since(r.began).Seconds()
		fs.bySignature[f.Signature] = entry
	}
	entry.Occurrences++
	attempts := &entry.attempts
	if f.past.unprovable() {
		attempts = &entry.unprovableAttempts
	}
	if entry.busy || *attempts == maxAttempts || entry.Replay != "" && !f.past.needsLessThan(entry.Needs, r.subject) {
		return false
	}
	entry.busy = true
	*attempts++
	return true
}

func (fs *findings) update(signature string, change func(*finding)) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	change(fs.bySignature[signature])
}

func (fs *findings) count() int64 { return int64(len(fs.confirmed())) }

// confirmed lists the violations in the order of their signatures.
func (fs *findings) confirmed() []crashresult.Violation {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	violations := []crashresult.Violation{}
	for _, signature := range slices.Sorted(maps.Keys(fs.bySignature)) {
		if entry := fs.bySignature[signature]; entry.Replay != "" {
			violations = append(violations, entry.Violation)
		}
	}
	return violations
}

func (fs *findings) doubts(known []string) []string {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	var doubts []string
	for _, signature := range slices.Sorted(maps.Keys(fs.bySignature)) {
		if entry := fs.bySignature[signature]; entry.Replay == "" && !slices.Contains(known, signature) {
			doubts = append(doubts, fmt.Sprintf("%s was seen, but %s", signature, entry.doubt))
		}
	}
	return doubts
}

// pursue confirms a violation in a fresh process, shrinks it and saves it.
func (r *row) pursue(ctx context.Context, w *worker, f *failure) error {
	if !r.findings.claim(r, f) {
		return nil
	}
	signature := f.Signature
	defer r.findings.update(signature, func(entry *finding) { entry.busy = false })
	defer w.offTheRecord()()
	dismiss := func(why string) {
		r.findings.update(signature, func(entry *finding) { entry.doubt = why + ": " + f.Message })
	}
	if confirmed, err := w.confirm(ctx, f); err != nil {
		return err
	} else if !confirmed {
		dismiss("a fresh process did not show it again")
		return nil
	}
	known := slices.Contains(r.config.Known, signature)
	if r.config.FirstOnly && !known && !f.past.unprovable() {
		r.stopSearching(errFinished)
	}
	repeats := false
	if !known && !r.config.Unshrunk {
		f, repeats = w.shrink(ctx, f, shrinkBudget(ctx))
	}
	if f.past.unprovable() {
		dismiss(whyUnprovable)
		return nil
	}
	if err := r.save(f, repeats); err != nil {
		return fmt.Errorf("%w: %w", errCannotRun, err)
	}
	return nil
}

func shrinkBudget(ctx context.Context) time.Duration {
	if deadline, limited := ctx.Deadline(); limited {
		return min(shrinkLimit, time.Until(deadline)/4)
	}
	return shrinkLimit
}

// offTheRecord keeps what the worker does next out of the campaign's counts,
// and lets its calls be interrupted, as shrinking has deadlines of its own.
func (w *worker) offTheRecord() (resume func()) {
	counted, calls := w.tally, w.calls
	w.tally, w.calls = newTally(w.subject, 1), nil
	return func() { w.tally, w.calls = counted, calls }
}

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9.]+`)

func (r *row) save(f *failure, repeats bool) error {
	replay := newReplay(r.subject, f, repeats)
	label := unsafeInName.ReplaceAllString(r.subject.spec.Name, "-")
	label = strings.Trim(label[max(0, len(label)-40):], "-.")
	if r.of > 1 {
		label = fmt.Sprintf("%d-%s", r.index+1, label) // two commands may end alike
	}
	symptom := unsafeInName.ReplaceAllString(f.Signature, "-")
	name := fmt.Sprintf("%s-%s-%s.replay.json", label, r.subject.promise, symptom[:min(len(symptom), 160)])
	if err := os.MkdirAll(r.config.Out, 0o755); err != nil {
		return err
	}
	if err := resultfile.Write(filepath.Join(r.config.Out, name), replay); err != nil {
		return err
	}
	r.findings.update(f.Signature, func(entry *finding) {
		saved := replay.Violation
		saved.Replay, saved.Occurrences, saved.FirstState, saved.FirstSecond = name, entry.Occurrences, entry.FirstState, entry.FirstSecond
		entry.Violation = saved
	})
	return nil
}
