package verify

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/kballard/go-shellquote"

	"example.com/commitlab/internal/rocketmq/ondisk"
)

var faultPhrases = map[Kind]string{
	kindNoQueue:        "has no files, and the log has records for it",
	kindGap:            "lacks a file, and with it the entries for records in the log",
	kindMissing:        "has no entries for records in the log",
	kindShifted:        "has entries in the wrong slots",
	kindTorn:           "has entries that are only partly written",
	kindWrongField:     "has entries that differ from their records",
	kindStale:          "has stale entries, which point at none of its records",
	kindPastLog:        "has stale entries that point beyond the end of the log",
	kindExtra:          "has extra entries, for which the log has no record",
	kindRepeated:       "has second entries for some records, which consumers may get twice",
	kindExt:            "has entries whose filter data is not in consumequeue_ext, so they pass every filter",
	kindLeftover:       "has bytes in slots that are not in use",
	kindOrder:          "has records in the log that skip or repeat offsets",
	kindRestarted:      "was created anew, so its earlier records in the log no longer belong to it",
	kindDeletedEntries: "started again from offset 0, but still has entries for its earlier records",
	kindDeletedTopic:   "has fillers in place of its first records in the log, as the broker writes them when it finds a queue's folder gone",
	kindDelayLevels:    "has times of delivery that RocketMQ's default delay levels do not give",
}

const remedyRebuild = "Run `crashtest repair`, which rebuilds the queue from the log."

const remedyOffsetOrder = "No queue file can serve these records at their own offsets. Before any start, copy the folder. " +
	"Read the records with `crashtest dump --log --json --bodies`, and send them again. If one is damaged, a replica may have it whole."

const hintDelayLevels = "If the broker has its own messageDelayLevel, give it as --delay-levels. " +
	"Without that, repair keeps the stored times of delivery, and takes lost ones from the default levels."

func (s *queueState) name() string { return fmt.Sprintf("Queue %d of %s", s.ID, s.Topic) }

// reportQueue turns a queue's faults into problems, once the whole log has been read.
func (c *checker) reportQueue(s *queueState) {
	why, sign := c.explainAbsence(s)
	if c.outlivedItsTopic(s) {
		s.discarded = true
		c.reportOutlived(s)
		return
	}
	mended := c.predictRecovery(s)
	// After a crash the broker may write the whole queue again, which makes the reason moot.
	brokerRebuilds := !s.broken && !c.Log.Clean
	if why == deleted || why == deletedOrLost && !brokerRebuilds {
		c.undecidedQueues[s.key()] = why == deletedOrLost
		c.reportAbsent(s, why, sign)
		return
	}
	c.listQueue(s)
	explained := c.reportPhantom(s, mended)
	for _, f := range s.faults {
		p := c.describeFault(s, f)
		if mended && p.Effect == SelfHeals {
			p.Remedy = remedyOpenRefstore
		}
		if why == deletedOrLost {
			p.Fix = Leave
		}
		explained = explained || p.Effect == LosesData
		if f.kind == kindNoQueue && s.source.Kind != s.Kind { // its first record did not give the kind away
			f.stream = &ondisk.Stream{Dir: c.dirToRebuild(&s.source), FileSize: 1}
			f.at = 0
		}
		c.addAt(f.stream, f.at, p)
	}
	if s.broken && !explained {
		slot := min(s.broker.loaded, s.endSlot)
		c.addAt(&s.Stream, slot*s.Kind.EntrySize(), s.rebuild(kindHole, LosesData,
			"%s has an invalid entry in slot %d with valid ones after it. The broker would end the queue there.", s.name(), slot))
	}
}

// predictRecovery drops the faults that follow from others, and decides whether the queue
// is broken once it has been recovered. It reports whether it is refstore that mends it.
func (c *checker) predictRecovery(s *queueState) (mended bool) {
	if order := s.fault(kindOrder); order != nil {
		s.faults = []fault{*order}
	}
	if s.fault(kindDeletedEntries) != nil {
		s.faults = slices.DeleteFunc(s.faults, func(f fault) bool { return f.kind != kindDeletedEntries && f.kind != kindRestarted })
	}
	if c.log.tailLost {
		s.faults = slices.DeleteFunc(s.faults, func(f fault) bool { return f.kind == kindPastLog })
	} else if c.broker.finalSlot(s, c.logEnd()) != s.endSlot {
		s.broken = true
	}
	mended = c.refstoreMends(s)
	s.broken = s.broken && !mended
	return mended
}

// listQueue adds the range of offsets that a queue should serve to the report.
func (c *checker) listQueue(s *queueState) {
	standsForItsName := s.Queue == c.Folder.Queue(s.Topic, s.ID)
	if !standsForItsName || len(s.Files) == 0 && !s.hasRecords() && !exists(s.Dir) {
		return
	}
	if s.source.Expired == (ondisk.Entry{}) && !s.hasRecords() && s.Kind == ondisk.Simple {
		s.nextOffset = s.FirstSlot()
	}
	if s.minOffset < 0 {
		s.minOffset = s.nextOffset
	}
	c.Queues = append(c.Queues, Queue{s.Topic, s.ID, s.minOffset, s.nextOffset})
}

// dirToRebuild returns the folder that a rebuild writes in.
func (c *checker) dirToRebuild(source *Source) string {
	return filepath.Join(topicDir(c.Folder, source.Kind, source.Queue.Topic), strconv.Itoa(source.Queue.ID))
}

func (s *queueState) rebuild(kind Kind, effect Effect, format string, args ...any) Problem {
	p := problem(kind, effect, Rebuild, remedyRebuild, format, args...)
	p.Topic, p.Source = s.Topic, &s.source
	return p
}

func (c *checker) describeFault(s *queueState, f fault) Problem {
	p := s.rebuild(f.kind, Harmless, "%s %s: %d in all. As for the first, %s.", s.name(), faultPhrases[f.kind], f.count, f.detail)
	p.Count = f.count
	p.disagrees = c.disagreesWithLog(f)
	p.Hints = c.hintsFor(s, f)
	switch {
	case f.kind == kindDelayLevels:
		p.Fix, p.Remedy = Leave, hintDelayLevels
	case f.kind == kindRestarted:
		c.judgeOrphans(s, &p)
	case f.kind == kindDeletedTopic:
		c.judgeLateStart(s, &p)
	case f.kind == kindDeletedEntries:
		c.judgeDeletedEntries(s, &p)
	case f.kind == kindOrder:
		p.Effect, p.Fix = LosesData, Stop
		p.Remedy = remedyOffsetOrder
		if s.restarts.candidate.Position == f.at {
			p.Remedy += " But if the topic was deleted and created again, the offset 0 is right: give --deleted " + shellquote.Join(s.Topic) +
				", and --lost as well if the queue's folder has been lost since."
		}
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
		p.Remedy = "If the broker has its own messageDelayLevel, give it as --delay-levels; if that setting has changed over time, give none. Otherwise: " + p.Remedy
	}
	return p
}

// disagreesWithLog reports whether a fault is one that no clean shutdown leaves.
func (c *checker) disagreesWithLog(f fault) bool {
	switch f.kind {
	case kindLeftover, kindRestarted, kindDeletedTopic, kindDelayLevels:
		return false
	case kindPastLog:
		// A replica that is told to truncate erases neither the records nor their entries.
		tail := c.log.tail()
		return tail.staleRecords == 0 || tail.indexedTo > tail.end
	}
	return true
}

// hintsFor says what the rebuild of a queue has to assume.
func (c *checker) hintsFor(s *queueState, f fault) (hints []string) {
	if s.Topic == ondisk.ScheduleTopic && len(c.Settings.DelayLevels) == 0 {
		hints = append(hints, hintDelayLevels)
	}
	if f.kind == kindNoQueue && c.allQueuesLost {
		hints = append(hints, "With every queue gone, the folder cannot show whether a topic was deleted and not written to since. Name any such topic with --deleted, or its messages come back.")
	}
	if f.kind == kindNoQueue && c.topicList == unreadableTopicList {
		hints = append(hints, "Without the topic list, a queue's type is taken from its siblings and its records. Check in the plan that each topic gets the tree that its queue.type calls for.")
	}
	return hints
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
