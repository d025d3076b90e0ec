// Package repair rebuilds the queue files of a RocketMQ-format store from its
// log, after saving all that it will change. It never writes to a record.
//
// There is no journal to replay. Every state that a cut can leave holds enough
// to plan the same repair again, so the way to resume is to run it again.
package repair

import (
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"

	"example.com/commitlab/internal/rocketmq/ondisk"
	"example.com/commitlab/internal/rocketmq/verify"
	"example.com/commitlab/internal/text/plain"
)

// Options adjust a repair.
type Options struct {
	Settings ondisk.Options
	verify.Facts
	Topic    string                            // empty for the whole store
	Progress func(doneBytes, totalBytes int64) // may be nil
}

func (o *Options) covers(p verify.Problem) bool { return o.Topic == "" || o.Topic == p.Topic }

// Action is a change to one path.
type Action string

// The actions.
const (
	MoveAside Action = "move aside"
	Extend    Action = "extend"
	Create    Action = "create"
	Rewrite   Action = "rewrite"
	Remove    Action = "remove"
)

// Step is one line of a plan.
type Step struct {
	Action Action
	Path   string
	Detail string

	length int64 // that the file must be given
}

// Plan is what a repair would do.
type Plan struct {
	Steps     []Step
	Blockers  []verify.Finding // if there are any, there are no steps
	Unmended  []verify.Finding // harmful, and beyond a repair
	Unsettled []verify.Finding // left alone until a flag says which reading is true
	Hints     []string

	LeavesDamage bool // some of Unmended is in the part of the store that was to be repaired

	report  *verify.Report
	rebuild *rebuild
}

// UnsupportedError says that the store is in a format which repair does not read.
type UnsupportedError struct{ Reason string }

func (e *UnsupportedError) Error() string { return e.Reason }

// Make plans a repair of the store in dir, and changes nothing.
func Make(ctx context.Context, dir string, options Options) (*Plan, error) {
	if err := recognize(dir, options); err != nil {
		return nil, err
	}
	return makePlan(ctx, dir, options, verify.Options{})
}

func recognize(dir string, options Options) error {
	reason, err := verify.Recognize(dir, options.Settings.LogDirs, options.Broker)
	if reason != "" {
		return &UnsupportedError{reason}
	}
	return err
}

// makePlan completes check with the options, and plans from what it finds.
func makePlan(ctx context.Context, dir string, options Options, check verify.Options) (*Plan, error) {
	check.Settings, check.Facts = options.Settings, options.Facts
	check.Progress = options.Progress
	report, err := verify.Run(ctx, dir, check)
	if err != nil {
		return nil, err
	}
	if report.Unread {
		return nil, fmt.Errorf("%s: %s", dir, report.Reason)
	}
	if options.Topic != "" && !slices.ContainsFunc(report.Folder.Queues, func(q *ondisk.Queue) bool { return q.Topic == options.Topic }) {
		return nil, fmt.Errorf("--topic: %s has no queue and no record of a topic %q", dir, options.Topic)
	}
	p := &Plan{report: report}
	var blockers, unmended, unsettled, mendable []verify.Problem
	for _, problem := range report.Problems {
		for _, hint := range problem.Hints {
			if options.covers(problem) && !slices.Contains(p.Hints, hint) {
				p.Hints = append(p.Hints, hint)
			}
		}
		switch {
		case problem.Fix == verify.Stop && (problem.Topic == "" || options.covers(problem)):
			blockers = append(blockers, problem)
		case problem.Fix != verify.Leave && options.covers(problem):
			mendable = append(mendable, problem)
		case isDamage(problem):
			unmended = append(unmended, problem)
			p.LeavesDamage = p.LeavesDamage || options.covers(problem)
		case problem.Effect == verify.Uncertain && (problem.Topic == "" || options.covers(problem)):
			unsettled = append(unsettled, problem)
		}
	}
	p.Blockers = verify.Group(blockers)
	p.Unmended = verify.Group(unmended)
	p.Unsettled = verify.Group(unsettled)
	if len(blockers) > 0 {
		return p, nil
	}
	return p, p.addSteps(ctx, mendable, options)
}

// isDamage reports whether the user must hear that a problem stays. That includes
// one that the broker would mend, if they have reason to expect repair to do so.
func isDamage(p verify.Problem) bool {
	return p.Effect == verify.BlocksStart || p.Effect == verify.LosesData || p.Withheld && p.Effect == verify.SelfHeals
}

func (p *Plan) addSteps(ctx context.Context, problems []verify.Problem, options Options) (err error) {
	var sources []*verify.Source
	for _, problem := range problems {
		switch problem.Fix {
		case verify.Rebuild:
			sources = append(sources, problem.Source)
		case verify.Extend:
			size := p.report.Log.FileSize
			p.Steps = append(p.Steps, Step{Extend, problem.Path, fmt.Sprintf("with zeros, to %d bytes", size), size})
		case verify.MoveAside:
			if err := p.moveAside(problem.Path, string(problem.Kind)); err != nil {
				return err
			}
		}
	}
	p.rebuild, err = newRebuild(p.report, sources, options.Settings)
	if err != nil {
		return err
	}
	steps, err := p.rebuild.plan(ctx)
	// A stray in a folder that is moved aside has been named twice.
	seen := map[Step]bool{}
	p.Steps = slices.DeleteFunc(append(p.Steps, steps...), func(step Step) bool {
		key := Step{Action: step.Action, Path: step.Path}
		repeated := seen[key]
		seen[key] = true
		return repeated
	})
	return err
}

// moveAside adds a step for path, after one for each thing inside it.
func (p *Plan) moveAside(path, why string) error {
	info, err := os.Lstat(path)
	if err != nil {
		return err
	}
	if info.IsDir() {
		entries, err := os.ReadDir(path)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if err := p.moveAside(filepath.Join(path, entry.Name()), why); err != nil {
				return err
			}
		}
	}
	p.Steps = append(p.Steps, Step{Action: MoveAside, Path: path, Detail: why})
	return nil
}

// String renders the plan for people.
func (p *Plan) String() string {
	var text plain.Lines
	for _, f := range p.Blockers {
		f.Render(&text, math.MaxInt)
		text.Add("")
	}
	if len(p.Blockers) > 0 {
		text.Add("Stopped: a repair around this could do harm. Nothing was changed.")
		return text.String()
	}
	for _, step := range p.Steps {
		text.Add("%-10s  %s  (%s)", step.Action, verify.Relative(p.report.Folder.Dir, step.Path), step.Detail)
	}
	if len(p.Steps) == 0 {
		text.Add("Nothing to repair: the plan is empty.")
	}
	for _, hint := range p.Hints {
		text.Add("%s", hint)
	}
	renderUnder(&text, "This repair does not mend:", p.Unmended)
	renderUnder(&text, "This repair leaves alone what may be healthy:", p.Unsettled)
	return text.String()
}

func renderUnder(text *plain.Lines, heading string, findings []verify.Finding) {
	if len(findings) > 0 {
		text.Add("")
		text.Add("%s", heading)
	}
	for _, f := range findings {
		f.Render(text, math.MaxInt)
	}
}
