package verify

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"example.com/commitlab/internal/rocketmq/ondisk"
)

var faultPhrases = map[Kind]string{
	kindNoQueue:     "has no files, and the log has records for it",
	kindGap:         "lacks a file, and with it the entries for records in the log",
	kindMissing:     "has no entries for records in the log",
	kindShifted:     "has entries in the wrong slots",
	kindTorn:        "has entries that are only partly written",
	kindWrongField:  "has entries that differ from their records",
	kindStale:       "has stale entries, which point at none of its records",
	kindPastLog:     "has stale entries that point beyond the end of the log",
	kindExtra:       "has extra entries, for which the log has no record",
	kindRepeated:    "has second entries for some records, which consumers may get twice",
	kindExt:         "has entries whose filter data is not in consumequeue_ext, so they pass every filter",
	kindLeftover:    "has bytes in slots that are not in use",
	kindOrder:       "has records in the log that skip or repeat offsets",
	kindRestarted:   "was created anew, and no longer serves its earlier records in the log",
	kindDelayLevels: "has times of delivery that RocketMQ's default delay levels do not give",
}

const remedyRebuild = "Run `crashtest repair`, which rebuilds the queue from the log."

const hintDelayLevels = "If the broker has its own messageDelayLevel, give it as --delay-levels. " +
	"Without that, repair keeps the stored times of delivery, and takes lost ones from the default levels."

func (s *queueState) name() string { return fmt.Sprintf("Queue %d of %s", s.ID, s.Topic) }

// reportQueue turns a queue's faults into problems, once the whole log has been read.
func (c *checker) reportQueue(s *queueState) {
	if c.isOfDeletedTopic(s) {
		p := problem(kindDeletedTopic, Harmless, Leave, "None if it was deleted on purpose. If not, add it to config/topics.json and run `crashtest repair`.",
			"%s has records in the log, but neither a folder nor an entry in config/topics.json.", s.name())
		c.addAt(&c.Folder.Log, s.source.First.Position, p)
		return
	}
	if s.Queue == c.Folder.Queue(s.Topic, s.ID) && (len(s.Files) > 0 || s.hasRecords() || exists(s.Dir)) {
		if s.source.Expired == (ondisk.Entry{}) && !s.hasRecords() && s.Kind == ondisk.Simple {
			s.nextOffset = s.FirstSlot()
		}
		if s.minOffset < 0 {
			s.minOffset = s.nextOffset
		}
		c.Queues = append(c.Queues, Queue{s.Topic, s.ID, s.minOffset, s.nextOffset})
	}
	if order := s.fault(kindOrder); order != nil {
		s.faults = []fault{*order} // the rest follows from it
	}
	if c.log.tailLost {
		s.faults = slices.DeleteFunc(s.faults, func(f fault) bool { return f.kind == kindPastLog })
	} else {
		s.broken = s.broken || c.broker.finalSlot(s, c.logEnd()) != s.endSlot
	}
	mended := c.refstoreMends(s)
	s.broken = s.broken && !mended
	explained := c.reportPhantom(s, mended)
	for _, f := range s.faults {
		p := c.describeFault(s, f)
		if mended && p.Effect == SelfHeals {
			p.Remedy = remedyOpenRefstore
		}
		explained = explained || p.Effect == LosesData
		if f.kind == kindNoQueue && s.source.Kind != s.Kind { // its first record did not give the kind away
			f.stream, f.at = &ondisk.Stream{Dir: filepath.Join(topicDir(c.Folder, s.source.Kind, s.Topic), strconv.Itoa(s.ID)), FileSize: 1}, 0
		}
		c.addAt(f.stream, f.at, p)
	}
	if s.broken && !explained {
		slot := min(s.broker.loaded, s.endSlot)
		c.addAt(&s.Stream, slot*s.Kind.EntrySize(), s.rebuild(kindHole, LosesData,
			"%s has an invalid entry in slot %d with valid ones after it. The broker would end the queue there.", s.name(), slot))
	}
}

func (s *queueState) rebuild(kind Kind, effect Effect, format string, args ...any) Problem {
	p := problem(kind, effect, Rebuild, remedyRebuild, format, args...)
	p.Topic, p.Source = s.Topic, &s.source
	return p
}

func (c *checker) describeFault(s *queueState, f fault) Problem {
	p := s.rebuild(f.kind, Harmless, "%s %s: %d in all. As for the first, %s.", s.name(), faultPhrases[f.kind], f.count, f.detail)
	p.Count, p.disagrees = f.count, f.kind != kindLeftover && f.kind != kindRestarted && f.kind != kindDelayLevels
	if s.Topic == ondisk.ScheduleTopic && len(c.Settings.DelayLevels) == 0 {
		p.Hint = hintDelayLevels
	}
	switch oldest, served := c.oldestServed[s.Topic]; {
	case f.kind == kindDelayLevels:
		p.Fix, p.Remedy = Leave, hintDelayLevels
	case f.kind == kindRestarted && served && oldest < s.lastOrphan:
		p.Effect, p.Fix = LosesData, Leave
		p.Message += " The topic was not deleted, since another of its queues still serves an older record."
		p.Remedy = "Their offsets have been given out again. Read the records with `crashtest dump --log`, and send them again."
	case f.kind == kindRestarted:
		p.Fix, p.Remedy = Leave, "None. Deleting a topic and creating it again does this."
	case f.kind == kindOrder:
		p.Effect, p.Fix = LosesData, Stop
		p.Remedy = "No queue file can serve these records at their own offsets. Read them with `crashtest dump --log`, and send them again. " +
			"If a record is damaged, restore its file from a replica."
	case f.kind == kindLeftover || f.kind == kindExt || f.kind == kindRepeated:
	case s.broken:
		p.Effect = LosesData
	case f.kind == kindPastLog:
		p.Effect = SelfHeals
		p.Remedy = "The broker cuts them off at start but does not erase them, so a later restart can bring them back. `crashtest repair` erases them."
	case c.Log.Clean:
		p.Effect = SelfHeals
		p.Remedy = "RocketMQ 5.5.1 mends this at start, but with no abort file some earlier releases do not. " + remedyRebuild
	default:
		p.Effect, p.Remedy = SelfHeals, "None: the broker writes them from the log when it starts."
	}
	if f.kind == kindWrongField && s.Topic == ondisk.ScheduleTopic {
		p.Remedy = "If the broker has its own messageDelayLevel, give it as --delay-levels. Otherwise: " + p.Remedy
	}
	return p
}

// reportPhantom reports a last file that is all zeros and that dispatch would leave so.
func (c *checker) reportPhantom(s *queueState, mended bool) (found bool) {
	if len(s.broker.files) == 0 || s.broker.appended {
		return false
	}
	last, size := s.broker.files[len(s.broker.files)-1], s.Kind.EntrySize()
	if last.Length != s.FileSize || s.broker.loaded > last.Start/size {
		return false
	}
	for range s.Written(last.Start/size, (last.Start+s.FileSize)/size) {
		return false
	}
	p := s.rebuild(kindPhantom, LosesData, "%s ends with a file that is all zeros. The broker would take its first slot for an entry", s.name())
	if s.Kind == ondisk.Batch {
		p.Message += ", restart the queue's offsets at 0, and lose what follows at the restart after that"
	}
	if c.broker.dispatchedTo < c.logEnd() {
		p.Effect = Harmless
		p.Message += ", though not at the next start"
	}
	p.Message += "."
	if mended {
		p.Effect, p.Remedy = SelfHeals, remedyOpenRefstore
	}
	c.addAt(&s.Stream, last.Start, p)
	return p.Effect == LosesData
}

// isOfDeletedTopic recognises what deleting a topic leaves: its records, until they expire.
func (c *checker) isOfDeletedTopic(s *queueState) bool {
	if _, declared := c.config.topics[s.Topic]; declared || c.config.topics == nil || !s.hasRecords() {
		return false
	}
	neverDeclared := func(prefix string) bool { return strings.HasPrefix(s.Topic, prefix) }
	return !slices.ContainsFunc([]string{"%LMQ%", "rmq_sys_", "RMQ_SYS_", "SCHEDULE_TOPIC_"}, neverDeclared) &&
		!exists(topicDir(c.Folder, ondisk.Simple, s.Topic)) && !exists(topicDir(c.Folder, ondisk.Batch, s.Topic))
}
