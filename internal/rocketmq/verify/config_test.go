package verify_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/commitlab/internal/rocketmq/fixture"
	"example.com/commitlab/internal/rocketmq/verify"
)

const (
	topics  = `{"topicConfigTable":{"T":{"topicName":"T","attributes":{}}}}`
	offsets = "{\n\t\"offsetTable\":{\n\t\t\"T@g\":{0:5,1:0\n\t\t}\n\t}\n}"
)

func TestConfig(t *testing.T) {
	type files = map[string]string
	for name, c := range map[string]struct {
		files   files
		finding string
	}{
		"sound":                      {files{"topics.json": topics, "consumerOffset.json": offsets, "notes": "\x00"}, ""},
		"BOM and CRLF":               {files{"consumerOffset.json": "\uFEFF" + strings.ReplaceAll(offsets, "\n", "\r\n")}, ""},
		"on one line":                {files{"consumerOffset.json": `{"offsetTable":{"T@g":{0:5,1:0}}}`}, ""},
		"only the backup garbled":    {files{"topics.json": topics, "topics.json.bak": "{"}, ""},
		"empty, with a backup":       {files{"topics.json": "", "topics.json.bak": topics}, "self-heals bad-config"},
		"missing, with a backup":     {files{"topics.json.bak": topics}, "self-heals bad-config"},
		"cut, with a backup":         {files{"consumerOffset.json": offsets[:30], "consumerOffset.json.bak": offsets}, "self-heals bad-config"},
		"blank hides the backup":     {files{"topics.json": "\n", "topics.json.bak": topics}, "loses-data bad-config"},
		"empty":                      {files{"consumerOffset.json": ""}, "loses-data bad-config"},
		"last brace lost":            {files{"consumerOffset.json": offsets[:len(offsets)-1]}, "loses-data bad-config"},
		"garbled number":             {files{"consumerOffset.json": strings.Replace(offsets, "1:0", "1:x", 1)}, "loses-data bad-config"},
		"both zeroed":                {files{"delayOffset.json": "\x00\x00", "delayOffset.json.bak": "\x00\x00"}, "blocks-start bad-config"},
		"one that nothing needs":     {files{"other.json": "?", "other.json.bak": "?"}, "harmless bad-config"},
		"consumer beyond the end":    {files{"consumerOffset.json": strings.Replace(offsets, "0:5", "0:6", 1)}, "loses-data consumer-offset"},
		"consumer of a gone topic":   {files{"topics.json": topics, "consumerOffset.json": strings.Replace(offsets, "T@", "U@", 1)}, ""},
		"consumer of a static topic": {files{"topicQueueMapping.json": `{"topicQueueMappingInfoMap":{"T":{"hostedQueues":{0:[]}}}}`, "consumerOffset.json": strings.Replace(offsets, "0:5", "0:6", 1)}, ""},
		"delay beyond the end":       {files{"delayOffset.json": `{"offsetTable":{1:9,18:0}}`}, "self-heals consumer-offset"},
		"declared as a batch topic":  {files{"topics.json": strings.Replace(topics, "{}", `{"queue.type":"BatchCQ"}`, 1)}, "blocks-start queue-type"},
	} {
		t.Run(name, func(t *testing.T) {
			dir, _ := series(t, 5, false)
			for name, content := range c.files {
				fixture.Put(t, filepath.Join(dir, "config", name), content)
			}
			switch effect, _, _ := strings.Cut(c.finding, " "); verify.Effect(effect) {
			case "":
				want(t, full(t, dir), verify.Consistent)
			case verify.SelfHeals, verify.Harmless:
				want(t, full(t, dir), verify.Consistent, c.finding)
			default:
				want(t, full(t, dir), verify.Inconsistent, c.finding)
			}
		})
	}
}

func TestRecordsOfADeletedTopicAreHarmless(t *testing.T) {
	dir, _ := series(t, 5, false)
	fixture.Must(t, os.RemoveAll(filepath.Join(dir, "consumequeue/T")))
	fixture.Put(t, filepath.Join(dir, "config/topics.json"), strings.ReplaceAll(topics, `"T"`, `"U"`))
	want(t, full(t, dir), verify.Consistent, "harmless deleted-topic")
	fixture.Put(t, filepath.Join(dir, "config/topics.json"), topics)
	want(t, full(t, dir), verify.Inconsistent, "self-heals missing-queue")
}

func TestRocketMQRefusesTheWrongTree(t *testing.T) {
	serve := fixture.RocketMQ(t)
	dir, _ := series(t, 5, false)
	fixture.Put(t, filepath.Join(dir, "config/topics.json"), topics)
	fixture.Must(t, os.MkdirAll(filepath.Join(dir, "batchconsumequeue/T/3"), 0o755))
	want(t, full(t, dir), verify.Inconsistent, "blocks-start queue-type")
	if served := serve([]string{dir})[0]; served.Refusal == "" {
		t.Errorf("RocketMQ started, and serves %v", served.Lines)
	}
}

func FuzzConfig(f *testing.F) {
	f.Add(topics)
	f.Add(offsets)
	f.Add(`{"offsetTable":` + strings.Repeat("[", 100))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, content string) {
		for _, name := range []string{"checkpoint", "lock", "config/topics.json", "config/consumerOffset.json", "config/delayOffset.json", "config/consumerFilter.json"} {
			fixture.Put(t, filepath.Join(dir, name), content)
		}
		if text := full(t, dir).String(); strings.ContainsAny(text, "\x1b\x00\r") {
			t.Errorf("control characters in %q", text)
		}
	})
}
