package scenario

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
)

// Limits on a scenario read from a file, far above what the generator makes.
const (
	maxFileQueues   = 1 << 10
	maxFileBytes    = 64 << 20
	maxFileMessages = 100_000
	maxFileMillis   = 600_000
)

// Validate checks a scenario that was read from a file, and further sessions
// that are to run on its store.
func (s Scenario) Validate(further []Session) error {
	if len(s.Topics) == 0 || len(s.Sessions) == 0 {
		return errors.New("there are no topics, or no sessions")
	}
	for _, topic := range s.Topics {
		if topic.Queues < 1 || topic.Queues > maxFileQueues || s.Queues() > maxFileQueues {
			return fmt.Errorf("topic %q: a store has from 1 to %d queues", topic.Name, maxFileQueues)
		}
		if !filepath.IsLocal(topic.Name) {
			return fmt.Errorf("topic %q is not a safe folder name", topic.Name)
		}
	}
	if s.LogFileBytes < 0 || s.LogFileBytes > maxFileBytes || s.QueueFileEntries < 0 || s.QueueFileEntries > maxFileMessages {
		return fmt.Errorf("files of %d bytes and %d entries are outside the limits of %d and %d", s.LogFileBytes, s.QueueFileEntries, maxFileBytes, maxFileMessages)
	}
	sessions := slices.Concat(s.Sessions, slices.Concat(s.FollowUps...), further)
	for i, session := range sessions {
		if err := errors.Join(session.validate(), session.validateClaims(s.Queues())); err != nil {
			return fmt.Errorf("session %d: %w", i+1, err)
		}
	}
	var bytes, messages int
	for _, a := range Appends(sessions) {
		if a.Queue < 0 || a.Queue >= s.Queues() || a.Count < 1 || a.Count > maxFileMessages || a.Size < 0 || a.Size > maxFileBytes {
			return fmt.Errorf("append %d: its queue, count or size is out of range", a.ID)
		}
		bytes += a.Count * (a.Size + len(a.Tag))
		messages += a.Count
		if bytes > maxFileBytes || messages > maxFileMessages {
			return fmt.Errorf("append %d is past the limits of %d bytes and %d messages", a.ID, maxFileBytes, maxFileMessages)
		}
	}
	return nil
}

func (s Session) validate() error {
	if !slices.Contains([]End{Leave, Kill, Power, Copy}, s.End) {
		return fmt.Errorf("unknown end %q", s.End)
	}
	if s.Error != nil && !slices.Contains(FailingCalls(), s.Error.Call) {
		return fmt.Errorf("unknown failing call %q", s.Error.Call)
	}
	if s.SyncMicros > maxFileMillis {
		return fmt.Errorf("a delay of %d µs is over the limit of %d", s.SyncMicros, maxFileMillis)
	}
	for i, step := range s.Steps {
		switch {
		case !slices.Contains([]Op{Write, Sync, Scan, Expire, Pause, Close, Truncate}, step.Op):
			return fmt.Errorf("step %d: unknown op %q", i+1, step.Op)
		case step.Share < 0 || step.Share > 1 || step.Millis > maxFileMillis:
			return fmt.Errorf("step %d: its share or pause is out of range", i+1)
		case step.Op == Close && i < len(s.Steps)-1:
			return fmt.Errorf("step %d closes the store, and is not the last", i+1)
		case slices.ContainsFunc(step.Producers, func(appends []Append) bool { return len(appends) == 0 }):
			return fmt.Errorf("step %d has a producer with no appends", i+1)
		}
	}
	return nil
}
