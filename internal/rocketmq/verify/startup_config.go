package verify

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const maxConfigBytes = 32 << 20

// savedTable is a file that the broker loads through its ConfigManager. One that
// is absent, empty or garbled gives way to its .bak. Only a garbled .bak fails the
// load, and the broker heeds that failure for some of the files only.
type savedTable struct {
	path   string // from the store's folder
	needed bool   // the broker does not start if the load fails
	holds  string // what it forgets if nothing loads; empty if no message is lost or repeated for it
}

var savedTables = []savedTable{
	{"config/topics.json", true, "every topic"},
	{"config/topicQueueMapping.json", true, "the mapping of static topics"},
	{"config/subscriptionGroup.json", true, "every consumer group"},
	{"config/consumerOffset.json", true, "how far each group has consumed"},
	{"config/lmqConsumerOffset.json", true, "how far each group has consumed its light queues"},
	{"config/delayOffset.json", true, "which delayed messages it has delivered"},
	{"config/consumerFilter.json", true, ""},
	{"config/consumerOrderInfo.json", true, ""},
	{"config/timermetrics", true, ""},
	{"config/transactionMetrics", false, ""},
	{"config/messageRequestMode.json", false, ""},
	{"compaction/position-checkpoint", false, ""},
}

// readConfig loads each table from the copy that the broker would take.
func (c *checker) readConfig(dir string) error {
	c.config.loadedFrom = map[string]string{}
	tables, err := c.tablesIn(dir)
	if err != nil {
		return err
	}
	broker := brokerAccount(dir)
	for _, table := range tables {
		if err := c.loadTable(dir, table, broker); err != nil {
			return err
		}
	}
	return nil
}

// tablesIn returns the tables that have a file or a .bak in the store. Other JSON
// files in config/ are among them, since a plug-in or another release may load those.
func (c *checker) tablesIn(dir string) ([]savedTable, error) {
	tables := slices.Clone(savedTables)
	entries, err := listFolder(filepath.Join(dir, "config"))
	for _, entry := range entries {
		path := "config/" + entry.Name()
		known := slices.ContainsFunc(savedTables, func(table savedTable) bool { return table.path == path })
		if !known && strings.HasSuffix(path, ".json") && !entry.IsDir() {
			tables = append(tables, savedTable{path: path})
		}
	}
	return slices.DeleteFunc(tables, func(table savedTable) bool {
		path := filepath.Join(dir, table.path)
		return c.skipsTable(filepath.Base(path)) || !exists(path) && !exists(path+".bak")
	}), err
}

// skipsTable reports whether the broker's settings keep it from loading a file.
func (c *checker) skipsTable(name string) bool {
	switch name {
	case "timermetrics":
		return c.switchedOff("timerWheelEnable", true)
	case "lmqConsumerOffset.json":
		return c.switchedOff("enableLmq", false)
	case "consumerOffset.json":
		return c.Broker != nil && !c.switchedOff("enableLmq", false)
	}
	return false
}

// attempt is the outcome of loading one file.
type attempt struct {
	absent, empty bool
	blank         bool  // it parses as nothing, which the broker takes for success
	failure       error // why it could not be read or parsed
}

func (a attempt) loaded() bool { return a == attempt{} }

// tryConfig loads the table of that name from path.
func (c *checker) tryConfig(path, name string, broker account) (attempt, error) {
	info, err := os.Stat(path)
	if err != nil {
		return attempt{absent: true}, ignoreAbsent(err)
	}
	if info.IsDir() {
		return attempt{failure: errors.New("it is a folder")}, nil
	}
	if denied, _ := deniedTo(broker, info, mayRead); denied {
		return attempt{failure: fmt.Errorf("the store's owner, uid %d, may not read it", broker.uid)}, nil
	}
	data, err := readHead(path, maxConfigBytes+1)
	if err != nil {
		return attempt{}, err
	}
	if len(data) > maxConfigBytes {
		c.Reason = fmt.Sprintf("config/%s is larger than the limit of %d MiB, and was not checked", filepath.Base(path), maxConfigBytes>>20)
		return attempt{}, nil
	}
	if len(data) == 0 {
		return attempt{empty: true}, nil
	}
	if parsesAsNothing(name, data) {
		return attempt{blank: true}, nil
	}
	text, err := toStrictJSON(bytes.TrimPrefix(data, []byte("\uFEFF")))
	if err != nil {
		return attempt{failure: err}, nil
	}
	var types typeCheck
	if table := tableShapes[name]; table != nil {
		text, err = types.conform(table, text)
		if err != nil {
			return attempt{failure: err}, nil
		}
	}
	if types.unusual != "" {
		c.unchecked(fmt.Sprintf("what the broker makes of %.200s in config/%s", types.unusual, filepath.Base(path)),
			"it is not of the usual type, and releases differ in what they convert")
	}
	c.config.loadedFrom[name] = path
	return attempt{failure: c.config.decode(name, text)}, nil
}

// parsesAsNothing reports whether the broker's parser gives neither a table nor an error.
// For the two tables of offsets it takes another path, on which white space is an error.
func parsesAsNothing(name string, data []byte) bool {
	content := string(bytes.TrimSpace(data))
	return content == "null" || content == "" && name != "consumerOffset.json" && name != "lmqConsumerOffset.json"
}

func (c *checker) loadTable(dir string, table savedTable, broker account) error {
	path := filepath.Join(dir, table.path)
	name := filepath.Base(path)
	c.checkTableIsSaved(dir, table, broker)
	first, err := c.tryConfig(path, name, broker)
	if err != nil || first.loaded() {
		return err
	}
	backup := attempt{absent: true}
	if !first.blank {
		backup, err = c.tryConfig(path+".bak", name, broker)
		if err != nil {
			return err
		}
	}
	state, offset := first.describe()
	p := problem(kindBadConfig, Harmless, Leave, table.remedy(), "This file is %s", state)
	switch {
	case backup.loaded():
		p.Effect, p.Remedy = SelfHeals, "None, if the changes since the broker wrote the .bak may be forgotten. If not, copy this file first: the broker overwrites it."
		p.Message += ". The broker loads its .bak instead."
	case backup.failure != nil && table.needed:
		backupState, _ := backup.describe()
		p.Effect = BlocksStart
		p.Message += ", and its .bak is " + backupState + "." + refusesToStart
	case table.holds != "":
		p.Effect = LosesData
		p.Message += ", and no .bak stands in for it. The broker would start, and forget " + table.holds + "."
	default:
		p.Message += ". The broker starts without it."
	}
	c.add(dir, path, offset, p)
	return nil
}

// checkTableIsSaved finds a table that the broker may not write. It copies the file to its .bak first.
func (c *checker) checkTableIsSaved(dir string, table savedTable, broker account) {
	for _, suffix := range []string{"", ".bak"} {
		path := filepath.Join(dir, table.path+suffix)
		info, err := os.Stat(path)
		if err != nil {
			continue
		}
		if denied, _ := deniedTo(broker, info, mayRead|mayWrite); !denied {
			continue
		}
		p := noAccess(broker, info, Harmless, "RocketMQ 5.3.3 then fails to save this table.")
		if table.holds != "" {
			p.Effect = LosesData
		}
		c.add(dir, path, 0, p)
	}
}

func (t savedTable) remedy() string {
	if t.holds == "" {
		return "Move the file and its .bak out of the store, and keep them. The broker starts without them, and no message is lost."
	}
	return "Keep a copy of the file and its .bak. Then mend the text, or restore it from a backup or from another broker of the group."
}

func (a attempt) describe() (state string, offset int64) {
	switch {
	case a.absent:
		return "missing", 0
	case a.failure == nil:
		return "empty", 0
	}
	if syntax, ok := errors.AsType[*syntaxError](a.failure); ok {
		offset = syntax.offset
	}
	return fmt.Sprintf("unusable (%.200s)", a.failure), offset
}
