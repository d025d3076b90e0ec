package crash

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"example.com/commitlab/internal/crash/explore"
	"example.com/commitlab/internal/crash/repro"
	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/internal/crash/session"
	"example.com/commitlab/internal/resultfile"
)

// ruling is what triage made of a finding: a saved violation, or a reason to doubt it.
type ruling struct {
	saved *crashresult.Violation
	doubt string
}

// triage counts a finding, and follows it up if it is the first or the best of its signature.
func (s *search) triage(ctx context.Context, explorer *explore.Explorer, f *explore.Finding) error {
	now := sighting{states: s.tally.stateCount(), seconds: time.Since(s.began).Seconds()}
	if !s.findings.add(f, s.target, now) {
		return nil
	}
	r, err := s.followUp(ctx, explorer, f)
	s.findings.endTriage(f, r)
	return err
}

// followUp confirms a finding in a fresh process, shrinks it and saves it.
func (s *search) followUp(ctx context.Context, explorer *explore.Explorer, f *explore.Finding) (ruling, error) {
	confirmed, err := explorer.Confirm(ctx, f)
	if err != nil {
		return ruling{}, err
	}
	if !confirmed {
		return ruling{doubt: "a fresh process did not show it again"}, nil
	}
	known := slices.Contains(s.config.Known, f.Violation.Signature)
	if s.config.FirstOnly && !known && !f.Unprovable() {
		s.stop()
	}
	// Shrinking may drop the very page that could not be proved, so it comes first.
	repeats := false
	if !known && !s.config.Unshrunk {
		f, repeats = explorer.Shrink(ctx, f, shrinkTime(ctx))
	}
	if f.Unprovable() {
		return ruling{doubt: explore.WhyUnprovable}, nil
	}
	saved, err := s.save(repro.New(s.target, f, repeats))
	if err != nil {
		return ruling{}, fmt.Errorf("%w: %w", session.ErrCannotRun, err)
	}
	return ruling{saved: &saved}, nil
}

// shrinkTime leaves most of what time there is to the search, and to other violations.
func shrinkTime(ctx context.Context) time.Duration {
	if deadline, limited := ctx.Deadline(); limited {
		return min(explore.ShrinkLimit, time.Until(deadline)/4)
	}
	return explore.ShrinkLimit
}

// save writes a replay file, and returns its violation with the file's name.
func (s *search) save(file *repro.File) (crashresult.Violation, error) {
	violation := file.Violation
	violation.Replay = s.replayName(violation.Signature)
	if err := os.MkdirAll(s.config.Out, 0o755); err != nil {
		return violation, err
	}
	return violation, resultfile.Write(filepath.Join(s.config.Out, violation.Replay), file)
}

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9.]+`)

// replayName makes a file name of the store, the promise and the signature. The
// first may be a whole command and the last holds a store's words, so both are cut.
func (s *search) replayName(signature string) string {
	const storeLength, signatureLength = 40, 160
	label := unsafeInName.ReplaceAllString(s.target.Spec.Name, "-")
	label = strings.Trim(label[max(0, len(label)-storeLength):], "-.")
	if s.of > 1 {
		label = fmt.Sprintf("%d-%s", s.index+1, label) // Two commands may end alike.
	}
	signature = unsafeInName.ReplaceAllString(signature, "-")
	return fmt.Sprintf("%s-%s-%s.replay.json", label, s.target.Promise, signature[:min(len(signature), signatureLength)])
}
