package verify

import (
	"math"
	"path/filepath"
	"slices"
	"strings"

	"example.com/commitlab/internal/rocketmq/ondisk"
)

// Deleting a topic removes its queue folders, its entry in the topic list and its
// consumer offsets. Its records stay in the log until they expire, and nothing in the
// log marks them as deleted. A plain replay would therefore bring them back.
//
// This file weighs what is left to go by:
//   - A topic that is not in the list has been deleted. But light queues are never in
//     it, and a topic that was created again is back in it.
//   - A topic that was created again starts its queues at offset 0. The log then shows
//     a restart, and the queue's records before it are its "orphans".
//   - Deletion takes all of a topic's queues at once. So one queue's restart dates the
//     deletion for its siblings, and a sibling that runs on through it disproves it.

// topicList says how far config/topics.json can be relied on.
type topicList uint8

const (
	noTopicList         topicList = iota // an embedded store, which has none
	currentTopicList                     // it was read
	unreadableTopicList                  // the broker has one, and we have at most an older copy
)

// classifyTopicList runs once config/ has been loaded.
func (c *checker) classifyTopicList(dir string) topicList {
	has := func(name string) bool { return exists(filepath.Join(dir, "config", name)) }
	if slices.ContainsFunc([]string{"topics/CURRENT", "metadata/CURRENT", "rdb/CURRENT"}, has) {
		c.config.topics = nil // the list is in RocksDB, and a topics.json beside it is left from before
		return unreadableTopicList
	}
	if c.config.topics != nil && filepath.Ext(c.config.loadedFrom["topics.json"]) == ".json" {
		return currentTopicList
	}
	if slices.ContainsFunc([]string{"topics.json", "topics.json.bak", "subscriptionGroup.json"}, has) {
		return unreadableTopicList
	}
	return noTopicList
}

// isSystemTopic reports whether a topic is the broker's own, which cannot be deleted and need not be in the list.
func isSystemTopic(topic string) bool {
	return topic == ondisk.ScheduleTopic || strings.HasPrefix(topic, "rmq_sys_") || strings.HasPrefix(topic, "RMQ_SYS_")
}

// isUnlisted reports whether the topic list shows that a topic does not exist.
func (c *checker) isUnlisted(topic string) bool {
	_, listed := c.config.topics[topic]
	return c.topicList == currentTopicList && !listed && !isSystemTopic(topic) && !ondisk.IsLightQueue(topic)
}

// restartWatch looks for restarts in one queue's records.
type restartWatch struct {
	previous  ondisk.Entry
	candidate ondisk.Entry // a record with offset 0 that follows others
	dueOffset int64        // the offset that was due in its place
	last      int64        // the position of the last restart that is certain, or 0
}

// watchForRestart takes each record of a queue. No checksum covers a record's offset,
// so a single 0 may be damage. It takes the next record, counting on from it, to be sure.
func (c *checker) watchForRestart(s *queueState, want ondisk.Entry) {
	w := &s.restarts
	if w.candidate.Size > 0 && want.Offset == w.candidate.Next() {
		// If the queue has this record in the slot that was due anyway, the candidate is a stray from another queue.
		stray := want.Offset == w.dueOffset && s.Slot(want.Offset).Position == want.Position
		if !stray {
			w.last = w.candidate.Position
		}
	}
	w.candidate = ondisk.Entry{}
	if want.Offset == 0 && w.previous.Size > 0 {
		w.candidate, w.dueOffset = want, w.previous.Next()
		if matchesAny(c.Deleted, s.Topic) {
			w.last = want.Position
		}
	}
	w.previous = want
}

// findStart looks in a queue's files for proof that the first of its records in the log are not its own.
func (c *checker) findStart(s *queueState, first ondisk.Entry) {
	if head := s.Slot(0); head.Offset == 0 && head.Position > first.Position {
		if own, found := c.entryAt(s, head.Position); found && own.Offset == 0 {
			s.since = head.Position
			return
		}
	}
	// After a crash, the broker indexes the end of the log again, deleted topics included.
	// It then creates their queues in mid-sequence, with fillers for the earlier offsets.
	mayBeDeleted := c.isUnlisted(s.Topic) || ondisk.IsLightQueue(s.Topic) || matchesAny(c.Deleted, s.Topic)
	if !mayBeDeleted || matchesAny(c.Lost, s.Topic) || !s.Slot(max(first.Offset, s.FirstSlot())).Filler() {
		return
	}
	slot := s.FirstSlot()
	for s.Slot(slot).Filler() {
		slot++
	}
	if own, found := c.entryAt(s, s.Slot(slot).Position); found && own.Offset == slot {
		s.since, s.startsLate = own.Position, true
	}
}

// topicHistory is what all of a topic's queues tell about its last deletion.
type topicHistory struct {
	lastOrphan int64 // the deletion came after this position, or -1 if no queue restarted
	restartAt  int64 // and before this one
	runsOn     bool  // some queue counts on from before the one until after the other
	liveSince  int64 // the topic was not deleted after this position
	hasFiles   bool
}

func (c *checker) readTopicHistories() {
	byTopic := map[string][]*queueState{}
	anyFiles := false
	for _, s := range c.queues {
		byTopic[s.Topic] = append(byTopic[s.Topic], s)
		anyFiles = anyFiles || len(s.Files) > 0
	}
	// Deletion never removes a tree, and it would be odd for it to take every one of several topics.
	hasTree := exists(filepath.Join(c.Folder.Dir, ondisk.Simple.Tree())) || exists(filepath.Join(c.Folder.Dir, ondisk.Batch.Tree()))
	c.allQueuesLost = !anyFiles && (!hasTree || len(byTopic) > 1)

	consumed := c.config.consumedQueues()
	c.histories = map[string]topicHistory{}
	for topic, queues := range byTopic {
		c.histories[topic] = c.historyOf(queues, consumed)
	}
}

func (c *checker) historyOf(queues []*queueState, consumed map[queueName]bool) topicHistory {
	h := topicHistory{lastOrphan: -1, restartAt: math.MaxInt64, liveSince: math.MaxInt64}
	for _, s := range queues {
		h.hasFiles = h.hasFiles || len(s.Files) > 0
		if s.fault(kindRestarted) != nil {
			h.lastOrphan = max(h.lastOrphan, s.lastOrphan)
		}
	}
	for _, s := range queues {
		if s.fault(kindRestarted) != nil && s.since > h.lastOrphan {
			h.restartAt = min(h.restartAt, s.since)
		}
	}
	for _, s := range queues {
		if s.source.Expired.Valid() && !s.source.Expired.Filler() {
			h.liveSince = 0
		}
		if !s.hasRecords() {
			continue
		}
		first, last := s.source.First, s.source.Last
		if first.Position < h.lastOrphan && last.Position > h.restartAt && s.fault(kindOrder) == nil {
			h.runsOn = true
		}
		// Deletion changes the topic list and removes consumer offsets.
		newerThanList := c.topicList == currentTopicList && last.StoreTime > c.config.topicsChangedAt
		if len(s.Files) > 0 || newerThanList || consumed[s.key()] {
			h.liveSince = min(h.liveSince, first.Position)
		}
	}
	return h
}

// absence says why a queue has records in the log and no files. An empty folder
// tells nothing, since a deletion that was interrupted leaves one.
type absence uint8

const (
	lostOrPresent absence = iota // it is checked against the log like any other
	deleted
	deletedOrLost
)

// explainAbsence also returns the sign of deletion that it went by.
func (c *checker) explainAbsence(s *queueState) (_ absence, sign string) {
	if !s.hasRecords() || isSystemTopic(s.Topic) || len(s.Files) > 0 {
		return lostOrPresent, ""
	}
	h := c.histories[s.Topic]
	first, last := s.source.First.Position, s.source.Last.Position
	saidDeleted := matchesAny(c.Deleted, s.Topic)
	// A batch queue of an unlisted topic keeps the broker from starting, so we must not create one.
	saidLost := matchesAny(c.Lost, s.Topic) && (!c.isUnlisted(s.Topic) || !s.hasInnerBatch)
	madeAgain := h.lastOrphan >= 0 && !h.runsOn
	const signMadeAgain = "another queue of the topic started again from offset 0 later on"

	switch {
	case saidLost && saidDeleted && madeAgain && first < h.lastOrphan:
		return deleted, signMadeAgain
	case saidLost:
		return lostOrPresent, ""
	case madeAgain && h.hasFiles && last >= h.restartAt && !c.isUnlisted(s.Topic):
		return lostOrPresent, "" // it was written to after the deletion
	case saidDeleted:
		return deleted, "--deleted names it"
	case c.wasBeingRebuilt(s):
		return lostOrPresent, ""
	case c.isUnlisted(s.Topic) && h.hasFiles:
		return deletedOrLost, "the topic is not in config/topics.json, although others of its queues have files"
	case c.isUnlisted(s.Topic):
		return deleted, "the topic is not in config/topics.json"
	case ondisk.IsLightQueue(s.Topic):
		return c.explainAbsentLightQueue(s)
	case madeAgain && first < h.lastOrphan && !c.servesRecordBefore(s.Topic, h.lastOrphan):
		return deleted, signMadeAgain
	case madeAgain && last < h.restartAt:
		return deletedOrLost, signMadeAgain
	case last >= h.liveSince:
		return lostOrPresent, ""
	case c.topicList == unreadableTopicList:
		return deletedOrLost, "this tool cannot read the broker's current topic list, which would tell whether the topic exists"
	case c.topicList == currentTopicList && !c.allQueuesLost:
		return deletedOrLost, "the topic list changed after its last record, as it does when a topic is deleted and created again"
	}
	return lostOrPresent, ""
}

func (c *checker) wasBeingRebuilt(s *queueState) bool {
	return c.WasBeingRebuilt != nil && c.WasBeingRebuilt(s.Dir)
}

// signOfPartialDeletion says why the entries that a queue with files lacks may have been deleted, or returns "".
// A broker deletes a queue's files from the first on, so one that is killed meanwhile leaves the later ones.
func (c *checker) signOfPartialDeletion(s *queueState) string {
	if len(s.Files) == 0 || !s.hasRecords() || isSystemTopic(s.Topic) || matchesAny(c.Lost, s.Topic) || c.wasBeingRebuilt(s) {
		return ""
	}
	lacksFirstFile := s.Kind == ondisk.Simple && s.source.First.Offset < s.FirstSlot()
	lacksEntries := s.fault(kindGap) != nil || s.fault(kindMissing) != nil || s.fault(kindNoQueue) != nil
	h := c.histories[s.Topic]
	switch {
	case !lacksEntries:
		return ""
	case c.isUnlisted(s.Topic):
		return "the topic is not in config/topics.json"
	case h.lastOrphan < 0 && matchesAny(c.Deleted, s.Topic):
		return "--deleted names it"
	case !h.runsOn && !s.served && s.source.First.Position < h.lastOrphan:
		return "another queue of the topic started again from offset 0 later on"
	case lacksFirstFile && ondisk.IsLightQueue(s.Topic) && c.topicList != noTopicList:
		return "no list records which light queues exist"
	}
	return ""
}

// withholdPartlyDeleted keeps repair from filling up what an interrupted deletion may have left.
func (c *checker) withholdPartlyDeleted() {
	for i := range c.Problems {
		p := &c.Problems[i]
		if p.Fix != Rebuild {
			continue
		}
		if sign := c.signOfPartialDeletion(c.state(p.Source.Queue)); sign != "" {
			_, lost := deletedOrLostReadings(p.Topic)
			p.withhold("This may be what is left of a deleted queue, since " + sign + ". If you are sure that it was deleted and has not been written to since, " +
				"move its folder out of the store and keep it. If not, run `crashtest repair` with " + lost.Flag + ".")
		}
	}
}

func (c *checker) explainAbsentLightQueue(s *queueState) (_ absence, sign string) {
	switch {
	case c.Broker.SkipsLightQueues():
		return deleted, "without enableMultiDispatch the broker keeps no light queues"
	case c.histories[s.Topic].hasFiles: // deletion would have removed these too
		return lostOrPresent, ""
	case c.topicList == noTopicList && s.parent != nil && len(s.parent.Files) == 0:
		// No broker has run here to take a request for deletion, and the loss has taken other queues too.
		return lostOrPresent, ""
	}
	return deletedOrLost, "no list records which light queues exist"
}

func (c *checker) servesRecordBefore(topic string, position int64) bool {
	oldest, served := c.oldestServed[topic]
	return served && oldest < position
}

func deletedOrLostReadings(topic string) (innocent, harmful Reading) {
	innocent = reading("It was deleted on purpose, and these records must stay out of reach.", "--deleted", topic)
	harmful = reading("Its files were lost, and consumers miss these messages until a repair.", "--lost", topic)
	return innocent, harmful
}

// reportAbsent describes a queue that is not checked against the log, since it was or may have been deleted.
func (c *checker) reportAbsent(s *queueState, why absence, sign string) {
	const message = "%s has records in the log but no files, and %s."
	innocent, harmful := deletedOrLostReadings(s.Topic)
	p := uncertain(kindNoQueue, innocent, harmful, message, s.name(), sign)
	p.Topic = s.Topic
	if why == deletedOrLost {
		c.addAt(&s.Stream, s.source.First.Offset*s.Kind.EntrySize(), p)
		return
	}
	p.Kind, p.Effect = kindDeletedTopic, Harmless
	p.Remedy = "None if it was deleted on purpose."
	if matchesAny(c.Deleted, s.Topic) {
		p.Readings = nil
	}
	if c.isUnlisted(s.Topic) {
		p.Remedy += " If not, first put the topic back in config/topics.json, with its queue.type."
	}
	c.addAt(&c.Folder.Log, s.source.First.Position, p)
}

// isDisproved reports whether a topic's restarted queues are known to have lost their files, and not to have been deleted.
func (c *checker) isDisproved(topic string) bool {
	return c.histories[topic].runsOn || matchesAny(c.Lost, topic) && !matchesAny(c.Deleted, topic)
}

const remedyResend = "Their offsets have been given out again. Read the records with `crashtest dump --log --json --bodies`, " +
	"before they expire, and send them again."

// judgeOrphans completes the problem for the records from before a queue's restart.
func (c *checker) judgeOrphans(s *queueState, p *Problem) {
	p.Fix = Leave
	switch {
	case c.isDisproved(s.Topic):
		p.Effect, p.Remedy = LosesData, remedyResend
		p.Message += " The topic was not deleted, since another of its queues counts on, or --lost says so."
	case c.servesRecordBefore(s.Topic, s.lastOrphan) && !matchesAny(c.Deleted, s.Topic):
		p.Effect = LosesData
		p.Message += " Another of its queues still serves an older record."
		p.Readings = []Reading{
			reading("The topic was deleted and created again, and that other queue serves deleted messages, as on a slave.", "--deleted", s.Topic),
			reading("This queue's files were lost, and its earlier messages with them.", "--lost", s.Topic),
		}
		p.Remedy = remedyChooseReading
	default:
		p.Remedy = "None. Deleting a topic and creating it again does this."
	}
}

// judgeLateStart completes the problem for the records that lie below a queue's fillers.
func (c *checker) judgeLateStart(s *queueState, p *Problem) {
	p.Fix, p.Remedy = Leave, "None if it was deleted on purpose."
	if matchesAny(c.Deleted, s.Topic) {
		return
	}
	innocent, harmful := deletedOrLostReadings(s.Topic)
	p.Readings = []Reading{innocent, harmful}
	if !c.isUnlisted(s.Topic) {
		p.Effect, p.Remedy = Uncertain, remedyChooseReading
	}
}

// judgeDeletedEntries completes the problem for a queue that still indexes its orphans. A slave
// copies its master's log but not its deletions, so it keeps the old queue (apache/rocketmq#7264).
func (c *checker) judgeDeletedEntries(s *queueState, p *Problem) {
	p.Effect = LosesData
	if c.isDisproved(s.Topic) {
		p.Kind, p.Fix = kindOrder, Stop
		p.Remedy = remedyOffsetOrder
		return
	}
	p.Message += " A slave is left so when a topic is deleted on its master and created again."
	p.Remedy = "Run `crashtest repair`, which makes the queue serve the records since it started again, as the master does. " +
		"The earlier ones stay in the log, where `crashtest dump --log` reads them."
}

// outlivedItsTopic reports whether a queue's folder is left from before a deletion that the user has confirmed.
func (c *checker) outlivedItsTopic(s *queueState) bool {
	h := c.histories[s.Topic]
	if !s.hasRecords() || h.runsOn || !matchesAny(c.Deleted, s.Topic) {
		return false
	}
	return s.source.First.Position < h.lastOrphan && s.source.Last.Position < h.restartAt && len(s.Files) > 0
}

func (c *checker) reportOutlived(s *queueState) {
	p := problem(kindDeletedEntries, LosesData, MoveAside, remedyMoveAside,
		"%s is from before the topic was deleted, and still serves the deleted messages.", s.name())
	p.Topic = s.Topic
	c.add(c.Folder.Dir, s.Dir, 0, p)
}
