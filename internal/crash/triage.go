package crash

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"example.com/commitlab/internal/crash/explore"
	"example.com/commitlab/internal/crash/repro"
	"example.com/commitlab/internal/crash/session"
	"example.com/commitlab/internal/resultfile"
)

// ruling is what triage made of a finding that gave no violation: a reason to doubt it,
// or the proof that it came from the harness keeping a crashed process alive.
type ruling struct {
	doubt         string
	needsSurvivor bool
}

// spareTime says how much time there is for diagnoses that are unlikely to show anything new.
type spareTime int

const (
	noTime   spareTime = iota // Diagnoses have had half of the workers' time, or the search is over.
	someTime                  // They have had a quarter.
	muchTime
)

func (s *search) spareTime(p phases, elapsed time.Duration) spareTime {
	spent, whole := time.Duration(s.diagnosing.Load()), time.Duration(s.config.Jobs)*elapsed
	switch {
	case p.searching.Err() != nil, spent >= whole/2:
		return noTime
	case spent >= whole/4:
		return someTime
	}
	return muchTime
}

// triage counts a finding, and follows it up if it is the first or the best of its kind.
func (s *search) triage(p phases, explorer *explore.Explorer, f *explore.Finding) error {
	began, elapsed := time.Now(), time.Since(s.began)
	seen := sighting{states: s.tally.stateCount(), seconds: elapsed.Seconds(), atStake: f.History.Stake().Messages}
	if s.findings.countIfFamiliar(f, seen, s.spareTime(p, elapsed)) {
		return nil
	}
	f = explorer.Diagnose(p.confirming, f)
	if s.config.Diagnosed != nil {
		s.config.Diagnosed(f.Diagnosis.Causes())
	}
	f.Prefer(s.config.Known)
	s.diagnosing.Add(int64(time.Since(began)))
	g := s.findings.add(f, seen)
	if g == nil {
		return nil
	}
	r, err := s.followUp(p, explorer, f, g)
	s.findings.endTriage(g, f, r)
	return err
}

// followUp confirms a finding in a fresh process, saves it, and has it shrunk.
func (s *search) followUp(p phases, explorer *explore.Explorer, f *explore.Finding, g *group) (ruling, error) {
	confirmation, err := explorer.Confirm(p.confirming, f)
	switch {
	case session.Interrupted(p.confirming, err):
		return ruling{}, err
	case err != nil:
		return ruling{doubt: "it could not be run again"}, err
	case confirmation.Doubt() != "":
		return ruling{doubt: confirmation.Doubt()}, nil
	case confirmation == explore.NeedsSurvivor:
		return ruling{needsSurvivor: true}, nil
	}
	known := g.isAmong(s.config.Known)
	if s.config.FirstOnly && !known && f.Unprovable() == "" {
		s.stop()
	}
	shrinks := !known && !s.config.Unshrunk
	if shrinks && f.Unprovable() != "" {
		// Shrinking may drop the very page that could not be proved.
		f, shrinks = explorer.Shrink(p.shrinking, f, shrinkTime(p.shrinking)/4), false
	}
	if why := f.Unprovable(); why != "" {
		return ruling{doubt: why}, nil
	}
	if shrinks {
		f.ShrinkingCutShort = true // It is, until the shrinker has come to it.
	}
	s.saving.Lock()
	defer s.saving.Unlock()
	if known && s.config.OutIsKept {
		s.findings.setExample(g, f, repro.New(s.target, f).Violation)
		return ruling{}, nil
	}
	job := shrinkJob{group: g, finding: f, file: s.replayName(f.Violation.Signature, f.Diagnosis.Cause)}
	err = s.saveExample(job, f)
	if shrinks && err == nil {
		s.shrinkJobs <- job
	}
	return ruling{}, err
}

// replaceExample saves a job's result, unless a better example has been found meanwhile.
func (s *search) replaceExample(job shrinkJob, smaller *explore.Finding) error {
	s.saving.Lock()
	defer s.saving.Unlock()
	if !s.findings.isExample(job.group, job.finding) {
		return nil
	}
	return s.saveExample(job, smaller)
}

// saveExample needs the lock, which keeps a group's example and its file in step.
// The violation stands, and is reported, even if its file cannot be written.
func (s *search) saveExample(job shrinkJob, f *explore.Finding) error {
	file := repro.New(s.target, f)
	violation := file.Violation
	err := s.save(job.file, file)
	if err == nil {
		violation.Replay = job.file
	}
	s.findings.setExample(job.group, f, violation)
	return err
}

// triageHang saves the search's first hang, shrunk if there is time. It returns the
// hang as an error, which makes it a doubt.
func (s *search) triageHang(ctx context.Context, explorer *explore.Explorer, f *explore.Finding) error {
	hang := errors.New(f.Violation.Message)
	if !s.findings.claimHang() {
		return hang
	}
	if !s.config.Unshrunk {
		f = explorer.Shrink(ctx, f, shrinkTime(ctx)/2)
	}
	file := repro.New(s.target, f)
	example := file.Violation
	s.saving.Lock()
	defer s.saving.Unlock()
	// A slow machine must not leave a test behind that fails for good. The hang is reported with or without its file.
	if name := s.replayName(example.Signature, ""); !s.config.OutIsKept && s.save(name, file) == nil {
		example.Replay = name
	}
	s.findings.keepHang(example)
	return hang
}

func (s *search) save(name string, file *repro.File) error {
	err := os.MkdirAll(s.config.Out, 0o755)
	if err == nil {
		err = resultfile.Write(filepath.Join(s.config.Out, name), file)
	}
	if err != nil {
		return fmt.Errorf("%w: saving a replay file: %w", session.ErrCannotRun, err)
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9.]+`)

// replayName makes a file name of the store, the promise and the signature. The first may
// be a whole command and the last holds a store's words, so both are cut. A number is
// added if another cause has the name, or a file that is kept. A command's file is named after
// its cause, since its signatures are all alike. It needs the lock.
func (s *search) replayName(signature, cause string) string {
	const storeLength, signatureLength = 40, 160
	label := unsafeInName.ReplaceAllString(s.target.Spec.Name, "-")
	label = strings.Trim(label[max(0, len(label)-storeLength):], "-.")
	if s.of > 1 {
		label = fmt.Sprintf("%d-%s", s.index+1, label) // Two commands may end alike.
	}
	symptom := unsafeInName.ReplaceAllString(signature, "-")
	stem := fmt.Sprintf("%s-%s-%s", label, s.target.Promise, symptom[:min(len(symptom), signatureLength)])
	name, owner := stem+".replay.json", signature+" "+cause
	if s.target.Command != nil {
		stem = unsafeInName.ReplaceAllString(cmp.Or(cause, signature), "-")
		stem = stem[:min(len(stem), signatureLength)]
		name = stem + ".replay.json"
	}
	for n := 2; s.replayOwners[name] != owner; n++ {
		if s.replayOwners[name] == "" && (!s.config.OutIsKept || !exists(filepath.Join(s.config.Out, name))) {
			s.replayOwners[name] = owner
			break
		}
		name = fmt.Sprintf("%s-%d.replay.json", stem, n)
	}
	return name
}
