package dump_test

import (
	"bytes"
	"encoding/json"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"example.com/commitlab/internal/rocketmq/dump"
	"example.com/commitlab/internal/rocketmq/fixture"
)

func list(t *testing.T, dir string, options dump.Options, wantDamaged int64) []byte {
	t.Helper()
	var out bytes.Buffer
	if damaged, err := dump.Run(t.Context(), &out, dir, options); err != nil || damaged != wantDamaged {
		t.Fatalf("%d damaged, want %d: %v\n%s", damaged, wantDamaged, err, &out)
	}
	return out.Bytes()
}

func entryObjects(t *testing.T, text []byte) (objects []map[string]string) {
	for line := range bytes.Lines(text) {
		var raw map[string]json.RawMessage
		fixture.Must(t, json.Unmarshal(line, &raw))
		if object := map[string]string{}; raw["offset"] != nil {
			for key, value := range raw {
				object[key] = string(value)
			}
			objects = append(objects, object)
		}
	}
	return objects
}

func TestGoldenFoldersListWhatRocketMQServes(t *testing.T) {
	for _, name := range fixture.Goldens(t) {
		dir, expected := fixture.Golden(t, name)
		if diff := cmp.Diff(entryObjects(t, expected), entryObjects(t, list(t, dir, dump.Options{JSON: true}, 0))); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestFromStartsAtTheEntryThatHoldsIt(t *testing.T) {
	dir := fixture.Mixed(t, 2)
	for _, topic := range []string{"orders", "metrics"} {
		options := dump.Options{JSON: true, Topic: topic, Queue: new(0)}
		all := fixture.Lines(t, list(t, dir, options, 0))
		if len(all) != 33 {
			t.Fatalf("%s has %d live entries", topic, len(all))
		}
		for options.From = range int64(130) {
			want := slices.DeleteFunc(slices.Clone(all), func(l fixture.Line) bool { return l.Offset+l.Count <= options.From })
			if got := fixture.Lines(t, list(t, dir, options, 0)); !slices.Equal(got, want) {
				t.Fatalf("%s from %d:\n%s", topic, options.From, cmp.Diff(want, got))
			}
		}
	}
}

func TestLogListsRecordsFromAnyPosition(t *testing.T) {
	dir := fixture.Mixed(t, 0)
	all := fixture.Lines(t, list(t, dir, dump.Options{JSON: true, Log: true}, 0))
	got := fixture.Lines(t, list(t, dir, dump.Options{JSON: true, Log: true, From: all[70].Position - 5, Limit: 2}, 0))
	if len(all) != 161 || !slices.Equal(got, all[70:72]) {
		t.Errorf("%d records; from the middle of one: %+v", len(all), got)
	}
}

func TestDamageIsShownAndCounted(t *testing.T) {
	dir := fixture.Mixed(t, 0)
	queue := filepath.Join(dir, "consumequeue/retired/0/00000000000000000000")
	fixture.Flip(t, filepath.Join(dir, "commitlog/00000000000000000000"), 88, 1)
	fixture.Patch(t, queue, 20, fixture.Peek(t, queue, 40, 20))
	fixture.Flip(t, queue, 60, 0x7F)
	if text := string(list(t, dir, dump.Options{Topic: "retired"}, 3)); strings.Count(text, "PROBLEM") != 3 || !strings.Contains(text, "checksum") {
		t.Errorf("got\n%s", text)
	}
	list(t, dir, dump.Options{Log: true, JSON: true}, 1)
}

func TestNothingCanDisturbATerminal(t *testing.T) {
	const hostile = "\x1b]0;title\a\r\u009b\u202e\x7f\U000e0001"
	dir := t.TempDir()
	w := fixture.NewWriter(t, dir, 4096, 10)
	w.Append(fixture.Message{Topic: hostile, Tag: hostile, Body: []byte(hostile + "\xff\n")})
	w.Close()
	for variant := range 8 {
		options := dump.Options{JSON: variant&1 != 0, Log: variant&2 != 0, Bodies: variant&4 != 0}
		text := list(t, dir, options, 0)
		if bytes.ContainsFunc(text, func(r rune) bool { return r != '\n' && !strconv.IsGraphic(r) || r == '\uFFFD' }) {
			t.Errorf("%+v: %q", options, text)
		}
		if options.JSON && fixture.Lines(t, text)[0].Tag != hostile {
			t.Errorf("%+v: the tag did not survive: %s", options, text)
		}
	}
}

func TestLogShowsDamageThatStartsAtFrom(t *testing.T) {
	dir := fixture.Mixed(t, 0)
	position := fixture.Lines(t, list(t, dir, dump.Options{JSON: true, Log: true}, 0))[3].Position
	fixture.Flip(t, filepath.Join(dir, "commitlog/00000000000000000000"), position+5, 1)
	list(t, dir, dump.Options{Log: true, From: position}, 1)
	list(t, dir, dump.Options{Log: true, From: position + 200}, 0)
}
