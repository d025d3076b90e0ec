package verify

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/hjson/hjson-go/v4"

	"example.com/commitlab/internal/rocketmq/ondisk"
)

const maxConfigBytes = 32 << 20

// config is what the broker would load from config/.
type config struct {
	topics          map[string]topicConfig // nil if no file declares any, and the trees decide
	staticTopics    map[string]struct{}
	consumerOffsets map[string]map[string]int64 // by "topic@group", then queue
	delayOffsets    map[string]int64            // by level
	loadedFrom      map[string]string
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

// whatIsLost names the files without which a broker does not start, and what
// it forgets if it finds them empty.
var whatIsLost = map[string]string{
	"topics.json":            "every topic",
	"subscriptionGroup.json": "every consumer group",
	"consumerOffset.json":    "how far each group has consumed",
	"lmqConsumerOffset.json": "how far each group has consumed its light queues",
	"delayOffset.json":       "which delayed messages it has delivered",
	"topicQueueMapping.json": "the mapping of static topics",
	"consumerFilter.json":    "",
	"consumerOrderInfo.json": "",
}

// decode takes in one file. The broker writes integer keys without quotes,
// which Hjson allows and JSON does not.
func (c *config) decode(name string, data []byte) error {
	switch name {
	case "topics.json":
		file, err := parse[struct{ TopicConfigTable map[string]topicConfig }](data, json.Unmarshal)
		c.topics = file.TopicConfigTable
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

// attempt is the outcome of loading one file.
type attempt struct {
	absent, empty, blank bool
	garbled              error
}

func (a attempt) loaded() bool { return a == attempt{} }

func (c *checker) tryConfig(path, name string) (attempt, error) {
	data, err := readHead(path, maxConfigBytes+1)
	if err != nil {
		return attempt{absent: true}, ignoreAbsent(err)
	}
	if len(data) > maxConfigBytes {
		c.Reason = fmt.Sprintf("config/%s is larger than the limit of %d MiB, and was not checked", filepath.Base(path), maxConfigBytes>>20)
		return attempt{}, nil
	}
	text := bytes.TrimPrefix(data, []byte("\uFEFF"))
	if len(bytes.TrimSpace(text)) == 0 {
		return attempt{empty: len(data) == 0, blank: len(data) > 0}, nil
	}
	c.config.loadedFrom[name] = path
	return attempt{garbled: c.config.decode(name, text)}, nil
}

func (c *checker) readConfig(dir string) error {
	entries, err := os.ReadDir(filepath.Join(dir, "config"))
	if err != nil {
		return ignoreAbsent(err)
	}
	c.config.loadedFrom = map[string]string{}
	for _, entry := range entries {
		name, isBackup := strings.CutSuffix(entry.Name(), ".bak")
		if strings.HasSuffix(name, ".json") && !entry.IsDir() && (!isBackup || !exists(filepath.Join(dir, "config", name))) {
			if err := c.loadConfig(dir, name); err != nil {
				return err
			}
		}
	}
	return nil
}

// loadConfig follows the broker's ConfigManager: a file that is absent, empty or
// garbled gives way to its .bak, and only a garbled .bak fails the start.
func (c *checker) loadConfig(dir, name string) error {
	path := filepath.Join(dir, "config", name)
	first, err := c.tryConfig(path, name)
	if err != nil || first.loaded() {
		return err
	}
	backup := attempt{absent: true}
	if !first.blank {
		if backup, err = c.tryConfig(path+".bak", name); err != nil {
			return err
		}
	}
	state, offset := first.describe()
	lost, needed := whatIsLost[name]
	p := problem("bad-config", Harmless, Leave, "Restore the file from a backup or from another broker of the group.", "This file is %s", state)
	switch {
	case backup.loaded():
		p.Effect, p.Remedy = SelfHeals, "None. Changes since the broker wrote the .bak are forgotten."
		p.Message += ". The broker loads its .bak instead."
	case backup.garbled != nil && needed:
		p.Effect = BlocksStart
		p.Message += ", and its .bak is garbled. The broker refuses to start."
	case lost != "":
		p.Effect = LosesData
		p.Message += ", and no .bak stands in for it. The broker would start, and forget " + lost + "."
		if name == "topics.json" {
			c.config.topics = nil
		}
	default:
		p.Message += ". The broker starts without it."
	}
	c.add(dir, path, offset, p)
	return nil
}

func (a attempt) describe() (state string, offset int64) {
	switch {
	case a.absent:
		return "missing", 0
	case a.garbled == nil:
		return "empty", 0
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](a.garbled); ok {
		offset = syntax.Offset
	}
	cause, _, _ := strings.Cut(a.garbled.Error(), " >>> ") // Hjson goes on to quote the line
	return fmt.Sprintf("garbled (%.200s)", cause), offset
}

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
				c.add(c.Folder.Dir, c.config.loadedFrom["consumerOffset.json"], 0, problem("consumer-offset", LosesData, Leave,
					"Lower it to the queue's end in this file before producers write again.",
					"Group %s is at offset %d in queue %s of %s, which ends at %d. It would skip the next messages.", group, offset, id, topic, end))
			}
		}
	}
	for _, level := range slices.Sorted(maps.Keys(c.config.delayOffsets)) {
		if offset, end := c.config.delayOffsets[level], c.queueEnd("SCHEDULE_TOPIC_XXXX", level, -1); offset > end {
			c.add(c.Folder.Dir, c.config.loadedFrom["delayOffset.json"], 0, problem("consumer-offset", SelfHeals, Leave,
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
