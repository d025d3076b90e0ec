package figure

import (
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	benchresult "example.com/commitlab/internal/bench/result"
)

func TestEveryEntryCanFillTheOutputsThatItIsLabelledFor(t *testing.T) {
	for i, f := range All {
		ofCase := f.Title != "" || f.Heading != ""
		ofRun := f.Column != "" || f.GoUnit != ""
		for problem, found := range map[string]bool{
			"has no label":                      !ofCase && !ofRun,
			"has no unit":                       ofCase && f.Unit.Format == nil,
			"needs one of savedIn and ofCase":   ofCase && (f.savedIn == nil) == (f.ofCase == nil),
			"cannot be read from a run (ofRun)": (ofRun || f.savedIn != nil) && f.ofRun == nil,
		} {
			if found {
				t.Errorf("figure %d (%s%s%s) %s", i, f.Title, f.Heading, f.Column, problem)
			}
		}
	}
}

func TestEveryEstimateOfASummaryIsInTheCatalogue(t *testing.T) {
	s := summary{Verdict: benchresult.BenchHeld}
	unclaimed := map[*estimate]string{}
	for field, value := range reflect.ValueOf(&s).Elem().Fields() {
		if field.Type == reflect.TypeFor[*estimate]() {
			marker := new(estimate)
			value.Set(reflect.ValueOf(marker))
			unclaimed[marker] = field.Name
		}
	}
	for _, f := range All {
		delete(unclaimed, f.OfCase(&s))
	}
	for _, name := range unclaimed {
		t.Errorf("no figure shows BenchSummary.%s", name)
	}
}

func TestColumnsOfTheCSVKeepTheirPlaces(t *testing.T) {
	const released = "messages_per_second,messages,payload_bytes,seconds,append_p50_ns,append_p99_ns,append_p999_ns," +
		"append_max_ns,service_p50_ns,service_p99_ns,end_to_end_p50_ns,end_to_end_p99_ns,pacer_late_p99_ns,anon_rss_bytes," +
		"cpu_seconds,written_bytes,backlog_messages_per_second,cold_read_messages_per_second,create_ns," +
		"open_after_kill_ns,open_after_close_ns,"
	var header string
	for _, f := range All {
		if f.Column != "" {
			header += f.Column + ","
		}
	}
	if !strings.HasPrefix(header, released) {
		t.Errorf("the columns are\n%s\nand must start with\n%s", header, released)
	}
}

func TestASummaryHasTheMediansOfTheRunsThatTookEachFigure(t *testing.T) {
	var got summary
	Summarise(&got, []run{
		{MessagesPerSecond: new(10.0), Messages: 100, PayloadBytes: 1000, CPUSeconds: 1, DeviceBytes: 2000},
		{MessagesPerSecond: new(90.0), Messages: 100, PayloadBytes: 1000, CPUSeconds: 2, OpenAfterKillNS: 7},
		{MessagesPerSecond: new(20.0), Messages: 100, PayloadBytes: 1000, CPUSeconds: 3, DeviceBytes: 4000},
	})
	want := summary{
		MessagesPerSecond: exactly(20), PayloadBytes: exactly(1000), CPUNSPerMessage: exactly(2e7),
		WrittenPerPayloadByte: exactly(3), OpenAfterKillNS: exactly(7),
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
