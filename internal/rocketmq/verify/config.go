package verify

import (
	"bytes"
	"encoding/json"
	"errors"

	"example.com/commitlab/internal/rocketmq/ondisk"
)

// config is what the broker would load from config/.
type config struct {
	topics          map[string]topicConfig // nil if no file declares any, and the trees decide
	topicsChangedAt int64                  // Unix milliseconds, or 0 if the list does not say
	staticTopics    map[string]struct{}
	consumerOffsets map[string]map[string]int64 // by "topic@group", then queue
	delayOffsets    map[string]int64            // by level
	loadedFrom      map[string]string
}

type topicsFile struct {
	DataVersion      struct{ Timestamp int64 }
	TopicConfigTable map[string]topicConfig
}

type topicConfig struct {
	Attributes map[string]string `json:"attributes"`
}

func (c *config) declared(topic string) ondisk.Kind {
	switch {
	case c.topics == nil:
		return 0
	case c.topics[topic].Attributes["queue.type"] == "BatchCQ":
		return ondisk.Batch
	}
	return ondisk.Simple
}

// decode takes in one file, which the caller has turned into strict JSON.
func (c *config) decode(name string, data []byte) error {
	switch name {
	case "topics.json":
		file, err := parse[topicsFile](data)
		c.topics = file.TopicConfigTable
		c.topicsChangedAt = file.DataVersion.Timestamp
		return err
	case "consumerOffset.json":
		file, err := parse[struct{ OffsetTable map[string]map[string]int64 }](data)
		c.consumerOffsets = file.OffsetTable
		return err
	case "delayOffset.json":
		file, err := parse[struct{ OffsetTable map[string]int64 }](data)
		c.delayOffsets = file.OffsetTable
		return err
	case "topicQueueMapping.json":
		file, err := parse[struct{ TopicQueueMappingInfoMap map[string]struct{} }](data)
		c.staticTopics = file.TopicQueueMappingInfoMap
		return err
	}
	_, err := parse[struct{}](data)
	return err
}

func parse[T any](data []byte) (value T, err error) {
	// Unmarshal would take a bare null for an empty object.
	if !bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")) {
		return value, errors.New("it does not start with {")
	}
	var parsed T
	if err := json.Unmarshal(data, &parsed); err != nil {
		return value, err
	}
	return parsed, nil
}
