package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	benchresult "example.com/commitlab/internal/bench/result"
	crashrender "example.com/commitlab/internal/crash/render"
	"example.com/commitlab/internal/text/units"
)

// Note is a remark and the stores that it is about.
type Note struct {
	Stores []string
	Text   string
}

// Notebook sorts the remarks on a benchmark, so that each is made once.
type Notebook struct {
	runs    map[benchresult.BenchCase][]benchresult.BenchRun
	stores  []string
	general map[string][]string // for each store, the notes of all its cases
}

// NewNotebook returns the notebook of a result.
func NewNotebook(result benchresult.Bench) Notebook {
	n := Notebook{runs: map[benchresult.BenchCase][]benchresult.BenchRun{}, general: map[string][]string{}}
	for _, run := range result.Runs {
		n.runs[run.BenchCase] = append(n.runs[run.BenchCase], run)
	}
	for _, summary := range result.Summaries {
		common, seen := n.general[summary.Store]
		if !seen {
			n.stores = append(n.stores, summary.Store)
			common = slices.Clone(summary.Notes)
		}
		here := setOf(summary.Notes)
		n.general[summary.Store] = slices.DeleteFunc(common, func(text string) bool { return !here[text] })
	}
	return n
}

func setOf(texts []string) map[string]bool {
	set := make(map[string]bool, len(texts))
	for _, text := range texts {
		set[text] = true
	}
	return set
}

// General returns the notes that hold for a store under every load.
func (n Notebook) General() []Note {
	var list noteList
	for _, store := range n.stores {
		for _, text := range n.general[store] {
			list.add(store, text)
		}
	}
	return list.notes
}

// About returns the other notes on a comparison, and what was amiss in measuring it.
func (n Notebook) About(comparison Comparison) []Note {
	var list noteList
	for _, entry := range comparison.Entries {
		general := setOf(n.general[entry.Store])
		for _, text := range append(warnings(entry, n.runs[entry.BenchCase]), entry.Notes...) {
			if !general[text] {
				list.add(entry.Store, text)
			}
		}
	}
	return list.notes
}

// noteList keeps each text once, with all the stores that it is about.
type noteList struct {
	notes []Note
	index map[string]int // by text
}

func (l *noteList) add(store, text string) {
	if i, seen := l.index[text]; seen {
		l.notes[i].Stores = appendNew(l.notes[i].Stores, store)
		return
	}
	if l.index == nil {
		l.index = map[string]int{}
	}
	l.index[text] = len(l.notes)
	l.notes = append(l.notes, Note{[]string{store}, text})
}

func warnings(entry Entry, runs []benchresult.BenchRun) []string {
	var all []string
	if !entry.Verdict.Scored() {
		all = append(all, "no score: "+entry.Reason)
	}
	var unsent int64
	for _, run := range runs {
		unsent += run.Unsent
		if run.Partial {
			all = append(all, fmt.Sprintf("run %d is partial, and ended after %s messages", run.Repetition, humanize.Comma(run.Messages)))
		}
	}
	if unsent > 0 {
		all = append(all, humanize.Comma(unsent)+" appends were due but never sent; each counts with the time that it had waited")
	}
	return all
}

// Alerts returns what puts a whole result in doubt, to be shown before any figure.
func Alerts(result benchresult.Bench) []crashrender.Fact {
	var alerts []crashrender.Fact
	if result.Partial != "" {
		alerts = append(alerts, crashrender.Fact{Label: "Partial result", Lines: []string{result.Partial, "stores, workloads and runs may be missing"}})
	}
	var worst float64
	for _, runs := range NewNotebook(result).runs {
		worst = max(worst, benchresult.Interference(runs))
	}
	if worst > benchresult.NotableInterference {
		alerts = append(alerts, crashrender.Fact{Label: "Busy machine", Lines: []string{
			fmt.Sprintf("other programs took up to %.0f%% of the CPU, so some figures are unreliable", 100*worst),
		}})
	}
	return alerts
}

// Date returns when a run started, in words.
func Date(started time.Time) string { return started.UTC().Format("2 January 2006, 15:04 MST") }

// Origin returns one line on when and where a benchmark ran.
func Origin(result benchresult.Bench) string {
	machine := result.Machine
	memory := ifKnown(machine.MemoryBytes, units.Bytes, "")
	return joinKnown(" · ", Date(result.Started), processor(machine), memory, machine.FileSystem)
}

// Conditions returns what a benchmark ran on, and the limits of the instrument there.
func Conditions(result benchresult.Bench) []crashrender.Fact {
	var largestRun int64
	var interference float64
	for _, run := range result.Runs {
		largestRun = max(largestRun, run.PayloadBytes)
		interference = max(interference, run.Interference)
	}
	machine := result.Machine
	var facts []crashrender.Fact
	add := func(label string, parts ...string) {
		facts = append(facts, crashrender.Fact{Label: label, Lines: []string{cmp.Or(joinKnown(", ", parts...), "unknown")}})
	}
	add("Run", "commitlab "+result.Version, fmt.Sprint("seed ", result.Seed), fmt.Sprintf("%.0f s in all", result.Seconds))
	add("CPU", processor(machine))
	add("System", machine.OS, machine.Kernel)
	add("Memory", ifKnown(machine.MemoryBytes, units.Bytes, ""), ifKnown(largestRun, units.Bytes, " of data in the largest run"))
	add("File system", machine.FileSystem, machine.MountOptions, ifKnown(machine.FreeBytes, units.Bytes, " free"))
	add("Disk sync", ifKnown(machine.SyncNS, units.Duration, " to overwrite one page and sync it"))
	add("Timer", ifKnown(machine.TimerNS, units.Duration, " to read the clock, which every latency includes once"))
	add("Other programs", fmt.Sprintf("took up to %.0f%% of the CPU during a run", 100*interference))
	return facts
}

func processor(machine benchresult.Machine) string {
	if machine.Cores == 0 {
		return machine.CPU
	}
	return joinKnown(", ", machine.CPU, units.Counted(machine.Cores, "core"))
}

func ifKnown(value int64, format func(float64) string, suffix string) string {
	if value == 0 {
		return ""
	}
	return format(float64(value)) + suffix
}

func joinKnown(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}
