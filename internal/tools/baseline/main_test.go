package main

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestPublish(t *testing.T) {
	dir := t.TempDir()
	in := func(name string) string { return filepath.Join(dir, name) }
	for name, text := range map[string]string{
		"bench.json": `{"format":1,"kind":"bench","command":["bench","run","a b"],"machine":{"cpu":"Z80"},"summaries":[
			{"store":"sound","workload":"w","promise":"power","ran_under":"power","verdict":"held","messages_per_second":{"median":1000}},
			{"store":"<liar>|","workload":"w","promise":"power","ran_under":"power","verdict":"held","messages_per_second":{"median":9000}},
			{"store":"sound","workload":"w","promise":"kill","ran_under":"kill","verdict":"held","shape":{"seconds":25},"messages_per_second":{"median":5000}}],"runs":[
			{"store":"sound","workload":"w","promise":"kill","verdict":"held","seconds":30,"messages_per_second":4000},
			{"store":"sound","workload":"w","promise":"kill","verdict":"held","seconds":30,"messages_per_second":6000}]}`,
		"crash.json": `{"format":1,"kind":"crash","stores":[
			{"store":"sound","promise":"power","ran_under":"power","disk":"linux","shard":"1/1","verdict":"held","states":1009,"faults":["power","io"],"hits":{"power":1009,"io":0}},
			{"store":"<liar>|","promise":"power","ran_under":"power","verdict":"violated","doubts":["it hung"],"violations":[
				{"invariant":"durable","signature":"durable/lost","operations":9,"replay":"large.json"},
				{"invariant":"durable","signature":"durable/lost","operations":2,"replay":"small.json"}]}]}`,
		"small.json": `{"note":"the smaller example","operations":{"log_file_bytes":8192,"queue_file_entries":2}}`,
		"bugs.md":    "\uFEFF## Planted bugs\r\n",
	} {
		if err := os.WriteFile(in(name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if err := publish([]string{in("crash.json")}, nil, in("out")); err == nil {
		t.Error("published with no benchmark")
	}
	if err := publish([]string{in("bench.json"), in("crash.json")}, []string{in("bugs.md")}, in("out")); err != nil {
		t.Fatal(err)
	}
	for name, wants := range map[string][]string{
		pageFile: {
			`| \<liar\>\| | power | 9.00 k/s |`, "| sound | power | 1.00 k/s | not tested | ✓ held (1,009 states) | ? undecided (no such fault fired) |",
			"| sound | kill | 5.00 k/s (4.00 k to 6.00 k) |", "in 2 runs with up to 25 s of appends", "| 8.0 KiB; 2 entries | [durable/lost](replays/1-liar-durable-lost.json) |\n\n",
			"promise power:** it hung", "Z80", "bench run 'a b'", "\n\n## Planted bugs\n",
		},
		"replays/1-liar-durable-lost.json": {"the smaller example"},
		chartFile:                          {"&lt;liar&gt;|", "✗ violated", "✓ held", "not crash-tested", "9.00 k/s", "Z80"},
	} {
		data, err := os.ReadFile(in("out/" + name))
		if err == nil && name == chartFile {
			err = xml.Unmarshal(data, new(struct{}))
		}
		if err != nil {
			t.Fatal(err)
		}
		for _, want := range wants {
			if !strings.Contains(string(data), want) {
				t.Errorf("%s: no %q in:\n%s", name, want, data)
			}
		}
	}
}
