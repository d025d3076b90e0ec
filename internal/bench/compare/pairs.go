package compare

import (
	"cmp"
	"fmt"
	"slices"

	benchresult "example.com/commitlab/internal/bench/result"
)

// pair is one case in both results.
type pair struct {
	id            benchresult.BenchCase
	before, after side
	otherMachine  bool
	interleaved   bool // both come from one benchmark, and so met the same drift
	threshold     float64
}

// side is a case's repetitions in one result.
type side struct {
	shape  benchresult.Shape
	runs   int
	scored []benchresult.BenchRun
	loss   string
}

func (s *side) add(run benchresult.BenchRun) {
	s.runs++
	if run.Verdict == benchresult.BenchViolated {
		s.loss = cmp.Or(run.Reason, string(run.Verdict))
	} else if run.MessagesPerSecond != nil {
		s.scored = append(s.scored, run)
	}
}

func (s *side) values(metric *Metric) []float64 { return metric.Values(s.scored) }

// Only returns the part of a result that measured one store, and raw.
func Only(result benchresult.Bench, store string) (benchresult.Bench, error) {
	var stores []string
	for _, summary := range result.Summaries {
		if !slices.Contains(stores, summary.Store) {
			stores = append(stores, summary.Store)
		}
	}
	if !slices.Contains(stores, store) {
		return result, fmt.Errorf("the result has no store %q, only %q", store, stores)
	}
	other := func(name string) bool { return name != store && name != benchresult.RawStore }
	result.Runs = slices.DeleteFunc(slices.Clone(result.Runs), func(r benchresult.BenchRun) bool {
		return other(r.Store)
	})
	result.Summaries = slices.DeleteFunc(slices.Clone(result.Summaries), func(s benchresult.BenchSummary) bool {
		return other(s.Store)
	})
	return result, nil
}

// pairs matches cases by name. If each result has one store besides raw, those
// two are matched whatever their names, as two builds or releases would be.
func pairs(before, after benchresult.Bench) []*pair {
	var all []*pair
	byCase := map[benchresult.BenchCase]*pair{}
	oldName, newName := onlyStore(before), onlyStore(after)
	find := func(id benchresult.BenchCase) *pair {
		if oldName != "" && newName != "" && oldName != newName && id.Store != benchresult.RawStore {
			id.Store = oldName + " → " + newName
		}
		if byCase[id] == nil {
			byCase[id] = &pair{id: id}
			all = append(all, byCase[id])
		}
		return byCase[id]
	}
	for _, summary := range before.Summaries {
		find(summary.BenchCase).before.shape = summary.Shape
	}
	for _, summary := range after.Summaries {
		find(summary.BenchCase).after.shape = summary.Shape
	}
	for _, run := range before.Runs {
		find(run.BenchCase).before.add(run)
	}
	for _, run := range after.Runs {
		find(run.BenchCase).after.add(run)
	}
	return all
}

func onlyStore(result benchresult.Bench) (name string) {
	for _, run := range result.Runs {
		if run.Store == benchresult.RawStore {
			continue
		}
		if name != "" && name != run.Store {
			return ""
		}
		name = run.Store
	}
	return name
}
