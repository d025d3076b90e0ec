package refstore

// This file holds the signs by which an adoption refuses a folder that RocketMQ wrote
// in a way that refstore does not support. Several of them look like what a power cut
// leaves, which must still open. Each check therefore asks for evidence that points away
// from a power cut, and says what to do if it is wrong all the same.

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"example.com/commitlab/refstore/internal/disk"
	"example.com/commitlab/refstore/internal/format"
	"example.com/commitlab/refstore/internal/stream"
)

// queueSyncDelay is well above the minute within which RocketMQ syncs even a quiet queue.
const queueSyncDelay = 5 * time.Minute

var errDLedger = fmt.Errorf("%w: the file belongs to a DLedger log", ErrUnsupported)

// checkLayout refuses a folder whose log or queues are kept in another form.
func (a *adoption) checkLayout() error {
	folder := a.survey.store.folder
	for _, tree := range []string{queueKinds[SimpleQueue].tree, "consumequeue_rocksdb"} {
		// Every RocksDB database has this file. A topic of that name would be a folder.
		if info, err := os.Stat(filepath.Join(folder.path(tree), "CURRENT")); err == nil && info.Mode().IsRegular() {
			return fmt.Errorf("%w: %s is a RocksDB database", ErrUnsupported, folder.path(tree))
		}
	}
	for _, name := range a.rootFolders {
		if _, err := os.Stat(filepath.Join(folder.path(name), "data")); err == nil && strings.HasPrefix(name, "dledger-") {
			return fmt.Errorf("%w: %s is a DLedger log", ErrUnsupported, folder.path(name))
		}
	}
	return nil
}

// checkNoLogBeside refuses a folder in which another subfolder has the log file that
// comes just before or just after those in commitlog/. Any file will do if that has none.
func (a *adoption) checkNoLogBeside() error {
	p, folder := a.survey.plan, a.survey.store.folder
	log := a.survey.store.log.Stream
	for _, name := range a.rootFolders {
		if name == logDir {
			continue
		}
		files, err := stream.List(folder.path(name))
		if errors.Is(err, fs.ErrPermission) {
			continue // such as lost+found, and not one that a broker could have written
		} else if err != nil {
			return err
		}
		for _, f := range files {
			adjoins := f.Base == p.logStart-log.FileSize || f.Base == p.logEnd || len(p.logFiles) == 0
			path := filepath.Join(folder.path(name), stream.Name(f.Base))
			if adjoins && !hasFile(p.logFiles, f.Base) && startsWithRecord(path, f.Base) {
				return fmt.Errorf("%w: the log is on several paths, since %s belongs to it; move that file into %s, or if it is only a copy, out of the store",
					ErrUnsupported, path, log.Dir)
			}
		}
	}
	return nil
}

func startsWithRecord(path string, pos int64) bool {
	head, err := disk.ReadHead(path, format.PositionEnd)
	return err == nil && len(head) == format.PositionEnd && format.ClaimsPosition(head, pos)
}

// checkNoLogElsewhere is for a log that ends where a file is missing, although an entry
// points into that file. A power cut can take away a new file, but only the newest
// ones, and none that had been synced.
//
// RocketMQ's record of its syncs can be ten seconds old, even after a clean close, so its
// time of dispatch counts too. That alone does not rule out a power cut just after the file
// was made. But a wrong refusal costs one option, and a wrong guess cuts the queues and gives
// their offsets out again.
func (a *adoption) checkNoLogElsewhere(q *queue) error {
	p, log := a.survey.plan, a.survey.store.log.Stream
	var evidence string
	switch {
	case a.broker.flushed > p.newestTime:
		evidence = "RocketMQ's checkpoint says that a later record was synced"
	case a.broker.dispatched > p.newestTime:
		evidence = "RocketMQ's checkpoint knows of a later record"
	case a.oldLogSynced > p.logEnd:
		evidence = metaFile + " says that it was synced"
	case len(p.logFiles) > 0 && p.logFiles[len(p.logFiles)-1].Base > p.logEnd:
		evidence = "a later log file exists"
	default:
		return nil
	}
	return damageAt(log, p.logEnd, fmt.Errorf(
		"%w: the file is missing, yet %s has entries for it and %s; if the log is on several paths, move all its files into %s; "+
			"if a power cut or anything else has lost the file, open with RebuildQueues to drop its messages", ErrUnsupported, q.files.Dir, evidence, log.Dir))
}

// checkNoneDeleted refuses a folder whose log still has the records of a deleted topic
// or light queue, which the replay would bring back. RocketMQ deletes a topic by
// removing the folders of all its queues, and writes nothing to the log.
func (a *adoption) checkNoneDeleted() error {
	queues := a.survey.plan.queues
	var bare []*queuePlan              // have records, and no files
	oldestServed := map[string]int64{} // by topic, the first record of any queue that has files
	for _, qp := range queues {
		if !qp.inLog {
			continue
		}
		if len(qp.files) == 0 {
			bare = append(bare, qp)
		} else if oldest, ok := oldestServed[qp.topic]; !ok || a.spans[qp].first.Position < oldest {
			oldestServed[qp.topic] = a.spans[qp].first.Position
		}
	}
	if len(bare) == 0 {
		return nil
	}
	listed := a.listedTopics()
	for _, qp := range bare {
		span := a.spans[qp]
		if oldest, ok := oldestServed[qp.topic]; ok && oldest < span.lastPosition {
			continue // a deletion would have taken that older record's queue too
		}
		if evidence := a.evidenceOfDeletion(qp.topic, span, listed); evidence != "" {
			return fmt.Errorf("%w: the log has records for queue %d of %q, which has no files, and %s; "+
				"if it was deleted, let RocketMQ expire those records first; if its files were lost, open with RebuildQueues to serve them again",
				ErrUnsupported, qp.id, qp.topic, evidence)
		}
	}
	return nil
}

// evidenceOfDeletion says why no crash explains that a queue has no files, or returns "".
func (a *adoption) evidenceOfDeletion(topic string, span *logSpan, listed map[string]json.RawMessage) string {
	_, isListed := listed[topic]
	hasTree := slices.Contains(a.rootFolders, queueKinds[SimpleQueue].tree) || slices.Contains(a.rootFolders, queueKinds[BatchQueue].tree)
	switch {
	case listed != nil && !isListed && !format.NeedsNoListing(topic):
		return "config/topics.json does not list the topic"
	case !hasTree:
		return "" // removing all the queues is how an operator asks RocketMQ for a rebuild
	case !a.survey.aborted:
		return "RocketMQ closed the folder cleanly"
	case a.broker.dispatched > span.first.StoreTime+queueSyncDelay.Milliseconds():
		return "RocketMQ ran on for long enough to have synced them"
	}
	return ""
}

// listedTopics returns a broker's topics, or nil if it has left no list that can be read.
func (a *adoption) listedTopics() map[string]json.RawMessage {
	var file struct{ TopicConfigTable map[string]json.RawMessage }
	text, err := disk.ReadFile(filepath.Join(a.survey.store.folder.path(configDir), "topics.json"))
	if err != nil || json.Unmarshal(text, &file) != nil {
		return nil
	}
	return file.TopicConfigTable
}
