package property

import "fmt"

// severity ranks the things that can befall a store. Whatever survives one of them
// survives the lesser ones too.
type severity int

const (
	noCrash severity = iota
	restart
	kill
	powerLoss
)

// reason is why a message has to stay. Users care most about the first, so of two
// reasons the lower is reported.
type reason uint8

const (
	noReason reason = iota
	acknowledged
	synced
	read
	recovered
)

// obligation binds a store to keep a message.
type obligation struct {
	reason                            reason
	afterFailedSync, afterFailedWrite bool
}

// tracked is the judge's knowledge of one message that was sent.
//
// What a store owes depends on what happens to it next: under the promise kill, an
// acknowledged message must survive a kill but may be lost in a power cut. So the
// judge keeps one answer for each severity, and the answer at noCrash is what holds
// right now. A message that must neither stay nor be absent may be stored or not.
type tracked struct {
	content                 Message
	queue, producer, append int
	number                  int // Its place among all messages sent.
	acknowledged            bool
	expiredBelow            int64 // The highest limit of an expiry since it was sent.

	offset int64                     // It is exact while the message is placed, and otherwise a lower bound.
	stays  [powerLoss + 1]obligation // Why it must be at offset after a crash of each severity.
	absent [powerLoss + 1]bool       // Whether it must be absent after one.

	// mayBeCut says whether, after one, a truncation that did not return excuses its absence.
	mayBeCut [powerLoss + 1]bool
	cut      bool // A truncation took it for certain.
	reached  bool // Some truncation may have reached it, and so may have divided its batch.
}

func (m *tracked) String() string { return fmt.Sprintf("message %d", m.number+1) }

func (m *tracked) placed() bool { return m.stays[noCrash].reason != noReason }

func (m *tracked) expirable() bool { return m.offset < m.expiredBelow }

// mustStay obliges the store to keep m through every crash up to this severity.
func (m *tracked) mustStay(through severity, o obligation) {
	for s := noCrash; s <= through; s++ {
		if earlier := m.stays[s].reason; earlier == noReason || o.reason < earlier {
			m.stays[s] = o
		}
	}
}

// mustBeAbsent forbids the store to bring m back after any crash up to this severity.
func (m *tracked) mustBeAbsent(through severity) {
	for s := noCrash; s <= through; s++ {
		m.absent[s] = true
	}
}

// escapedCut records that a truncation has left m in place, for every crash up to this severity.
func (m *tracked) escapedCut(through severity) {
	for s := noCrash; s <= through; s++ {
		m.mayBeCut[s] = false
	}
}

// applyCrash leaves only the obligations that outlast a crash: what held after one
// of this severity is now what holds at all.
func (m *tracked) applyCrash(crash severity) {
	for lesser := noCrash; lesser < crash; lesser++ {
		m.stays[lesser] = m.stays[crash]
		m.absent[lesser] = m.absent[crash]
		m.mayBeCut[lesser] = m.mayBeCut[crash]
	}
}
