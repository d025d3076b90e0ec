package crash

import (
	"context"
	"errors"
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

// ruling is what triage made of a finding: a violation, a reason to doubt it, or
// the proof that it came from the harness keeping a crashed process alive.
type ruling struct {
	violation     *crashresult.Violation
	doubt         string
	needsSurvivor bool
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
	confirmation, err := explorer.Confirm(ctx, f)
	switch {
	case session.Interrupted(ctx, err):
		return ruling{}, err
	case err != nil:
		return ruling{doubt: "it could not be run again"}, err
	case confirmation.Doubt() != "":
		return ruling{doubt: confirmation.Doubt()}, nil
	case confirmation == explore.NeedsSurvivor:
		return ruling{needsSurvivor: true}, nil
	}
	known := slices.Contains(s.config.Known, f.Violation.Signature)
	if s.config.FirstOnly && !known && f.Unprovable() == "" {
		s.stop()
	}
	// Shrinking may drop the very page that could not be proved, so it comes first.
	repeats := false
	if !known && !s.config.Unshrunk {
		f, repeats = explorer.Shrink(ctx, f, shrinkTime(ctx))
	}
	if why := f.Unprovable(); why != "" {
		return ruling{doubt: why}, nil
	}
	file := repro.New(s.target, f, repeats)
	violation := file.Violation
	if known && s.config.OutIsKept {
		return ruling{violation: &violation}, nil
	}
	// The violation stands, and is reported, even if its file cannot be written.
	violation.Replay, err = s.save(file)
	if err != nil {
		err = fmt.Errorf("%w: saving a replay file: %w", session.ErrCannotRun, err)
	}
	return ruling{violation: &violation}, err
}

// triageHang saves the search's first hang, shrunk if there is time. It returns the
// hang as an error, which makes it a doubt.
func (s *search) triageHang(ctx context.Context, explorer *explore.Explorer, f *explore.Finding) error {
	hang := errors.New(f.Violation.Message)
	if !s.findings.claimHang() {
		return hang
	}
	repeats := false
	if !s.config.Unshrunk {
		f, repeats = explorer.Shrink(ctx, f, shrinkTime(ctx))
	}
	file := repro.New(s.target, f, repeats)
	example := file.Violation
	if !s.config.OutIsKept { // A slow machine must not leave a test behind that fails for good.
		example.Replay, _ = s.save(file) // The hang is reported with or without its file.
	}
	s.findings.keepHang(example)
	return hang
}

// shrinkTime leaves most of what time there is to the search, and to other violations.
func shrinkTime(ctx context.Context) time.Duration {
	if deadline, limited := ctx.Deadline(); limited {
		return min(explore.ShrinkLimit, time.Until(deadline)/4)
	}
	return explore.ShrinkLimit
}

// save writes a replay file, and returns its name in the output folder.
func (s *search) save(file *repro.File) (name string, err error) {
	if err := os.MkdirAll(s.config.Out, 0o755); err != nil {
		return "", err
	}
	const suffix = ".replay.json"
	stem := s.replayStem(file.Violation.Signature)
	name = stem + suffix
	for n := 2; s.config.OutIsKept && exists(filepath.Join(s.config.Out, name)); n++ {
		name = fmt.Sprintf("%s-%d%s", stem, n, suffix)
	}
	if err := resultfile.Write(filepath.Join(s.config.Out, name), file); err != nil {
		return "", err
	}
	return name, nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9.]+`)

// replayStem makes a file name of the store, the promise and the signature. The
// first may be a whole command and the last holds a store's words, so both are cut.
func (s *search) replayStem(signature string) string {
	const storeLength, signatureLength = 40, 160
	label := unsafeInName.ReplaceAllString(s.target.Spec.Name, "-")
	label = strings.Trim(label[max(0, len(label)-storeLength):], "-.")
	if s.of > 1 {
		label = fmt.Sprintf("%d-%s", s.index+1, label) // Two commands may end alike.
	}
	signature = unsafeInName.ReplaceAllString(signature, "-")
	return fmt.Sprintf("%s-%s-%s", label, s.target.Promise, signature[:min(len(signature), signatureLength)])
}
