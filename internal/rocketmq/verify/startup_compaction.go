package verify

import (
	"path/filepath"
	"slices"

	"example.com/commitlab/internal/rocketmq/ondisk"
)

// A topic with cleanup.policy=COMPACTION is served from a copy of its records in
// compaction/compactionLog/TOPIC/QUEUE, through entries in compaction/compactionCq.
// Each file of the one has a file of the same name in the other. This file follows
// CompactionStore.load, which gives up one queue over a file that it cannot load,
// and the whole start over a name that it does not expect.

const (
	compactedQueueIsLost = " The broker starts, but does not serve this compacted queue."

	remedyRestoreCompacted = "Restore the missing part from a backup or a replica. It may hold the only copy of old messages, so keep whatever you move."
)

// compactedQueue is the two folders of one queue.
type compactedQueue struct {
	log, entries numberedFiles
}

func (c *checker) checkCompaction(access *accessCheck) error {
	if c.switchedOff("enableCompaction", true) {
		return nil
	}
	queues, err := c.listCompactedQueues(access)
	if err != nil || len(queues) == 0 {
		return err
	}
	logSize, entriesSize := c.compactedSizes(queues)
	for _, q := range queues {
		logLoads := c.checkNumbered(access, q.log, logSize, LosesData, compactedQueueIsLost)
		entriesLoad := c.checkNumbered(access, q.entries, entriesSize, LosesData, compactedQueueIsLost)
		if logLoads && entriesLoad {
			c.checkCompactedPairs(q)
		}
	}
	c.unchecked("the records and entries in compaction/", "only the names and lengths of their files were checked")
	return nil
}

// compactedSizes returns the lengths that the two kinds of file should have.
func (c *checker) compactedSizes(queues []compactedQueue) (log, entries fileSize) {
	log = fileSize{setting: "compactionMappedFileSize", assumed: c.Broker == nil}
	entries = fileSize{setting: "compactionCqMappedFileSize", assumed: c.Broker == nil}
	entryBytes := ondisk.Batch.EntrySize()
	entries.bytes = max(1, c.numberSetting(entries.setting, 10<<20)/entryBytes) * entryBytes
	log.bytes = compactedLogBytes(c.numberSetting(log.setting, 100<<20), entries.bytes)
	if c.Broker != nil {
		return log, entries
	}
	// Lengths that RocketMQ's rounding could have given are configured ones: damage does not keep that proportion.
	var pairs [][2]int64
	for _, q := range queues {
		if len(q.log.files) > 0 && len(q.entries.files) > 0 {
			pairs = append(pairs, [2]int64{q.log.files[0].Length, q.entries.files[0].Length})
		}
	}
	if slices.Contains(pairs, [2]int64{log.bytes, entries.bytes}) {
		return log, entries
	}
	for _, pair := range pairs {
		logBytes, entriesBytes := pair[0], pair[1]
		if entriesBytes > 0 && entriesBytes%entryBytes == 0 && logBytes%entriesBytes == 0 && logBytes/entriesBytes >= leastLogMultiple {
			log.bytes, entries.bytes = logBytes, entriesBytes
			break
		}
	}
	return log, entries
}

// leastLogMultiple is how many times longer than an entry file a compacted log file is, at the least.
const leastLogMultiple = 5

// compactedLogBytes rounds the configured size to a multiple of the entry files' size, as CompactionLog does.
func compactedLogBytes(configured, entryFileBytes int64) int64 {
	multiple, rest := configured/entryFileBytes, configured%entryFileBytes
	switch {
	case multiple < leastLogMultiple:
		multiple = leastLogMultiple
	case rest == 0 || rest >= entryFileBytes/2:
		multiple++
	}
	return multiple * entryFileBytes
}

func (c *checker) listCompactedQueues(access *accessCheck) (queues []compactedQueue, err error) {
	topics, err := visibleSubfolders(c.inStore("compaction", "compactionLog"), access)
	if err != nil {
		return nil, err
	}
	for _, topic := range topics {
		logDirs, err := visibleSubfolders(topic, access)
		if err != nil {
			return nil, err
		}
		for _, logDir := range logDirs {
			entriesDir := c.inStore("compaction", "compactionCq", filepath.Base(topic), filepath.Base(logDir))
			if !isNumber(filepath.Base(logDir), 32) {
				c.add(c.Folder.Dir, logDir, 0, problem(kindStray, BlocksStart, Leave, remedyMoveOut, "This folder has no queue's number for a name.%s", refusesToStart))
				continue
			}
			if !isFolder(entriesDir) {
				c.add(c.Folder.Dir, entriesDir, 0, problem(kindCompaction, LosesData, Leave, remedyRestoreCompacted, "This folder is missing.%s", compactedQueueIsLost))
				continue
			}
			log, err := listNumbered(logDir, access)
			if err != nil {
				return nil, err
			}
			entries, err := listNumbered(entriesDir, access)
			if err != nil {
				return nil, err
			}
			queues = append(queues, compactedQueue{log, entries})
		}
	}
	return queues, nil
}

func visibleSubfolders(dir string, access *accessCheck) (folders []string, err error) {
	if !access.lists(dir) {
		return nil, nil
	}
	entries, err := listFolder(dir)
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); isFolder(path) {
			folders = append(folders, path)
		}
	}
	return folders, err
}

// checkCompactedPairs follows TopicPartitionLog.sanityCheck.
func (c *checker) checkCompactedPairs(q compactedQueue) {
	has := func(folder numberedFiles, start int64) bool {
		return slices.ContainsFunc(folder.files, func(file ondisk.File) bool { return file.Start == start })
	}
	for _, file := range q.entries.files {
		if !has(q.log, file.Start) {
			c.add(c.Folder.Dir, file.Path, 0, problem(kindCompaction, BlocksStart, Leave, remedyRestoreCompacted,
				"compactionLog has no file of this name for this queue.%s", refusesToStart))
		}
	}
	for _, file := range q.log.files {
		if has(q.entries, file.Start) {
			continue
		}
		p := problem(kindCompaction, BlocksStart, Leave, remedyRestoreCompacted, "compactionCq has no file of this name for this queue.")
		if last := len(q.entries.files) - 1; last >= 0 && file.Start > q.entries.files[last].Start {
			p.Effect = LosesData
			p.Message += " The broker deletes it at start, with any records in it."
		} else {
			p.Message += refusesToStart
		}
		c.add(c.Folder.Dir, file.Path, 0, p)
	}
}
