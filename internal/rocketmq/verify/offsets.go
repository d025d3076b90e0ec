package verify

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"example.com/commitlab/internal/rocketmq/ondisk"
)

// checkConsumerOffsets finds stored progress that lies beyond a queue's end.
func (c *checker) checkConsumerOffsets() {
	for _, key := range slices.Sorted(maps.Keys(c.config.consumerOffsets)) {
		topic, group, _ := strings.Cut(key, "@")
		_, static := c.config.staticTopics[topic] // whose offsets are not those of the files
		if _, declared := c.config.topics[topic]; static || c.config.topics != nil && !declared && !exists(topicDir(c.Folder, ondisk.Simple, topic)) {
			continue
		}
		for _, id := range slices.Sorted(maps.Keys(c.config.consumerOffsets[key])) {
			if offset, end := c.config.consumerOffsets[key][id], c.queueEnd(topic, id, 0); offset > end {
				c.add(c.Folder.Dir, c.config.loadedFrom["consumerOffset.json"], 0, problem(kindConsumerOffset, LosesData, Leave,
					"Lower it to the queue's end in this file before producers write again.",
					"Group %s is at offset %d in queue %s of %s, which ends at %d. It would skip the next messages.", group, offset, id, topic, end))
			}
		}
	}
	for _, level := range slices.Sorted(maps.Keys(c.config.delayOffsets)) {
		if offset, end := c.config.delayOffsets[level], c.queueEnd(ondisk.ScheduleTopic, level, -1); offset > end {
			c.add(c.Folder.Dir, c.config.loadedFrom["delayOffset.json"], 0, problem(kindConsumerOffset, SelfHeals, Leave,
				"None: the broker lowers it at start.", "Delay level %s is at offset %d, and its queue ends at %d.", level, offset, end))
		}
	}
}

// queueEnd returns the max offset of the queue whose id is number plus shift.
func (c *checker) queueEnd(topic, number string, shift int) int64 {
	id, err := strconv.Atoi(number)
	i, found := slices.BinarySearchFunc(c.Queues, id+shift, func(q Queue, id int) int {
		return cmp.Or(cmp.Compare(q.Topic, topic), cmp.Compare(q.Queue, id))
	})
	if err != nil || !found {
		return 0
	}
	return c.Queues[i].Max
}
