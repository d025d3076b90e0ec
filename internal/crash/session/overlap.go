package session

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/internal/driver"
	"example.com/commitlab/property"
	"example.com/commitlab/store"
	"example.com/commitlab/store/protocol"
)

// taskLog follows the syncs and expiries that overlap with one run.
type taskLog struct {
	tasks    []protocol.Task
	brackets int           // The begin and end events so far, which must come in turn.
	failure  *driver.Error // That of the first task which failed.
}

// record puts a task's begin or end into the history. The driver writes the begin
// before it calls the store, so no moment can show a task's work without it.
func (l *taskLog) record(e protocol.Event, history *historyBuilder) error {
	began := e.Kind == protocol.EventBegin
	if e.Task != l.brackets/2 || e.Task >= len(l.tasks) || began != (l.brackets%2 == 0) {
		return fmt.Errorf("the %s of task %d is out of turn", e.Kind, e.Task)
	}
	l.brackets++
	task := l.tasks[e.Task]
	switch {
	case began && task.Op == protocol.OpExpire:
		history.add(property.Event{Kind: property.Expiring, Before: task.Before})
	case began:
		history.add(property.Event{Kind: property.SyncBegan})
	case e.Error == "" && task.Op == protocol.OpSync:
		history.add(property.Event{Kind: property.SyncEnded})
	case e.Error != "" && l.failure == nil:
		l.failure = &driver.Error{Op: task.Op, Kind: driver.ErrRefused, Detail: e.Error}
	}
	return nil
}

// writeWithTasks carries out a write step, with its maintenance if it has any. A damaged
// store gets none, because only what it serves is judged.
func (s *session) writeWithTasks(ctx context.Context, step scenario.Step) (Ending, error) {
	log := &taskLog{}
	if len(step.Maintenance) == 0 || s.damaged() {
		return s.write(ctx, step, log)
	}
	if err := s.requireClaim(store.Overlap); err != nil {
		return running, err
	}
	var queues []property.Queue
	if slices.ContainsFunc(step.Maintenance, func(t scenario.Task) bool { return t.Op == scenario.Expire }) {
		served, ending, err := s.inspect(ctx)
		if ending != running || err != nil {
			return ending, err
		}
		queues = served
	}
	log.tasks = tasksFor(step.Maintenance, queues)

	ending, err := s.write(ctx, step, log)
	for _, task := range log.tasks {
		s.skipExpired(task.Before) // Only now, so that the run's consumer could be overtaken.
	}
	switch {
	case ending != running || err != nil:
		return ending, err
	case log.brackets < 2*len(log.tasks):
		return running, fmt.Errorf("%s: the driver ended a run before its maintenance; try `crashtest check-driver`", s.target.Spec.Name)
	case log.failure != nil && !s.hadIOError():
		return s.taskFailed(log.failure)
	case queues != nil:
		_, ending, err = s.inspect(ctx)
	}
	return ending, err
}

// tasksFor leaves out the expiries if the store, after an injected error, would not say what it holds.
func tasksFor(plan []scenario.Task, queues []property.Queue) []protocol.Task {
	var tasks []protocol.Task
	for _, t := range plan {
		if t.Op == scenario.Sync {
			tasks = append(tasks, protocol.Task{Op: protocol.OpSync, After: int64(t.After)})
		} else if queues != nil {
			tasks = append(tasks, protocol.Task{Op: protocol.OpExpire, After: int64(t.After), Before: expiryLimits(queues, t.Share, t.Spare)})
		}
	}
	return tasks
}

// taskFailed treats a task's unprovoked error as that of a step of its own.
func (s *session) taskFailed(failure *driver.Error) (Ending, error) {
	failure.Store = s.target.Spec.Name
	op := scenario.Sync
	if failure.Op == protocol.OpExpire {
		op = scenario.Expire
	}
	ending, err := s.failedUnprovoked(op, failure)
	if err != nil {
		// As a driver's error, it would be weighed again, and taken for a refusal to write.
		return ending, errors.New(err.Error())
	}
	return ending, nil
}
