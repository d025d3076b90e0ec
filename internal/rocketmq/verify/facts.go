package verify

import (
	"path"
	"slices"

	"github.com/kballard/go-shellquote"

	"example.com/commitlab/internal/rocketmq/brokerconf"
)

// A folder does not record the broker's settings, nor what its operator did. So a
// healthy folder and a damaged one can hold the same bytes: a queue without files
// was either lost or deleted. Repairing the healthy one does harm, and passing the
// damaged one hides a loss.
//
// Where the folder shows a sign of the innocent history, we therefore choose neither.
// The finding is [Uncertain], gives each history as a [Reading], and repair leaves that
// part alone. The user then states the fact that settles it, as one of [Facts].

// Facts are what the user knows of the broker, and its folder does not tell.
type Facts struct {
	Broker *brokerconf.Settings // nil without --config
	Role   brokerconf.Role

	// Deleted and Lost hold patterns for the names of topics and light queues: those
	// that were deleted on purpose, and those whose queue files were lost.
	Deleted, Lost []string

	// CutFrom holds the file sizes that the user vouches for, although every file may be shorter.
	CutFrom []int64

	// FollowLinks names the symbolic links, relative to the store, that lead to folders of its own.
	FollowLinks []string
}

func matchesAny(patterns []string, topic string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matches, _ := path.Match(pattern, topic) // a malformed pattern can still be the name itself
		return matches || pattern == topic
	})
}

// Reading is one history that would leave what a finding describes.
type Reading struct {
	Text string `json:"text"`
	Flag string `json:"flag"` // says that this is what happened
}

func reading(text, flag, value string) Reading {
	return Reading{Text: text, Flag: flag + " " + shellquote.Join(value)}
}

const remedyChooseReading = "Find out which is true, and run the command again with its flag. Until then, repair leaves this alone."

// uncertain returns a problem that has an innocent reading and a harmful one.
func uncertain(kind Kind, innocent, harmful Reading, format string, args ...any) Problem {
	p := problem(kind, Uncertain, Leave, remedyChooseReading, format, args...)
	p.Readings = []Reading{innocent, harmful}
	return p
}

// withhold takes a problem out of repair's hands.
func (p *Problem) withhold(remedy string) {
	p.Fix, p.Withheld = Leave, true
	p.Remedy = remedy
}
