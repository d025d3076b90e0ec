package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/commitlab/internal/rocketmq/fixture"
)

// madeAgain has a topic of two queues that was deleted. Only its queue 0 has been written to since.
func madeAgain(t *testing.T, onSlave bool) storeFolder {
	f := newFolder(t)
	for i := range 6 {
		f.AppendMany("orders", i%2, 1)
	}
	f.AppendMany("keep", 0, 2)
	if onSlave {
		f.DeleteOnMaster("orders")
	} else {
		f.Delete("orders")
	}
	f.ListTopics("orders", "keep")
	f.AppendMany("orders", 0, 2)
	f.AppendMany("keep", 0, 1)
	f.Close()
	return f
}

func TestTopicMadeAgainStaysDeleted(t *testing.T) {
	t.Parallel()
	f := madeAgain(t, false)
	healthy := f.served()
	report := f.wantVerify(exitSound, []string{"harmless deleted-topic", "harmless restarted-queue"})
	wantReadings(t, report.Findings[0], "--deleted orders", "--lost orders")
	f.wantLeftAlone(exitSound, "the plan is empty")

	for _, lost := range []string{"consumequeue/keep", "consumequeue/orders", "consumequeue"} {
		f.remove(lost)
		f.repair(exitSound, "Repaired", "--queue-file-size", "200")
		f.wantServed(healthy)
	}
	f.wantVerify(exitDamaged, []string{"loses-data missing-queue", "loses-data restarted-queue"}, "--lost", "orders")
}

func TestQueueThatMayHaveBeenDeletedWaitsForAFlag(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		topic string
		after func(f storeFolder)
	}{
		"light queue":                     {"%LMQ%one", func(storeFolder) {}},
		"made again, and not written to":  {"orders", func(f storeFolder) { f.ListTopics("orders", "keep") }},
		"topic list in RocksDB":           {"orders", func(f storeFolder) { f.put("config/topics/CURRENT", "MANIFEST-000005\n") }},
		"topic list in the newer RocksDB": {"orders", func(f storeFolder) { f.put("config/rdb/CURRENT", "MANIFEST-000005\n") }},
		"only an older topic list": {"orders", func(f storeFolder) {
			fixture.Must(f.t, os.Rename(f.path("config/topics.json"), f.path("config/topics.json.bak")))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFolder(t)
			f.ListTopics("orders", "keep")
			f.AppendMany("orders", 0, 3)
			f.Append(fixture.Message{Topic: "keep", Light: []string{"%LMQ%one"}})
			f.AppendMany("keep", 0, 1)
			f.Close()
			whole := f.served()
			f.Delete(c.topic)
			c.after(f)

			text := wantExit(t, exitUndecided, "UNCERTAIN  missing-queue", "verify", f.dir)
			if !strings.Contains(text, "--deleted "+c.topic) || !strings.Contains(text, "--lost "+c.topic) {
				t.Errorf("the readings are missing from\n%s", text)
			}
			f.wantLeftAlone(exitUndecided, "leaves alone")
			f.wantLeftAlone(exitSound, "the plan is empty", "--deleted", c.topic[:5]+"*")

			// Plain damage beside it is mended, and the deleted messages stay out of reach.
			without := f.served()
			f.remove("consumequeue/keep")
			f.repair(exitUndecided, "Repaired in part", "--lost", "keep")
			f.wantServed(without)

			f.repair(exitSound, "Repaired, and verified", "--lost", c.topic)
			f.wantServed(whole)
		})
	}
}

func TestGarbledTopicListRevivesNothing(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	f.AppendMany("gone", 0, 3)
	f.AppendMany("keep", 0, 1)
	f.Delete("gone")
	f.Close()
	f.put("config/topics.json", `{"topicConfigTable":{"ke`)
	f.wantLeftAlone(exitDamaged, "--deleted gone")
}

func TestLostQueueIsPlainDamageIfDeletionIsRuledOut(t *testing.T) {
	t.Parallel()
	for name, after := range map[string]func(f storeFolder){
		"a record newer than the list": func(f storeFolder) { f.AppendMany("orders", 0, 1) },
		"a consumer offset":            func(f storeFolder) { f.put("config/consumerOffset.json", `{"offsetTable":{"orders@g":{0:2}}}`) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFolder(t)
			f.AppendMany("orders", 0, 3)
			f.ListTopics("orders", "keep")
			after(f)
			f.AppendMany("keep", 0, 1)
			f.Close()
			healthy := f.served()
			f.remove("consumequeue/orders")
			f.wantVerify(exitDamaged, []string{"loses-data missing-queue"})
			f.repair(exitSound, "Repaired")
			f.wantServed(healthy)
		})
	}
}

func TestSlaveIsRepairedToWhatItsMasterServes(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ before, after, count int }{{8, 12, 0}, {25, 3, 0}, {1, 2, 0}, {8, 12, 2}, {25, 3, 2}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			write := func(deleteTopic func(*fixture.Writer, string)) storeFolder {
				f := newFolder(t)
				for i := range c.before + c.after {
					if i == c.before {
						deleteTopic(f.Writer, "a")
					}
					f.Append(fixture.Message{Topic: "a", Body: []byte{byte(i)}, Count: c.count})
					f.Append(fixture.Message{Topic: "b"})
				}
				f.Close()
				return f
			}
			master, slave := write((*fixture.Writer).Delete), write((*fixture.Writer).DeleteOnMaster)
			slave.wantVerify(exitDamaged, []string{"loses-data deleted-entries", "harmless restarted-queue"})
			slave.wantLeftAlone(exitDamaged, "Stopped", "--lost", "a")
			wantAsBefore := watchFolder(t, slave.dir)
			undo := slave.repair(exitSound, "Repaired, and verified")
			slave.wantServed(master.served())
			wantExit(t, exitSound, "Restored", "repair", slave.dir, "--restore", undo)
			wantAsBefore()
		})
	}
}

func TestSlaveKeepsAnUnwrittenQueueUntilTheDeletionIsConfirmed(t *testing.T) {
	t.Parallel()
	slave := madeAgain(t, true)
	wantUnchanged := watchFolder(t, slave.path("consumequeue/orders/1"))
	slave.repair(exitDamaged, "--deleted orders")
	wantUnchanged()
	slave.repair(exitSound, "Repaired, and verified", "--deleted", "orders")
	slave.wantServed(madeAgain(t, false).served())
}

func TestRestartIsNoDeletionIfASiblingCountsOn(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	f.AppendMany("orders", 1, 1)
	f.AppendMany("orders", 0, 3)
	f.DeleteOnMaster("orders")
	f.AppendMany("orders", 0, 2)
	last := f.AppendMany("orders", 1, 1)
	f.Close()
	fixture.Patch(t, f.file("commitlog", 0), last.Position+27, []byte{1}) // its queue offset
	f.wantLeftAlone(exitDamaged, "offset-order")
	f.wantLeftAlone(exitDamaged, "offset-order", "--deleted", "orders")
}

func TestOneRecordWithOffsetZeroProvesNoDeletion(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	f.AppendMany("a", 0, 4)
	f.DeleteOnMaster("a")
	f.AppendMany("a", 0, 1)
	f.Close()
	f.wantLeftAlone(exitDamaged, "--deleted a")
	f.repair(exitSound, "Repaired", "--deleted", "a")
	if lines := fixture.Lines(t, []byte(f.served())); len(lines) != 1 || lines[0].Position == 0 {
		t.Errorf("want the last record alone, got %v", lines)
	}
}

// Recovery after a crash indexes the end of the log again, and so creates a deleted topic's queue in mid-sequence.
func TestQueueThatRecoveryRevivedIsNotFilledUp(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	f.AppendMany("gone", 0, 5)
	f.ListTopics("keep")
	f.Close()
	filler := "\x00\x00\x00\x00\x00\x00\x00\x00\x7f\xff\xff\xff\x00\x00\x00\x00\x00\x00\x00\x00"
	fixture.Patch(t, f.file("consumequeue/gone/0", 0), 0, []byte(strings.Repeat(filler, 3)))
	f.wantVerify(exitSound, []string{"harmless deleted-topic"})
	f.wantLeftAlone(exitSound, "the plan is empty")
	f.repair(exitSound, "Repaired", "--lost", "gone")
}

func TestRepairThatWasCutShortGoesOnWithItsQueues(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	f.AppendMany("a", 0, 2)
	f.AppendMany("b", 0, 2)
	f.ListTopics("a", "b")
	f.Close()
	healthy := f.served()
	f.remove("consumequeue")
	undo := f.repair(exitSound, "Name any such topic with --deleted", "--queue-file-size", "200")
	f.remove("consumequeue/b") // as if the power had failed before its folder was synced
	wantExit(t, exitSound, "Repaired", "repair", f.dir, "--apply", "--undo", undo, "--queue-file-size", "200")
	f.wantServed(healthy)
}

func TestCopyOfAQueueInTheStoreIsNotErased(t *testing.T) {
	t.Parallel()
	f := madeAgain(t, false)
	fixture.Must(t, os.CopyFS(f.path("consumequeue/keep.bak"), os.DirFS(filepath.Join(f.dir, "consumequeue/keep"))))
	f.wantLeftAlone(exitDamaged, "somebody's copy")
}

func TestRepairThatWasUndoneDecidesNothing(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	f.Append(fixture.Message{Topic: "keep", Light: []string{"%LMQ%gone"}})
	f.Delete("%LMQ%gone")
	f.Close()
	defer watchFolder(t, f.dir)()
	undo := f.repair(exitSound, "Repaired", "--lost", "%LMQ%gone")
	wantExit(t, exitSound, "Restored", "repair", f.dir, "--restore", undo)
	wantExit(t, exitUndecided, "leaves alone", "repair", f.dir, "--apply", "--undo", undo)
}

func TestEmptyFolderDoesNotDisproveADeletion(t *testing.T) {
	t.Parallel()
	f := madeAgain(t, false)
	fixture.Must(t, os.Mkdir(f.path("consumequeue/orders/1"), 0o755))
	f.wantLeftAlone(exitSound, "the plan is empty")
	f.put("consumequeue/orders/1/"+firstFile, "")
	f.wantLeftAlone(exitDamaged, "--lost orders")

	for _, left := range []string{"consumequeue/%LMQ%gone", "consumequeue/%LMQ%gone/0"} {
		f = newFolder(t)
		f.Append(fixture.Message{Topic: "keep", Light: []string{"%LMQ%gone"}})
		f.Delete("%LMQ%gone")
		f.Close()
		fixture.Must(t, os.MkdirAll(f.path(left), 0o755))
		f.wantLeftAlone(exitUndecided, "leaves alone")
		f.wantLeftAlone(exitSound, "the plan is empty", "--deleted", "%LMQ%*")
	}
}

// A broker deletes a queue's files one by one, from the first on, and then its folder.
func TestInterruptedDeletionIsNotUndone(t *testing.T) {
	t.Parallel()
	f := twoTopics(t)
	whole := f.served()
	f.ListTopics("other")
	f.remove("consumequeue/orders/0/" + firstFile)
	f.wantLeftAlone(exitDamaged, "--lost orders")
	fixture.Must(t, os.Remove(f.file("consumequeue/orders/0", 200)))
	f.wantLeftAlone(exitSound, "the plan is empty")
	f.repair(exitSound, "Repaired", "--lost", "orders")
	f.wantServed(whole)
}
