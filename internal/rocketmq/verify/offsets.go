package verify

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"example.com/commitlab/internal/rocketmq/brokerconf"
	"example.com/commitlab/internal/rocketmq/ondisk"
)

// consumerOffset is how far one group has consumed one queue.
type consumerOffset struct {
	queueName
	group  string
	offset int64
}

func (c *config) sortedConsumerOffsets() (offsets []consumerOffset) {
	for _, key := range slices.Sorted(maps.Keys(c.consumerOffsets)) {
		topic, group, _ := strings.Cut(key, "@")
		for _, number := range slices.Sorted(maps.Keys(c.consumerOffsets[key])) {
			if id, err := strconv.Atoi(number); err == nil {
				offsets = append(offsets, consumerOffset{queueName{topic, id}, group, c.consumerOffsets[key][number]})
			}
		}
	}
	return offsets
}

// consumedQueues returns the queues in which some group has made progress.
func (c *config) consumedQueues() map[queueName]bool {
	consumed := map[queueName]bool{}
	for _, o := range c.sortedConsumerOffsets() {
		if o.offset > 0 {
			consumed[o.queueName] = true
		}
	}
	return consumed
}

// checkConsumerOffsets finds stored progress that lies beyond a queue's end.
func (c *checker) checkConsumerOffsets() {
	mayBeReplica := c.mayAwaitConfirmation()
	for _, o := range c.config.sortedConsumerOffsets() {
		_, static := c.config.staticTopics[o.topic] // its offsets are not those of the files
		gone := c.isUnlisted(o.topic) && !c.histories[o.topic].hasFiles
		if static || gone || c.undecidedQueues[o.queueName] {
			continue
		}
		if end, found := c.queueEnd(o.queueName); o.offset > end {
			c.reportOffsetBeyondEnd(o, end, mayBeReplica || !found && c.mayHaveJoinedLate())
		}
	}
	for _, level := range slices.Sorted(maps.Keys(c.config.delayOffsets)) {
		number, _ := strconv.Atoi(level) // a level that is no number has no queue
		end, _ := c.queueEnd(queueName{ondisk.ScheduleTopic, number - 1})
		if offset := c.config.delayOffsets[level]; offset > end {
			c.add(c.Folder.Dir, c.config.loadedFrom["delayOffset.json"], 0, problem(kindConsumerOffset, SelfHeals, Leave,
				"None: the broker lowers it at start.", "Delay level %s is at offset %d, and its queue ends at %d.", level, offset, end))
		}
	}
}

// mayHaveJoinedLate reports whether the log looks like a new slave's. Such a slave copies all of
// its master's consumer offsets but only the last log file, so it knows nothing of quiet queues.
func (c *checker) mayHaveJoinedLate() bool { return c.Log.Start > 0 || len(c.Folder.Log.Files) == 0 }

func (c *checker) reportOffsetBeyondEnd(o consumerOffset, end int64, mayBeSlave bool) {
	p := uncertain(kindConsumerOffset,
		reading("This is a slave, which copies its master's offsets ahead of the messages, and the offset is right.", "--role", string(brokerconf.Slave)),
		reading("This is a master that has lost the queue's end, and the group would skip its next messages.", "--role", string(brokerconf.Master)),
		"Group %s is at offset %d in queue %d of %s, which ends at %d.", o.group, o.offset, o.id, o.topic, end)
	switch {
	case c.Role == brokerconf.Slave || c.Role == brokerconf.ControllerReplica:
		p.Effect, p.Readings = Harmless, nil
		p.Remedy = "None while it follows a master, whose offset this is. Do not make it master before it has this queue's messages."
	case c.Role == brokerconf.Master || !mayBeSlave:
		p.Effect, p.Readings = LosesData, nil
		p.Message += " It would skip the next messages."
		p.Remedy = "On a slave, leave it: it is the master's offset, and --role slave says so. On a master, deal with the other findings first, " +
			"since they can bring the queue's end back. If this one stays, keep a copy of the file and lower the offset to the queue's end before producers write again."
	}
	p.Topic = o.topic
	c.add(c.Folder.Dir, c.config.loadedFrom["consumerOffset.json"], 0, p)
}

// queueEnd returns a queue's max offset, which is 0 if the store has no such queue.
func (c *checker) queueEnd(name queueName) (end int64, found bool) {
	i, found := slices.BinarySearchFunc(c.Queues, name, func(q Queue, name queueName) int {
		return cmp.Or(cmp.Compare(q.Topic, name.topic), cmp.Compare(q.Queue, name.id))
	})
	if !found {
		return 0, false
	}
	return c.Queues[i].Max, true
}
