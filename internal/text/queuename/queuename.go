// Package queuename names queues alike in the judge's messages and in timelines.
package queuename

import (
	"fmt"

	"example.com/commitlab/store"
)

// Of returns "topic/id" for a queue that is numbered through all topics.
func Of(topics []store.Topic, queue int) string {
	for _, topic := range topics {
		if queue < topic.Queues {
			return fmt.Sprintf("%s/%d", topic.Name, queue)
		}
		queue -= topic.Queues
	}
	return "an unknown queue"
}
