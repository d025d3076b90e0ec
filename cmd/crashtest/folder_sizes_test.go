package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/commitlab/internal/rocketmq/fixture"
)

const defaultFileEntries = 300_000

// wholeBroker has a topic list, one log file, and one queue file of the default size with five entries.
func wholeBroker(t *testing.T, logFileSize int64) (f storeFolder, last fixture.Stored) {
	f = newFolderOfSize(t, logFileSize, defaultFileEntries)
	f.ListTopics("orders")
	last = f.AppendMany("orders", 0, 5)
	f.Close()
	return f, last
}

func wantLength(t *testing.T, path string, length int64) {
	t.Helper()
	if info, err := os.Stat(path); err != nil || info.Size() != length {
		t.Errorf("%s: want %d bytes, got %+v, %v", path, length, info, err)
	}
}

func TestUnusualLogFileSizeIsNotGuessedAway(t *testing.T) {
	t.Parallel()
	f, _ := wholeBroker(t, 100_000)
	report := f.wantVerify(exitUndecided, []string{"uncertain file-size"})
	wantReadings(t, report.Findings[0], "--log-file-size 100000", "--log-file-size 1073741824 --cut-short")
	f.wantLeftAlone(exitUndecided, "leaves alone")
	f.wantVerify(exitSound, nil, "--log-file-size", "100000")
	f.wantVerify(exitSound, nil, "--config", writeBrokerConf(t, "mappedFileSizeCommitLog=100000"))

	f.wantVerify(exitDamaged, []string{"blocks-start wrong-length"}, "--log-file-size", "200000")
	f.repair(exitSound, "Repaired", "--log-file-size", "200000", "--cut-short")
	wantLength(t, f.file("commitlog", 0), 200_000)
}

func TestOnlyLogFileThatWasCutIsNotExtendedToAGuess(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		beforeEnd int64
		part      string
	}{{0, "--log-file-size"}, {50, "Stopped"}} {
		f, last := wholeBroker(t, 1<<20)
		fixture.Must(t, os.Truncate(f.file("commitlog", 0), last.Position+last.Size-c.beforeEnd))
		f.wantLeftAlone(exitDamaged, c.part)
	}
	empty := newFolder(t)
	empty.Close()
	fixture.Put(t, empty.file("commitlog", 0), "")
	empty.wantLeftAlone(exitSound, "the plan is empty")
}

func TestSettingThatDiffersFromEveryFile(t *testing.T) {
	t.Parallel()
	f := storeFolder{t: t, dir: fixture.Mixed(t, 0)}
	healthy := f.served()
	for _, c := range []struct{ flag, bytes, remedy string }{
		{"--log-file-size", "1048576", "mappedFileSizeCommitLog=4096"},
		{"--log-file-size", "1024", "mappedFileSizeCommitLog=4096"},
		{"--queue-file-size", "6000000", "mappedFileSizeConsumeQueue=200"},
		{"--batch-file-size", "46", "mapperFileSizeBatchConsumeQueue=460"},
	} {
		finding := f.wantVerify(exitDamaged, []string{"blocks-start file-size"}, c.flag, c.bytes).Findings[0]
		if !strings.Contains(finding.Message, "differs from every file") || !strings.Contains(finding.Remedy, c.remedy) {
			t.Errorf("%+v: got %+v", c, finding)
		}
		f.wantLeftAlone(exitDamaged, "differs from every file", c.flag, c.bytes)
		if wantExit(t, exitSound, "", "dump", f.dir, "--json", c.flag, c.bytes) != healthy {
			t.Errorf("%+v: dump lists something else", c)
		}
	}
}

func TestCutQueueFileIsNotTakenForTheFileSize(t *testing.T) {
	t.Parallel()
	f, _ := wholeBroker(t, 1<<20)
	healthy := f.served()
	fixture.Must(t, os.Truncate(f.file("consumequeue/orders/0", 0), 60))
	f.wantLeftAlone(exitDamaged, "--queue-file-size 6000000")
	f.wantLeftAlone(exitDamaged, "differs from every file", "--config", writeBrokerConf(t, "mappedFileSizeCommitLog=1048576"))
	f.repair(exitSound, "Repaired", "--queue-file-size", "6000000", "--cut-short")
	f.wantServed(healthy)
	wantLength(t, f.file("consumequeue/orders/0", 0), 6_000_000)
}

func TestGoodQueueFileIsNotResizedToMatchBadOnes(t *testing.T) {
	t.Parallel()
	write := func(queues int) storeFolder {
		f := newFolderOfSize(t, 4096, defaultFileEntries)
		for id := range queues {
			f.AppendMany("orders", id, 2)
		}
		f.Close()
		return f
	}
	f := write(3)
	fixture.Must(t, os.Truncate(f.file("consumequeue/orders/0", 0), 4000))
	fixture.Must(t, os.Truncate(f.file("consumequeue/orders/1", 0), 4000))
	f.wantLeftAlone(exitDamaged, "--queue-file-size 6000000")

	f = write(2)
	fixture.Must(t, os.Truncate(f.file("consumequeue/orders/0", 0), 6_000_020))
	f.repair(exitSound, "Repaired")
	wantLength(t, f.file("consumequeue/orders/1", 0), 6_000_000)
}

func TestRemedyNeverCutsOffData(t *testing.T) {
	t.Parallel()
	f := storeFolder{t: t, dir: fixture.Mixed(t, 0)}
	fixture.Patch(t, f.file("commitlog", 0), fixture.LogFileSize, make([]byte, 10))
	f.wantLeftAlone(exitDamaged, "cut the file to that length")
	fixture.Patch(t, f.file("commitlog", 0), fixture.LogFileSize+5, []byte("data"))
	f.wantLeftAlone(exitDamaged, "Do not cut the file")
}

func TestConfigOfAnotherStoreDoesNotLeadIntoIt(t *testing.T) {
	t.Parallel()
	original, _ := wholeBroker(t, 1<<20)
	copied, _ := wholeBroker(t, 1<<20)
	original.put("commitlog/notes", "the original's")
	copied.put("commitlog/notes", "the copy's")
	defer watchFolder(t, original.dir)()
	settings := "mappedFileSizeCommitLog=1048576\nstorePathCommitLog=" + original.path("commitlog")

	copied.wantLeftAlone(exitCannotRun, "is another", "--config", writeBrokerConf(t, settings))
	copied.repair(exitSound, "Repaired", "--config", writeBrokerConf(t, settings, "storePathRootDir="+original.dir))
	copied.wantVerify(exitSound, nil)
}

func TestConfigNamesTheFoldersOfTheLog(t *testing.T) {
	t.Parallel()
	f, other := storeFolder{t: t, dir: fixture.Mixed(t, 0)}, t.TempDir()
	second := f.file("commitlog", fixture.LogFileSize)
	fixture.Must(t, os.Rename(second, filepath.Join(other, filepath.Base(second))))
	conf := writeBrokerConf(t, smallFiles, "mapperFileSizeBatchConsumeQueue=460", "enableMultiDispatch=true",
		"storePathCommitLog="+f.path("commitlog")+","+other)
	f.wantVerify(exitSound, nil, "--config", conf)
	wantExit(t, exitSound, "orders/0", "dump", f.dir, "--config", conf)
	wantExit(t, exitCannotRun, "--config", "verify", f.dir, "--config", conf+".absent")
}

func TestSettingIsNotBlamedIfTheNamesBearItOut(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	f.AppendMany("orders", 0, 15)
	f.Close()
	healthy := f.served()
	for _, start := range []int64{0, 200} {
		fixture.Must(t, os.Truncate(f.file("consumequeue/orders/0", start), 100))
	}
	f.repair(exitSound, "Repaired", "--queue-file-size", "200")
	f.wantServed(healthy)
}

func TestLoneFileIsNotExtendedToASettingAlone(t *testing.T) {
	t.Parallel()
	f, _ := wholeBroker(t, 1<<20)
	defaults := writeBrokerConf(t, "brokerName=a")
	for _, flags := range [][]string{
		{"--config", defaults},
		{"--config", writeBrokerConf(t, "mappedFileSizeCommitLog=2097152")},
		{"--log-file-size", "2097152"},
		{"--queue-file-size", "12000000"},
		{"--config", writeBrokerConf(t, "mappedFileSizeCommitLog=1048576", "mappedFileSizeConsumeQueue=12000000")},
	} {
		f.wantLeftAlone(exitDamaged, "differs from every file", flags...)
	}
	f.wantLeftAlone(exitCannotRun, "--cut-short needs", "--config", defaults, "--cut-short")
	f.wantLeftAlone(exitDamaged, "differs from every file", "--config", defaults, "--queue-file-size", "6000000", "--cut-short")
	f.repair(exitSound, "Repaired", "--config", defaults, "--log-file-size", "2097152", "--cut-short")
	wantLength(t, f.file("commitlog", 0), 2<<20)
}

func TestEmptyLogFileIsNotExtendedToADefault(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	f.Close()
	fixture.Put(t, f.file("commitlog", 0), "")
	f.wantLeftAlone(exitSound, "the plan is empty", "--config", writeBrokerConf(t, "brokerName=a"))
}
