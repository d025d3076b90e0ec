package result

import (
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// headings gives the section of the manual that lists each type's keys.
var headings = map[reflect.Type]string{
	reflect.TypeFor[Bench]():          "The file",
	reflect.TypeFor[BenchCase]():      "A case",
	reflect.TypeFor[BenchSummary]():   "A summary",
	reflect.TypeFor[Estimate]():       "An estimate",
	reflect.TypeFor[LatencySummary](): "A latency over all runs",
	reflect.TypeFor[Percentile]():     "A point of a curve",
	reflect.TypeFor[Bin]():            "A bin",
	reflect.TypeFor[Shape]():          "A shape",
	reflect.TypeFor[RateTrial]():      "A trial",
	reflect.TypeFor[BenchRun]():       "A run",
	reflect.TypeFor[Latency]():        "A latency of one run",
	reflect.TypeFor[Interval]():       "A step of a timeline",
	reflect.TypeFor[Sustained]():      "A sustained run",
	reflect.TypeFor[Backlog]():        "A backlog",
	reflect.TypeFor[ColdRead]():       "A cold read",
	reflect.TypeFor[Machine]():        "The machine",
}

// collectKeys adds the JSON keys of a struct to keys[heading], and those of the structs
// within it to their own headings. One that has no heading shares that of its holder.
func collectKeys(object reflect.Type, heading string, keys map[string][]string) {
	if own, ok := headings[object]; ok {
		heading = own
	}
	for field := range object.Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if key != "" && !slices.Contains(keys[heading], key) {
			keys[heading] = append(keys[heading], key)
		}
		inner := field.Type
		for inner.Kind() == reflect.Pointer || inner.Kind() == reflect.Slice {
			inner = inner.Elem()
		}
		if inner.Kind() == reflect.Struct && inner.PkgPath() != "time" {
			collectKeys(inner, heading, keys)
		}
	}
}

// documentedKeys returns the keys in the first column of the tables under each heading.
func documentedKeys(page string) map[string][]string {
	quoted := regexp.MustCompile("`([^`]+)`")
	keys := map[string][]string{}
	var heading string
	for line := range strings.Lines(page) {
		if strings.HasPrefix(line, "#") {
			heading = strings.Trim(line, "# \r\n")
		}
		if row, isRow := strings.CutPrefix(line, "|"); isRow {
			firstCell, _, _ := strings.Cut(row, "|")
			for _, match := range quoted.FindAllStringSubmatch(firstCell, -1) {
				keys[heading] = append(keys[heading], match[1])
			}
		}
	}
	return keys
}

func TestTheManualListsExactlyTheKeysOfAResult(t *testing.T) {
	page, err := os.ReadFile("../../../docs/benchmark-result.md")
	if err != nil {
		t.Fatal(err)
	}
	documented := documentedKeys(string(page))
	written := map[string][]string{}
	collectKeys(reflect.TypeFor[Bench](), "", written)
	for _, keys := range []map[string][]string{documented, written} {
		for _, list := range keys {
			slices.Sort(list)
		}
	}
	if diff := cmp.Diff(documented, written); diff != "" {
		t.Errorf("keys only in the manual (-), and only in the types (+):\n%s", diff)
	}
}
