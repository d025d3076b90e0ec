package verify

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"example.com/commitlab/internal/rocketmq/ondisk"
)

// A sound log and sound queues are not enough for a broker to start. It also
// loads its saved tables, timers, key index and compacted topics, and it opens
// nearly every file for writing. The files named startup*.go follow that part of
// RocketMQ 5.3.3 and 5.5.1, from BrokerController.initialize on. Whatever they
// cannot judge, they name as unchecked. docs/broker-start.md lists it all.
//
// Repair mends none of these files, because the log does not say what they
// should hold. So each remedy is for a person, and keeps what it replaces.

// What goes wrong with the files besides the log and the queues.
const (
	kindAccess     Kind = "no-access"
	kindTimers     Kind = "timer-state"
	kindCompaction Kind = "compaction-state"
	kindEpochs     Kind = "bad-epochs"
)

const (
	refusesToStart = " The broker refuses to start."
	remedyMoveOut  = "Move it out of the store, and keep it."
)

// checkStartup checks what a broker loads at its start besides the log and the queues.
func (c *checker) checkStartup() error {
	access := c.newAccessCheck()
	access.checkStoreFiles()
	for _, check := range []func(*accessCheck) error{c.checkKeyIndex, c.checkExtFiles, c.checkTimers, c.checkCompaction} {
		if err := check(access); err != nil {
			return err
		}
	}
	access.nameDoubts()
	return cmp.Or(c.checkEpochs(), c.nameWhatIsNotRead())
}

// inStore returns the path of a name below the store's folder.
func (c *checker) inStore(names ...string) string {
	return filepath.Join(c.Folder.Dir, filepath.Join(names...))
}

// switchedOff reports whether the broker's settings were given, and leave a feature off.
// Without them, a feature counts as on wherever its files exist.
func (c *checker) switchedOff(feature string, onByDefault bool) bool {
	if value, ok := c.Broker.Get(feature); ok {
		return !strings.EqualFold(value, "true")
	}
	return c.Broker != nil && !onByDefault
}

// numberSetting returns a positive setting of the broker, or its default.
func (c *checker) numberSetting(name string, byDefault int64) int64 {
	value, _ := c.Broker.Get(name)
	if number, err := strconv.ParseInt(value, 10, 32); err == nil && number > 0 {
		return number
	}
	return byDefault // RocketMQ too skips a setting that it cannot parse
}

// listFolder lists dir by name. As in Java, what is absent or is no folder has no entries.
func listFolder(dir string) ([]os.DirEntry, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	}
	return entries, ignoreAbsent(err)
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func isNumber(name string, bits int) bool {
	_, err := strconv.ParseInt(name, 10, bits)
	return err == nil
}

// checkKeyIndex follows IndexService.load, which maps whatever has a number for
// a name and extends it if it is short.
func (c *checker) checkKeyIndex(access *accessCheck) error {
	dir := c.inStore("index")
	if !access.lists(dir) {
		return nil
	}
	entries, err := listFolder(dir)
	for _, entry := range entries {
		if isNumber(entry.Name(), 64) {
			access.opens(filepath.Join(dir, entry.Name()))
		}
	}
	if len(entries) > 0 {
		c.unchecked("the entries in index/", "only look-ups by key use them, and the broker starts whatever they hold")
	}
	return err
}

// checkExtFiles checks the filter data that ConsumeQueue.load loads with each queue.
func (c *checker) checkExtFiles(access *accessCheck) error {
	if c.switchedOff("enableConsumeQueueExt", false) || !exists(c.inStore("consumequeue_ext")) {
		return nil
	}
	var all []numberedFiles
	for _, q := range c.Folder.Queues {
		if q.Kind != ondisk.Simple || !exists(q.Dir) {
			continue
		}
		files, err := listNumbered(c.inStore("consumequeue_ext", q.Topic, strconv.Itoa(q.ID)), access)
		if err != nil {
			return err
		}
		all = append(all, files)
	}
	const setting = "mappedFileSizeConsumeQueueExt"
	size := c.settleSize(setting, c.numberSetting(setting, 48<<20), all...)
	for _, files := range all {
		c.checkNumbered(access, files, size, BlocksStart, refusesToStart)
	}
	return nil
}

// nameWhatIsNotRead finds the databases and other state that this package cannot read.
func (c *checker) nameWhatIsNotRead() error {
	for _, parent := range []string{".", "config"} {
		entries, err := listFolder(c.inStore(parent))
		if err != nil {
			return err
		}
		for _, entry := range entries {
			name := filepath.Join(parent, entry.Name())
			switch {
			case name == "rocksdbstore" || name == "kvStore" || exists(c.inStore(name, "CURRENT")):
				c.unchecked(name+"/", "it is a RocksDB database")
			case name == "brokerIdentity" || name == "brokerIdentity-temp":
				c.unchecked(name, "only the controller can say whether it is right")
			case name == "config/tieredStoreMetadata.json":
				c.unchecked("tiered storage", "its files lie outside the folder")
			}
		}
	}
	for _, setting := range []string{"storePathEpochFile", "storePathBrokerIdentity", "messageStorePlugIn"} {
		if value, _ := c.Broker.Get(setting); value != "" {
			c.unchecked(setting+"="+value, "what the broker loads for it was not looked for")
		}
	}
	return nil
}
