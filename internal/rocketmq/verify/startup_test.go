package verify_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/commitlab/internal/rocketmq/brokerconf"
	"example.com/commitlab/internal/rocketmq/fixture"
	"example.com/commitlab/internal/rocketmq/verify"
)

// A whole broker bears out these same cases, in internal/tests/compat.
func TestStartupDamage(t *testing.T) {
	for _, c := range fixture.StartupCases() {
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			dir := c.Unpack(t)
			for _, quick := range []bool{false, true} {
				report := run(t, dir, verify.Options{Quick: quick})
				worst := ""
				if len(report.Findings) > 0 {
					worst = string(report.Findings[0].Effect) + " " + string(report.Findings[0].Kind)
				}
				if worst != c.Finding || report.Verdict == verify.Undecided {
					t.Fatalf("quick=%t: want %q first, got\n%s", quick, c.Finding, report)
				}
			}
			if c.Remedy != nil {
				for _, edit := range c.Remedy {
					edit(t, dir)
				}
				want(t, full(t, dir), verify.Consistent)
			}
		})
	}
}

// withSettings verifies the broker's sample as --config does, with these lines added to its broker.conf.
func withSettings(t *testing.T, dir string, lines ...string) *verify.Report {
	path := filepath.Join(t.TempDir(), "broker.conf")
	fixture.Put(t, path, "brokerName=a\n"+strings.Join(lines, "\n"))
	settings, err := brokerconf.Read(path)
	fixture.Must(t, err)
	var options verify.Options
	options.Broker = settings
	return run(t, dir, options)
}

func TestTimerLogOfAnotherSize(t *testing.T) {
	const mebibyte = 1 << 20
	dir, _ := fixture.Golden(t, fixture.BrokerSample)
	first := file(dir, "timerlog", 0)
	fixture.Must(t, os.Truncate(first, mebibyte))
	want(t, full(t, dir), verify.Undecided, "uncertain file-size")
	want(t, withSettings(t, dir, "mappedFileSizeTimerLog=1048576"), verify.Consistent)
	want(t, withSettings(t, dir), verify.Inconsistent, "blocks-start wrong-length")
	want(t, withSettings(t, dir, "timerWheelEnable=false"), verify.Consistent)

	// The name of a second file tells the size.
	fixture.Put(t, file(dir, "timerlog", mebibyte), strings.Repeat("\x00", mebibyte))
	want(t, full(t, dir), verify.Consistent)
	fixture.Must(t, os.Rename(file(dir, "timerlog", mebibyte), file(dir, "timerlog", 100*mebibyte)))
	want(t, full(t, dir), verify.Inconsistent, "blocks-start wrong-length", "blocks-start wrong-length")
}

func TestTimerLogCutBelowItsCheckpointIsNoSetting(t *testing.T) {
	const flushedAt = 8
	dir, _ := fixture.Golden(t, fixture.BrokerSample)
	fixture.Must(t, os.Truncate(file(dir, "timerlog", 0), 1<<20))
	fixture.Patch(t, filepath.Join(dir, "config/timercheck"), flushedAt, []byte{0, 0, 0, 0, 0, 0x20, 0, 0})
	want(t, full(t, dir), verify.Inconsistent, "blocks-start wrong-length")
}

func TestRemedyKeepsWhatANumberedLinkLeadsTo(t *testing.T) {
	dir, _ := fixture.Golden(t, fixture.BrokerSample)
	first := file(dir, "timerlog", 0)
	fixture.Must(t, os.Rename(first, filepath.Join(dir, "timerlog/keep")))
	fixture.Must(t, os.Symlink("keep", first))
	report := want(t, full(t, dir), verify.Inconsistent, "blocks-start stray-file")
	if !strings.Contains(report.Findings[0].Remedy, "replace the link with a copy") {
		t.Errorf("the remedy would leave the link without its file:\n%s", report)
	}
}

func TestTimerLogOfManyFiles(t *testing.T) {
	const fileBytes, unitBytes, flushedAt = 128, 52, 8
	dir, _ := fixture.Golden(t, fixture.BrokerSample)
	units := fixture.Peek(t, file(dir, "timerlog", 0), 0, 2*unitBytes)
	blank := "\x00\x00\x00\x18" + strings.Repeat("\x00", 8) + "\xcb\xd4\x31\x94" + strings.Repeat("\x00", 8)
	for start := int64(0); start < 3*fileBytes; start += fileBytes {
		fixture.Put(t, file(dir, "timerlog", start), string(units)+blank)
	}
	fixture.Patch(t, filepath.Join(dir, "config/timercheck"), flushedAt, []byte{0, 0, 0, 0, 0, 0, 1, 2 * unitBytes})
	want(t, full(t, dir), verify.Consistent)

	// Recovery skips the first file, so it cannot fill a new wheel.
	fixture.Must(t, os.Remove(filepath.Join(dir, "timerwheel")))
	want(t, full(t, dir), verify.Inconsistent, "loses-data timer-state")
}

func TestCompactedFilesOfOtherSizes(t *testing.T) {
	dir, _ := fixture.Golden(t, fixture.BrokerSample)
	fixture.Must(t, os.Truncate(file(dir, "compaction/compactionCq/prices/0", 0), 4600))
	fixture.Must(t, os.Truncate(file(dir, "compaction/compactionLog/prices/0", 0), 46000))
	want(t, full(t, dir), verify.Consistent)
	want(t, withSettings(t, dir, "compactionCqMappedFileSize=4610", "compactionMappedFileSize=46100"), verify.Consistent)
	want(t, withSettings(t, dir), verify.Inconsistent, "loses-data wrong-length", "loses-data wrong-length")
}

func TestFilesOfFeaturesThatAreOffDoNotCount(t *testing.T) {
	for name, setting := range map[string]string{
		"config/timermetrics.bak":           "timerWheelEnable",
		"config/lmqConsumerOffset.json.bak": "enableLmq",
		"epochFileCheckpoint":               "enableControllerMode",
	} {
		dir, _ := fixture.Golden(t, fixture.BrokerSample)
		fixture.Must(t, os.Remove(filepath.Join(dir, "config/timermetrics")))
		fixture.Put(t, filepath.Join(dir, name), "torn")
		for value, verdict := range map[string]verify.Verdict{"true": verify.Inconsistent, "false": verify.Consistent} {
			if report := withSettings(t, dir, setting+"="+value); report.Verdict != verdict {
				t.Errorf("%s=%s: want %s, got\n%s", setting, value, verdict, report)
			}
		}
	}
}

func TestWhatIsNotReadIsNamed(t *testing.T) {
	dir, _ := fixture.Golden(t, fixture.BrokerSample)
	for _, name := range []string{"rocksdbstore/CURRENT", "config/users/CURRENT", "brokerIdentity", "timerwheel.208"} {
		fixture.Put(t, filepath.Join(dir, name), "x")
	}
	report := want(t, full(t, dir), verify.Consistent)
	for _, what := range []string{"rocksdbstore/", "config/users/", "brokerIdentity", "snapshots", "index/", "timerlog/", "compaction/"} {
		if !slices.ContainsFunc(report.Unchecked, func(u verify.Unchecked) bool { return strings.Contains(u.What, what) }) {
			t.Errorf("%s is not named in\n%s", what, report)
		}
	}
	if plain, _ := series(t, 5, false); len(full(t, plain).Unchecked) > 0 {
		t.Errorf("a store with only a log and queues has something unchecked:\n%s", full(t, plain))
	}
}

func TestWhoTheBrokerRunsAs(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can change a file's owner")
	}
	dir, _ := fixture.Golden(t, fixture.BrokerSample)
	named := len(full(t, dir).Unchecked)

	// A broker that runs as root may use a folder that another user made for it.
	fixture.Must(t, os.Chown(dir, fixture.BrokerUID, fixture.BrokerUID))
	if report := want(t, full(t, dir), verify.Consistent); len(report.Unchecked) != named+1 {
		t.Errorf("the verdict does not say that it assumes root:\n%s", report)
	}

	// A volume often belongs to root, and lets the broker in through its group.
	fixture.GiveToBroker(t, dir)
	fixture.Must(t, os.Chmod(dir, 0o775))
	fixture.Must(t, os.Chown(dir, 0, fixture.BrokerUID))
	want(t, full(t, dir), verify.Consistent)
	fixture.Must(t, os.Chown(dir, 0, fixture.BrokerUID+1))
	if report := want(t, full(t, dir), verify.Consistent); len(report.Unchecked) != named+1 {
		t.Errorf("the verdict does not say that it depends on the user's groups:\n%s", report)
	}
	fixture.Must(t, os.Chmod(dir, 0o755))
	want(t, full(t, dir), verify.Inconsistent, "blocks-start no-access")
}

func TestAGarbledTableIsLocated(t *testing.T) {
	const text = `{"offsetTable":{"T@g":{0:5,1:0,2:?}}}`
	dir, _ := series(t, 5, false)
	fixture.Put(t, filepath.Join(dir, "config/consumerOffset.json"), text)
	report := want(t, full(t, dir), verify.Inconsistent, "loses-data bad-config")
	if got, at := report.Findings[0].Offset, strings.Index(text, "?"); got != int64(at) {
		t.Errorf("the finding is at byte %d, and the fault at %d", got, at)
	}
}

func FuzzStartupFiles(f *testing.F) {
	f.Add("2\n0\n1-0\n2-4096\n")
	f.Add("\x00\x00\x00\x34" + strings.Repeat("\x00", 32) + "\x7f" + strings.Repeat("\x00", 40))
	f.Add(`{0:1,/* 2: */"3\":":[4,],}//`)
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, content string) {
		for _, name := range []string{"checkpoint", "lock", "epochFileCheckpoint", "config/timercheck", "config/timermetrics", "timerlog/0", "timerlog/1"} {
			fixture.Put(t, filepath.Join(dir, name), content)
		}
		if text := full(t, dir).String(); strings.ContainsAny(text, "\x1b\x00\r") {
			t.Errorf("control characters in %q", text)
		}
	})
}
