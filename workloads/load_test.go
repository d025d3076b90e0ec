package workloads

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

const minimal = "topics: 2\npartitionsPerTopic: 3\nmessageSize: 100\nproducersPerTopic: 1\n"

func mustParse(t *testing.T, text string) Workload {
	t.Helper()
	w, err := parse("w.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return w
}

func TestBuiltinsLoadUnderTheirNames(t *testing.T) {
	for _, name := range Builtins() {
		if w, err := Load(name); err != nil || w.Name != name || w.Description == "" || len(w.Notes) > 0 {
			t.Errorf("%s: name %q, notes %q, error %v", name, w.Name, w.Notes, err)
		}
	}
}

func TestOpenMessagingDefaults(t *testing.T) {
	want := Workload{
		Name: "w", Topics: 2, QueuesPerTopic: 3, LogFileBytes: 128 << 20, Producers: 2, ProducersKeepToTopics: true,
		Sizes: []SizeRange{{100, 100, 1}}, BatchSizes: []int{1}, Keys: NoKeys, RandomShare: 1, BodyPool: 1024,
		FindRate: true, Warmup: time.Minute, DrainRatio: 1,
	}
	for name, text := range map[string]string{
		"clean":     minimal,
		"windows":   "\uFEFF" + strings.ReplaceAll(minimal, "\n", "\r\n\r\n"),
		"documents": "---\n" + minimal + "name:\n---\n",
		"json":      `{"topics": 2, "partitionsPerTopic": "3", "messageSize": 1e2, "producersPerTopic": 1}`,
	} {
		if diff := cmp.Diff(want, mustParse(t, text)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestFilesFromForksAreRead(t *testing.T) {
	w := mustParse(t, minimal+"sampleRateMillis: 1000\nlogIntervalMillis: 5000\nrandomTopicNames: false\nproducerRateList:\n")
	if len(w.Notes) != 3 || !strings.Contains(w.Notes[0], "sampleRateMillis is ignored") {
		t.Errorf("got the notes %q", w.Notes)
	}
}

func TestARateReadsAsTheFlagDoes(t *testing.T) {
	for text, want := range map[string]float64{"50k": 5e4, "1.5M": 1.5e6, "50_000": 5e4, "2e3": 2e3} {
		if w := mustParse(t, minimal+"producerRate: "+text); w.Rate != want {
			t.Errorf("%s reads as %v", text, w.Rate)
		}
	}
}

func TestErrorsNameTheLineAndCause(t *testing.T) {
	for text, want := range map[string]string{
		minimal + "producerRat: 5":                            `w.yaml:5: "producerRat": unknown key; did you mean producerRate?`,
		minimal + "producerRateList: [[0, 10]]":               "w.yaml:5: producerRateList: it is not supported; ",
		minimal + "partitionsPerTopicList: [1, 2]":            "w.yaml:5: partitionsPerTopicList: it is not supported; ",
		minimal + "topics: 3":                                 "w.yaml:5: topics: already set on line 1",
		minimal + "producers: 3":                              "w.yaml:5: producers: producersPerTopic on line 4",
		minimal + "batchSize: 1.5":                            `w.yaml:5: batchSize: "1.5" is not a whole number`,
		minimal + "batchSize:\n- 1\n- x":                      `w.yaml:5: batchSize: line 7: "x" is not`,
		minimal + "producerRate: -1":                          "w.yaml:5: producerRate: -1 is not between",
		minimal + "producerRate: .nan":                        "w.yaml:5: producerRate: \".nan\" is not a rate",
		minimal + "duration: 5":                               `w.yaml:5: duration: "5" is not a duration`,
		minimal + "testDurationMinutes: 1e30":                 "w.yaml:5: testDurationMinutes:",
		minimal + "keyDistributor: RANDOM":                    `w.yaml:5: keyDistributor: "RANDOM" is not`,
		minimal + "historySize: 1,5GiB":                       "w.yaml:5: historySize:",
		minimal + "consumerBacklogSizeGB: 1":                  "w.yaml:5: consumerBacklogSizeGB: a backlog needs a producerRate",
		minimal + "subscriptionsPerTopic: 1":                  "w.yaml: consumerPerSubscription: 0 is not between 1",
		minimal + "---\n" + minimal:                           "line 6: a second document",
		minimal + "tags: [a":                                  "w.yaml: yaml: line",
		strings.Replace(minimal, "3", "999999", 1):            "w.yaml:2: partitionsPerTopic: 1999998 queues in all are over the limit",
		strings.Replace(minimal, "100", "{min: 9, mx: 1}", 1): `w.yaml:3: messageSize: "mx": unknown key; did you mean max?`,
		"topics: 1":   "w.yaml: partitionsPerTopic: it is missing",
		"# nothing\n": "w.yaml: the file is empty",
		"- a":         "line 1: a workload is made of",
	} {
		if _, err := parse("w.yaml", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q:\n got %v\nwant %s", text, err, want)
		}
	}
}

func TestPayloadFile(t *testing.T) {
	dir := t.TempDir()
	load := func(payload string) (Workload, error) {
		if payload != "" {
			if err := os.WriteFile(filepath.Join(dir, "body"), []byte(payload), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		return parse(filepath.Join(dir, "w.yaml"), []byte(minimal+"payloadFile: body"))
	}
	if w, err := load(""); err != nil || w.Payload != nil || len(w.Notes) != 1 {
		t.Errorf("a missing file must be replaced with a note: %q, %v", w.Notes, err)
	}
	if _, err := load("short"); err == nil || !strings.Contains(err.Error(), ":5: payloadFile: it has 5 bytes") {
		t.Errorf("a file of the wrong size: %v", err)
	}
	body := strings.Repeat("x", 100)
	if w, err := load(body); err != nil || string(w.Traffic(1).Data) != body {
		t.Errorf("the file is not the only body: %v", err)
	}
}

func FuzzParse(f *testing.F) {
	for _, name := range Builtins() {
		text, _ := Source(name)
		f.Add(text)
	}
	f.Add([]byte(minimal + "tags: &a [*a]"))
	f.Fuzz(func(t *testing.T, text []byte) {
		if strings.Contains(string(text), "payloadFile") {
			t.Skip("it would open a file of the fuzzer's choosing")
		}
		w, err := parse("w.yaml", text)
		if err != nil {
			if !strings.HasPrefix(err.Error(), "w.yaml:") {
				t.Fatalf("the error does not name the file: %v", err)
			}
		} else if w.Queues() < 100 && w.MeanSize() < 4096 && len(w.Traffic(1).Records) == 0 {
			t.Fatal("a workload with no operations")
		}
	})
}
