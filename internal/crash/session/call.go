package session

import (
	"strings"

	"example.com/commitlab/faults/supervisor"
	"example.com/commitlab/internal/crash/callsite"
	"example.com/commitlab/internal/crash/scenario"
)

// The phases in which a store is opening, or has several threads at work. The others
// are named after the steps.
const (
	Overlap         = "overlap"
	ConcurrentWrite = "concurrent-write"
	FirstOpen       = "first-open"
	Recovery        = "recovery"
)

func phaseOf(step scenario.Step) string {
	switch {
	case len(step.Maintenance) > 0:
		return Overlap
	case len(step.Producers) > 1:
		return ConcurrentWrite
	}
	return string(step.Op)
}

// Call is a system call on the store's folder.
type Call struct {
	Op             supervisor.Op
	Syscall        string
	Path, To       string
	Offset, Length int64
	Phase          string // It is what the store had last been asked to do.
	Step           int    // It is the index of that step, or -1 while the store opens.
	Answered       int    // So many of that step's appends had been answered.
	AfterError     bool   // An earlier call of the session was made to fail.
	Infallible     bool   // It has no way to report an error, as sync(2) has not.

	// Kind is equal for calls that most likely come from the same line of the store's
	// code: the same operation, on the same kind of file, in the same phase.
	Kind string

	// The call is the Number-th of its kind, from 1, in the history's Session-th session, from 0.
	Session, Number int

	Thread int
	Stack  callsite.Stack
}

// ops gives each operation a word for kinds, a phrase for people, and its way of failing.
var ops = map[supervisor.Op]struct {
	word, phrase string
	failure      scenario.FailingCall
}{
	supervisor.Sync:     {"sync", "a sync of", scenario.FailedSync},
	supervisor.Write:    {"write", "a write to", scenario.FailedWrite},
	supervisor.Allocate: {"allocate", "an allocation in", scenario.FailedWrite},
	supervisor.Create:   {"create", "the creation of", scenario.FailedCreate},
	supervisor.Mkdir:    {"mkdir", "the creation of", scenario.FailedCreate},
	supervisor.Rename:   {"rename", "the renaming of", scenario.FailedRename},
	supervisor.Remove:   {"remove", "the removal of", scenario.FailedRemove},
	supervisor.Truncate: {"truncate", "the truncation of", scenario.FailedTruncate},
	supervisor.Read:     {"read", "a read of", scenario.FailedRead},
	supervisor.Open:     {"open", "the opening of", scenario.FailedOpen},
	supervisor.Map:      {"map", "the mapping of", scenario.FailedOpen},
}

func callOf(held supervisor.Call, phase string) Call {
	return Call{
		Op: held.Op, Syscall: held.Syscall, Path: held.Path, To: held.To, Offset: held.Offset, Length: held.Length,
		Phase: phase, Infallible: held.Infallible, Thread: held.Thread,
		Kind: phase + " " + ops[held.Op].word + " " + FileKind(held.Path),
	}
}

func (c Call) String() string { return ops[c.Op].phrase + " " + c.Path }

// Failure returns the way in which the call can be made to fail.
func (c Call) Failure() scenario.FailingCall { return ops[c.Op].failure }

// Changes reports whether the call can change what a crash leaves.
func (c Call) Changes() bool { return !c.Failure().OnlyReads() }

// MayRace reports whether other requests were in flight as the call was made.
func (c Call) MayRace() bool { return c.Phase == Overlap || c.Phase == ConcurrentWrite }

// Family is Kind without the step: it tells only the calls of an open from the rest.
func (c Call) Family() string {
	if c.opening() {
		return c.Kind
	}
	return strings.TrimPrefix(c.Kind, c.Phase)
}

func (c Call) opening() bool { return c.Phase == FirstOpen || c.Phase == Recovery }

// FileKind reduces a path to what files with the same job share. Stores tell such files
// apart by numbers, hashes or random names, so each word that looks like one becomes #.
func FileKind(path string) string {
	var kind strings.Builder
	for path != "" {
		end := strings.IndexAny(path, "/.-_")
		if end < 0 {
			end = len(path)
		}
		word, rest := path[:end], path[end:]
		switch {
		case strings.HasPrefix(word, "tmp") && (len(word) > len("tmp") || strings.HasPrefix(rest, "_")):
			// Libraries follow this prefix with random characters, separators among them.
			word, rest = "tmp#", path[strings.IndexByte(path+"/", '/'):]
		case strings.ContainsAny(word, "0123456789"), isRandom(word):
			word = "#"
		case len(word) == 2 && strings.Trim(word, "abcdef") == "" && strings.HasPrefix(rest, "/") && strings.HasSuffix(kind.String(), "/"):
			word = "#" // It is the start of a hash, as in git's objects/ab/.
		}
		separator := min(1, len(rest))
		kind.WriteString(word + rest[:separator])
		path = rest[separator:]
	}
	return kind.String()
}

// isRandom knows the six letters of mkstemp by their mix of cases.
func isRandom(word string) bool {
	const length = 6
	return len(word) == length && strings.ToUpper(word) != word && strings.ToLower(word[1:]) != word[1:]
}
