package main

import (
	"encoding/binary"
	"os/exec"
	"path/filepath"
	"testing"

	"example.com/commitlab/internal/rocketmq/fixture"
)

// smallFiles are the settings of [newFolder], for a broker.conf.
const smallFiles = "mappedFileSizeCommitLog=4096\nmappedFileSizeConsumeQueue=200"

func TestNewSlaveHasOffsetsForQueuesThatItLacks(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	f.ListTopics("quiet", "busy")
	f.AppendMany("quiet", 0, 5)
	f.AppendMany("busy", 0, 50)
	f.Close()
	f.Expire(1)
	f.remove("consumequeue/quiet")
	f.put("config/consumerOffset.json", `{"offsetTable":{"quiet@g":{0:5}}}`)

	report := f.wantVerify(exitUndecided, []string{"uncertain consumer-offset"})
	wantReadings(t, report.Findings[0], "--role slave", "--role master")
	f.wantLeftAlone(exitUndecided, "--role slave")
	f.wantVerify(exitSound, []string{"harmless consumer-offset"}, "--role", "slave")
	f.wantVerify(exitSound, []string{"harmless consumer-offset"}, "--config", writeBrokerConf(t, smallFiles, "brokerRole=SLAVE"))
	f.wantVerify(exitDamaged, []string{"loses-data consumer-offset"}, "--role", "master")
	wantExit(t, exitCannotRun, "--role", "verify", f.dir, "--role", "leader")
}

func TestUnconfirmedRecordsGetNoEntries(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	first := f.AppendMany("orders", 0, 1)
	f.AppendMany("orders", 0, 3)
	f.AppendMany("orders", 0, 2)
	f.AppendMany("new", 0, 1)
	f.Close()
	whole := f.served()
	f.Confirm(first) // the checkpoint lags behind the entries
	queue := f.file("consumequeue/orders/0", 0)
	fixture.Patch(t, queue, 4*20, make([]byte, 2*20))
	f.remove("consumequeue/new")
	confirmed := f.served()

	report := f.wantVerify(exitUndecided, []string{"uncertain unconfirmed-records"})
	wantReadings(t, report.Findings[0], "--role controller-replica", "--role master")
	if report.Findings[0].Count != 3 {
		t.Errorf("want 3 records, got %+v", report.Findings[0])
	}
	f.wantLeftAlone(exitUndecided, "leaves alone")
	conf := writeBrokerConf(t, smallFiles, "enableControllerMode=true")
	f.wantVerify(exitSound, []string{"harmless unconfirmed-records"}, "--config", conf)

	fixture.Flip(t, queue, 20+11, 1)
	f.repair(exitSound, "Repaired", "--config", conf)
	f.wantServed(confirmed)
	f.repair(exitSound, "Repaired", "--role", "master")
	f.wantServed(whole)
}

func TestTruncatedReplicaIsConsistent(t *testing.T) {
	t.Parallel()
	dir, _ := fixture.Golden(t, fixture.StaleEntries)
	wantExit(t, exitSound, "SELF-HEALS  entries-past-log", "verify", dir)
}

func TestRocksDBThatLostAFileIsNotTakenForStrays(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	f.AppendMany("orders", 0, 2)
	f.Close()
	f.wantLeftAlone(exitUndecided, "RocksDB", "--config", writeBrokerConf(t, smallFiles, "storeType=defaultRocksDB"))
	f.remove("consumequeue")
	f.put("consumequeue/000010.sst", "table")
	f.wantLeftAlone(exitUndecided, "RocksDB")
}

// healthyBroker unpacks a folder that a whole broker left, from COMMITLAB_TESTDATA.
func healthyBroker(t *testing.T, name string) storeFolder {
	archive, root := filepath.Join(fixture.Testdata(t, "brokers"), name+".tar.gz"), t.TempDir()
	if output, err := exec.Command("tar", "-xzf", archive, "-C", root).CombinedOutput(); err != nil {
		t.Fatalf("unpacking %s: %v\n%s", archive, err, output)
	}
	return storeFolder{t: t, dir: filepath.Join(root, "store")}
}

func TestHealthyBrokersAreLeftAlone(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		code     int
		settling []string
	}{
		"log-size-100000000-5.3.3":      {exitUndecided, []string{"--config", writeBrokerConf(t, "mappedFileSizeCommitLog=100000000")}},
		"topic-made-again-5.3.3":        {exitUndecided, []string{"--deleted", "%LMQ%gone"}},
		"new-slave-5.3.3":               {exitUndecided, []string{"--role", "slave"}},
		"rocksdb-queues-5.3.3":          {exitUndecided, nil},
		"master-topic-made-again-5.5.1": {exitSound, nil},
	} {
		t.Run(name, func(t *testing.T) {
			f := healthyBroker(t, name)
			wantExit(t, c.code, "", "verify", f.dir)
			f.wantLeftAlone(c.code, "")
			if c.settling != nil {
				wantExit(t, exitSound, "consistent", append([]string{"verify", f.dir}, c.settling...)...)
				f.wantLeftAlone(exitSound, "the plan is empty", c.settling...)
			}
		})
	}
}

func TestSlaveOfARealMasterIsRepaired(t *testing.T) {
	t.Parallel()
	f := healthyBroker(t, "master-topic-made-again-5.5.1")
	wantAsOnMaster := watchFolder(t, f.dir)
	queue := f.file("consumequeue/a/0", 0)
	firstNew := fixture.Peek(t, queue, 0, 20)
	for slot, record := range fixture.Lines(t, []byte(wantExit(t, exitSound, "", "dump", f.dir, "--log", "--json", "--limit", "8"))) {
		fixture.Patch(t, queue, int64(slot)*20, binary.BigEndian.AppendUint64(nil, uint64(record.Position))) // all have one size and tag
	}
	fixture.Patch(t, queue, 8*20, firstNew)
	f.wantVerify(exitDamaged, []string{"loses-data deleted-entries", "harmless restarted-queue"})
	f.repair(exitSound, "Repaired, and verified")
	wantAsOnMaster()
}
