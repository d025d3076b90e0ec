package report

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	crashrender "example.com/commitlab/internal/crash/render"
	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/internal/text/units"
	"example.com/commitlab/store"
)

// OverviewGroup is a part of the table that leads the page: the settings that share a
// promise, and whose speeds were measured together.
type OverviewGroup struct {
	Promise string
	Load    *comparisonView // It is nil if the promise was only crash-tested.
	Alerts  []crashrender.Fact
	Rows    []OverviewRow
}

// OverviewRow is one store with one set of options.
type OverviewRow struct {
	Store, LabelOf, Version string
	Options                 map[string]string
	Speed                   *Entry

	promise  string
	evidence []Target
}

func (r OverviewRow) sameSetting(other OverviewRow) bool {
	return r.Store == other.Store && r.LabelOf == other.LabelOf && r.Version == other.Version &&
		r.promise == other.promise && maps.Equal(r.Options, other.Options)
}

// Overview returns the table that leads the page, for those who publish it in another form.
func (in Input) Overview() []OverviewGroup { return in.view().Overview }

// overview gives each setting one row, with its speed under the first load that it met.
func overview(benches []benchView, targets []Target) []OverviewGroup {
	var groups []OverviewGroup
	var listed []OverviewRow
	shown := map[string]bool{} // the targets that some row draws on
	for _, bench := range benches {
		for _, load := range bench.Comparisons {
			group := OverviewGroup{Promise: load.Promise, Load: &load, Alerts: Alerts(bench.Bench)}
			for _, e := range load.Entries {
				row := OverviewRow{e.Store, e.LabelOf, e.StoreVersion, e.Options, &e, e.Promise, e.evidence}
				if isWriteOnly(e.BenchSummary) || slices.ContainsFunc(listed, row.sameSetting) {
					continue
				}
				listed, group.Rows = append(listed, row), append(group.Rows, row)
				for _, t := range e.evidence {
					shown[t.ID] = true
				}
			}
			if len(group.Rows) > 0 {
				groups = append(groups, group)
			}
		}
	}
	return withUnmeasured(groups, slices.DeleteFunc(slices.Clone(targets), func(t Target) bool { return shown[t.ID] }))
}

// withUnmeasured adds the targets that have no speed to the first group of their promise.
func withUnmeasured(groups []OverviewGroup, targets []Target) []OverviewGroup {
	for _, t := range targets {
		i := slices.IndexFunc(groups, func(g OverviewGroup) bool { return g.Promise == t.Promise })
		if i < 0 {
			i = len(groups)
			groups = append(groups, OverviewGroup{Promise: t.Promise})
		}
		group := &groups[i]
		row := OverviewRow{Store: t.Store, LabelOf: t.LabelOf, Version: t.StoreVersion, Options: t.Options, promise: t.Promise}
		j := slices.IndexFunc(group.Rows, row.sameSetting)
		if j < 0 {
			j = len(group.Rows)
			group.Rows = append(group.Rows, row)
		}
		group.Rows[j].evidence = append(group.Rows[j].evidence, t)
	}
	return groups
}

// Meaning says the group's promise in plain words.
func (g OverviewGroup) Meaning() string {
	return map[store.Promise]string{
		store.Power: "Acknowledged messages must survive a power cut",
		store.Kill:  "Acknowledged messages must survive a kill",
		store.None:  "Messages need survive only once they are synced",
	}[store.Promise(g.Promise)]
}

// FaultCell is what becomes of a setting under one fault class.
type FaultCell struct {
	Fault   string // as a heading
	Verdict Verdict
	Text    string
	Remark  string
	Anchor  string
}

// FaultHeadings lists the fault classes as the table's columns name them.
func FaultHeadings() []string {
	var headings []string
	for _, class := range crashresult.FaultClasses() {
		name := crashrender.FaultName(class)
		headings = append(headings, strings.ToUpper(name[:1])+name[1:])
	}
	return headings
}

// Faults returns a cell for each fault class.
func (r OverviewRow) Faults() []FaultCell {
	var cells []FaultCell
	headings := FaultHeadings()
	for i, class := range crashresult.FaultClasses() {
		cell := r.under(class)
		cell.Fault = headings[i]
		if cell.Verdict == Violated && r.evidence[0].Promise != r.promise {
			cell.Verdict, cell.Remark = Undecided, "judged only against the stronger promise "+r.evidence[0].Promise
		}
		cells = append(cells, cell)
	}
	return cells
}

func (r OverviewRow) under(class string) FaultCell {
	tried := slices.DeleteFunc(slices.Clone(r.evidence), func(t Target) bool {
		_, applied := t.Hits[class]
		return !applied
	})
	if len(tried) == 0 {
		return r.untried(class)
	}
	if cell, harmed := harmUnder(class, tried); harmed {
		return cell
	}
	var states int64
	for _, t := range tried {
		if doubt := t.doubtUnder(class); doubt != "" {
			return FaultCell{Verdict: Undecided, Text: "undecided", Remark: doubt, Anchor: t.ID}
		}
		states += t.statesUnder(class)
	}
	cell := FaultCell{Verdict: Held, Text: "held", Remark: units.Counted(states, "state"), Anchor: tried[0].ID}
	if tried[0].Check == "" && !covers(store.Promise(tried[0].Promise), class) {
		cell.Text = "held, for synced messages only"
	}
	if crashresult.Caveat(states) != "" {
		cell.Remark = "only " + cell.Remark
	}
	return cell
}

// covers reports whether a promise protects unsynced messages from a fault class.
func covers(promise store.Promise, class string) bool {
	switch class {
	case "power":
		return promise == store.Power
	case "damage": // It is done only to what has been synced or closed.
		return true
	}
	return promise != store.None
}

// untried tells a fault that nobody asked for from one that the store does not stand up to.
func (r OverviewRow) untried(class string) FaultCell {
	for _, t := range r.evidence {
		claims := func(claim store.Claim) bool { return slices.Contains(t.Claims, string(claim)) }
		switch {
		case t.Check != "": // A command makes no claims.
		case class == "power" && claims(store.NoPowerSafety) && store.Promise(t.Promise) != store.Power:
			return FaultCell{Verdict: Untested, Text: "may lose anything", Remark: "it makes no promise here", Anchor: t.ID}
		case class == "damage" && !claims(store.BodyChecksums) && !claims(store.FullChecksums):
			return FaultCell{Verdict: Untested, Text: "may go unnoticed", Remark: "it claims no checksums", Anchor: t.ID}
		}
	}
	return FaultCell{Verdict: Untested, Text: "not tested"}
}

func harmUnder(class string, targets []Target) (cell FaultCell, harmed bool) {
	var violations []crashresult.Violation
	for _, t := range targets {
		if found := t.Under(class); len(found) > 0 && t.ByFault != nil {
			violations = append(violations, found...)
			cell.Anchor = cmp.Or(cell.Anchor, t.ID)
		}
	}
	cell.Verdict, cell.Text = Violated, strings.Join(crashresult.Harms(violations), "; ")
	if !slices.ContainsFunc(violations, func(v crashresult.Violation) bool { return v.Needs != "posix" }) {
		cell.Remark = "on the posix model only"
	}
	return cell, len(violations) > 0
}

// doubtUnder says why a target with no violation under a class cannot be said to have held there.
func (t Target) doubtUnder(class string) string {
	switch {
	case t.ByFault == nil && len(t.Violations) > 0:
		return "it " + t.breaches() + ", under a fault that was not recorded"
	case t.statesUnder(class) == 0:
		return "no such fault fired"
	case len(t.Doubts) > 0 || t.Verdict != crashresult.Held && len(t.Violations) == 0 && t.ByFault[class].Verdict != crashresult.Held:
		return "see the campaign's doubts"
	case t.Result.Partial != "":
		return "the campaign ended early"
	case t.Shard != "1/1":
		return "only shard " + t.Shard
	}
	return ""
}

// WorstLoss returns the most that one power cut took, or nil if the power was never cut.
func (r OverviewRow) WorstLoss() *crashresult.Stake {
	var worst *crashresult.Stake
	for _, t := range r.evidence {
		if t.WorstLoss != nil {
			worst = new(t.WorstLoss.Max(*cmp.Or(worst, &crashresult.Stake{})))
		}
	}
	return worst
}
