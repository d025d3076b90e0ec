package crash

import (
	"context"
	"errors"
	"time"

	"example.com/commitlab/internal/crash/explore"
)

// shrinkJob is a violation that has been saved as it was found.
type shrinkJob struct {
	group   *group
	finding *explore.Finding
	file    string
}

// shrinkAll shrinks the violations one at a time, until the channel is closed.
//
// A store with one bug often shows it in several ways within its first second. If each
// worker shrank what it found, the search would stand still for most of a short run.
func (s *search) shrinkAll(ctx context.Context, jobs <-chan shrinkJob) (err error) {
	var explorer *explore.Explorer
	for job := range jobs {
		if ctx.Err() != nil || !s.findings.isExample(job.group, job.finding) {
			continue
		}
		if explorer == nil {
			explorer, err = explore.New(s.target, s.scratch, &s.shared)
			if err != nil {
				return err
			}
			defer func() { err = errors.Join(err, explorer.Close()) }()
		}
		limit := shrinkTime(ctx)
		if s.findings.isOutranked(job.group) {
			limit /= 8 // A report tells only the gravest example of a cause in full.
		}
		smaller := explorer.Shrink(ctx, job.finding, limit)
		if err := s.replaceExample(job, smaller); err != nil {
			return err
		}
	}
	return nil
}

// shrinkTime leaves some of what time there is to other violations.
func shrinkTime(ctx context.Context) time.Duration {
	if deadline, limited := ctx.Deadline(); limited {
		return min(explore.ShrinkLimit, time.Until(deadline)/2)
	}
	return explore.ShrinkLimit
}
