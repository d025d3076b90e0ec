package render

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/kballard/go-shellquote"

	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/internal/text/units"
)

// Fact is a labelled statement. Like every string in this file, it is not yet
// escaped for the place where it will be shown.
type Fact struct {
	Label string
	Lines []string
}

// Title names a campaign among the others of its result.
func Title(target crashresult.Target) string {
	if target.Check != "" {
		return target.Store
	}
	return target.Store + " under " + target.Promise
}

// Coverage says how a campaign was run, what it reached and what it did not.
func Coverage(target crashresult.Target) []Fact {
	notCovered := slices.Clone(target.NotCovered)
	hitClasses, idleClasses := splitCounts(target.Hits)
	for _, class := range idleClasses {
		notCovered = append(notCovered, class+" faults: none fired")
	}
	hitPoints, idlePoints := splitCounts(target.Failpoints)
	if len(idlePoints) > 0 {
		notCovered = append(notCovered, "failpoints never hit: "+strings.Join(idlePoints, ", "))
	}
	exercised, never := splitCounts(target.Exercised)
	facts := []Fact{
		{"Campaign", []string{describe(target)}},
		{"Check", slices.DeleteFunc([]string{target.Check}, func(check string) bool { return check == "" })},
		{"Options", oneLine(Pairs(target.Options))},
		{"Faults fired", oneLine(hitClasses)},
		{"Failpoints hit", oneLine(hitPoints)},
		{"Exercised", oneLine(exercised)},
		{"Never happened", oneLine(never)},
		{"Behaviour", behaviour(target)},
		{"Not covered", notCovered},
		{"Notes", target.Notes},
		{"Warning", target.Warnings},
		{"Doubts", target.Doubts},
	}
	return withoutEmpty(facts)
}

func behaviour(target crashresult.Target) []string {
	b := target.Behaviour
	if b == nil {
		return nil
	}
	text := fmt.Sprintf("%s of system call; the last new one came after %s", units.Counted(b.Kinds, "kind"), units.Counted(b.LastNewState, "state"))
	if b.Growing {
		text += ", so new behaviour was still turning up at the end"
	}
	return []string{text}
}

func describe(target crashresult.Target) string {
	var scenarios int64
	for _, series := range target.Scenarios {
		scenarios += int64(series.Count)
	}
	text := fmt.Sprintf("%s of workload %s, seed %d", units.Counted(scenarios, "scenario"), target.Workload, target.Seed)
	if target.Check != "" {
		text = fmt.Sprintf("%s of the program, seed %d", units.Counted(scenarios, "run"), target.Seed)
	}
	if target.From != "" {
		text += ", from a prepared folder"
	}
	if target.LabelOf != "" {
		text += ", on " + target.LabelOf
	}
	if target.Shard != "1/1" {
		text += ", shard " + target.Shard
	}
	if target.RanUnder != "" && target.RanUnder != target.Promise {
		text += ", with the store's settings for " + target.RanUnder
	}
	return text
}

// splitCounts returns "name count" for what was hit, and the names of the rest.
func splitCounts(counts map[string]int64) (hit, idle []string) {
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		if counts[name] == 0 {
			idle = append(idle, name)
		} else {
			hit = append(hit, name+"×"+humanize.Comma(counts[name]))
		}
	}
	return hit, idle
}

// Pairs returns settings as sorted "key=value" strings.
func Pairs(settings map[string]string) []string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		pairs = append(pairs, key+"="+settings[key])
	}
	return pairs
}

func oneLine(items []string) []string {
	if len(items) == 0 {
		return nil
	}
	return []string{strings.Join(items, ", ")}
}

// Evidence says what a violation needs in order to happen, and how often it did.
func Evidence(v crashresult.Violation) []Fact {
	facts := []Fact{{"Needs", []string{needs(v)}}}
	if len(v.Assumes) > 0 {
		assumes := Fact{Label: "Assumes"}
		for _, clause := range v.Assumes {
			assumes.Lines = append(assumes.Lines, "that "+clause)
		}
		facts = append(facts, assumes)
	}
	if v.ShrinkingCutShort {
		facts = append(facts, Fact{"Shrinking", []string{"was cut short; `crashtest replay FILE --shrink NEW` finishes it"}})
	}
	if v.Occurrences == 0 { // Nothing is counted outside a campaign.
		return facts
	}
	seen := fmt.Sprintf("%s, first after %s (%.1f s)", units.Counted(v.Occurrences, "time"), units.Counted(v.FirstState, "state"), v.FirstSecond)
	if v.Invariant != "check" {
		seen += "; this example has " + units.Counted(v.Operations, "operation")
	}
	return append(facts, Fact{"Seen", []string{seen}})
}

func needs(v crashresult.Violation) string {
	switch v.Needs {
	case "none":
		return "no power cut, so no disk model"
	case "linux":
		if v.SeenOnRealDisks {
			return "the linux disk model: ext4 and XFS can do this"
		}
		return "the linux disk model"
	case "posix":
		return "the posix disk model: POSIX allows this, though the linux model does not"
	case "kernel":
		return "no model: a real file system did this (kernel)"
	}
	return v.Needs
}

// ReplayCommand returns the shell command that replays a violation of the result
// in dir, or "" if it names no file in that folder.
func ReplayCommand(v crashresult.Violation, dir string) string {
	if !filepath.IsLocal(v.Replay) {
		return ""
	}
	file := filepath.Join(dir, v.Replay)
	if strings.HasPrefix(file, "-") || strings.HasPrefix(file, "#") { // a flag, or a comment
		file = "./" + file
	}
	return shellquote.Join("crashtest", "replay", file)
}

var tableHeader = []string{"Store", "Promise", "Disk", "Verdict", "States", "States/s", "Reason"}

func tableRow(target crashresult.Target) []string {
	rate := "-"
	if target.Seconds > 0 {
		perSecond := float64(target.States) / target.Seconds
		rate = humanize.Comma(int64(perSecond + 0.5))
		if perSecond < 10 {
			rate = fmt.Sprintf("%.1f", perSecond)
		}
	}
	return []string{target.Store, target.Promise, target.Disk, string(target.Verdict), humanize.Comma(target.States), rate, target.Reason}
}

// Remarks says what concerns a result as a whole.
func Remarks(result crashresult.Crash) []Fact {
	var facts []Fact
	if result.Partial != "" {
		facts = append(facts, Fact{"Partial result", []string{result.Partial}})
	}
	if len(result.KnownUnseen) > 0 {
		facts = append(facts, Fact{"Known findings not seen in this run", result.KnownUnseen})
	}
	return withoutEmpty(append(facts, Fact{"Warning", hiddenBySignatures(result)}))
}

// hiddenBySignatures warns of each known signature, with the causes that it let pass.
func hiddenBySignatures(result crashresult.Crash) []string {
	var warnings []string
	for _, entry := range result.Known {
		if crashresult.IsCause(entry) {
			continue
		}
		var causes []string
		for _, target := range result.Stores {
			for _, v := range target.Violations {
				if v.Signature == entry && v.Cause != "" && !slices.Contains(causes, v.Cause) {
					causes = append(causes, v.Cause)
				}
			}
		}
		warning := fmt.Sprintf("the known signature %s also hides any new bug with that effect", entry)
		if len(causes) > 0 {
			warning += "; list its causes instead: " + strings.Join(causes, ", ")
		}
		warnings = append(warnings, warning)
	}
	return warnings
}
