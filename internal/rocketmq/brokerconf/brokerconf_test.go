package brokerconf

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"example.com/commitlab/internal/rocketmq/ondisk"
)

func fill(text string, options ondisk.Options) (ondisk.Options, error) {
	s, err := parse("broker.conf", []byte(text))
	if err == nil {
		err = s.Fill(&options, "store")
	}
	return options, err
}

func TestWaysToWriteTheSameSettings(t *testing.T) {
	const plain = "mappedFileSizeCommitLog=4096\nmessageDelayLevel=1s 2m\n"
	want := ondisk.Options{LogFileSize: 4096, QueueFileSize: 6_000_000, BatchFileSize: 13_800_000, DelayLevels: []time.Duration{time.Second, 2 * time.Minute}}
	for name, text := range map[string]string{
		"plain":                       plain,
		"BOM and CRLF":                "\uFEFF" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"spaces and colons":           "  mappedFileSizeCommitLog = 4096\n\n\tmessageDelayLevel : 1s 2m ",
		"comments in GBK":             "# \xb4\xe6\xb4\xa2\n! note\n" + plain,
		"continued with CRLF":         "mappedFileSizeCommitLog=4096\r\nmessageDelayLevel=1s \\\r\n  2m\r\n",
		"the last one counts":         "mappedFileSizeCommitLog=1\n" + plain,
		"no expansion":                plain + "brokerName=${brokerName}\n",
		"the log in its root":         plain + "storePathRootDir=/data/store/\nstorePathCommitLog=/data/store/commitlog\n",
		"misspelt, as in many guides": plain + "mapedFileSizeConsumeQueue=300000\n",
	} {
		got, err := fill(text, ondisk.Options{})
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestFlagsOverrideTheFile(t *testing.T) {
	flags := ondisk.Options{LogFileSize: 1, QueueFileSize: 20, BatchFileSize: 46, DelayLevels: []time.Duration{time.Hour}, LogDirs: []string{"log"}}
	got, err := fill("mappedFileSizeCommitLog=1G\nmessageDelayLevel=1s\nstorePathCommitLog=/absent\n", flags)
	if diff := cmp.Diff(flags, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestUnclearFilesAreRefused(t *testing.T) {
	for text, part := range map[string]string{
		"mappedFileSizeCommitLog=4096 \n":          `mappedFileSizeCommitLog is "4096 "`,
		"mappedFileSizeCommitLog=1G\n":             "uses its default",
		"mappedFileSizeCommitLog=2147483648\n":     "below 2 GiB",
		"mappedFileSizeConsumeQueue=-20\n":         "above 0",
		"enableControllerMode=true # as a trial\n": "true or false",
		"brokerRole=slave\n":                       "SLAVE",
		"messageDelayLevel=1s 5\n":                 `messageDelayLevel: "5"`,
		"storePathCommitLog=commitlog\n":           "--commitlog",
		"a=1\nb=\\u12\n":                           "Line 2",
		"b\x00r\x00":                               "UTF-16",
		"{\n\"brokerName\": \"a\"\n}\n":            "no broker.conf",
		strings.Repeat("#", maxFileBytes+1):        "limit",
	} {
		if _, err := fill(text, ondisk.Options{}); err == nil || !strings.Contains(err.Error(), part) || !strings.Contains(err.Error(), "broker.conf") {
			t.Errorf("%.40q: got %v, want %q in it", text, err, part)
		}
	}
}

func TestRole(t *testing.T) {
	for text, want := range map[string]Role{
		"":                             Master,
		"brokerRole=SYNC_MASTER":       Master,
		"brokerRole=SLAVE \n# trimmed": Slave,
		"brokerRole=SLAVE\nenableControllerMode=TRUE": ControllerReplica,
	} {
		if s, err := parse("broker.conf", []byte(text)); err != nil || s.Role() != want {
			t.Errorf("%q: got %q, %v", text, s.Role(), err)
		}
	}
}

func FuzzSettings(f *testing.F) {
	f.Add("mappedFileSizeCommitLog=4096\nmessageDelayLevel=1s 2m\nstorePathRootDir=/a\nstorePathCommitLog=/a/b,/a/c")
	f.Add("a=\\")
	f.Fuzz(func(t *testing.T, text string) {
		if options, err := fill(text, ondisk.Options{}); err == nil && min(options.LogFileSize, options.QueueFileSize, options.BatchFileSize) <= 0 {
			t.Errorf("got %+v", options)
		}
	})
}
