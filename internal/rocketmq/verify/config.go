package verify

import (
	"bytes"
	"encoding/json"
	"errors"

	"github.com/hjson/hjson-go/v4"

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

// decode takes in one file. The broker writes integer keys without quotes,
// which Hjson allows and JSON does not.
func (c *config) decode(name string, data []byte) error {
	switch name {
	case "topics.json":
		file, err := parse[topicsFile](data, json.Unmarshal)
		c.topics = file.TopicConfigTable
		c.topicsChangedAt = file.DataVersion.Timestamp
		return err
	case "subscriptionGroup.json":
		_, err := parse[struct{}](data, json.Unmarshal)
		return err
	case "consumerOffset.json":
		file, err := parse[struct{ OffsetTable map[string]map[string]int64 }](data, hjson.Unmarshal)
		c.consumerOffsets = file.OffsetTable
		return err
	case "delayOffset.json":
		file, err := parse[struct{ OffsetTable map[string]int64 }](data, hjson.Unmarshal)
		c.delayOffsets = file.OffsetTable
		return err
	case "topicQueueMapping.json":
		file, err := parse[struct{ TopicQueueMappingInfoMap map[string]struct{} }](data, hjson.Unmarshal)
		c.staticTopics = file.TopicQueueMappingInfoMap
		return err
	}
	_, err := parse[struct{}](data, hjson.Unmarshal)
	return err
}

func parse[T any](data []byte, unmarshal func([]byte, any) error) (value T, err error) {
	// Hjson would take a bare word, or an object without braces.
	if !bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")) {
		return value, errors.New("it does not start with {")
	}
	var parsed T
	if err := unmarshal(data, &parsed); err != nil {
		return value, err
	}
	return parsed, nil
}
