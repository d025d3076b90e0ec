package verify

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const maxConfigBytes = 32 << 20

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
	p := problem(kindBadConfig, Harmless, Leave, "Restore the file from a backup or from another broker of the group.", "This file is %s", state)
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
