package result

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"example.com/commitlab/internal/resultfile"
)

// Merge adds up the shards of one campaign, whose result folders or files are
// named by paths. It copies the replay files that the sum refers to into the
// folder out, and leaves the writing of the result itself to the caller.
func Merge(paths []string, out string) (Crash, error) {
	inputs, err := readInputs(paths, out)
	if err != nil {
		return Crash{}, err
	}
	sums, err := addUp(inputs)
	if err != nil {
		return Crash{}, err
	}
	first := inputs[0]
	merged := Crash{Header: resultfile.NewHeader(KindCrash), Version: first.Version, Started: first.Started, Known: first.Known}
	for _, in := range inputs {
		merged.Partial = cmp.Or(merged.Partial, in.Partial)
		if in.Started.Before(merged.Started) {
			merged.Started = in.Started
		}
	}
	if err := copyReplays(sums, out); err != nil {
		return Crash{}, err
	}
	for _, sum := range sums {
		merged.Stores = append(merged.Stores, sum.campaign())
	}
	merged.Decide()
	return merged, nil
}

// input is a result to be merged.
type input struct {
	Crash
	path string
}

func readInputs(paths []string, out string) ([]input, error) {
	if len(paths) == 0 {
		return nil, errors.New("no result to merge")
	}
	outInfo, _ := os.Stat(out) // a folder that is not there yet is no input
	inputs := make([]input, len(paths))
	for i, path := range paths {
		path = resultfile.Locate(path)
		result, err := resultfile.Read[Crash](path, KindCrash)
		if err != nil {
			return nil, err
		}
		if info, err := os.Stat(filepath.Dir(path)); err == nil && os.SameFile(info, outInfo) {
			return nil, fmt.Errorf("%s would be overwritten: merge into another folder", path)
		}
		inputs[i] = input{result, path}
		switch first := inputs[0]; {
		case result.Version != first.Version:
			return nil, notOneCampaign(first.path, path, difference("commitlab version", first.Version, result.Version))
		case !sameSet(result.Known, first.Known):
			return nil, notOneCampaign(first.path, path, "their lists of known findings differ")
		}
	}
	return inputs, nil
}

// addUp returns one sum for each store and promise.
func addUp(inputs []input) ([]*shardSum, error) {
	var sums []*shardSum
	for _, in := range inputs {
		for _, row := range in.Stores {
			if row.mute() && slices.ContainsFunc(inputs, func(other input) bool { return other.heardFrom(row.Store) }) {
				continue // it counts as a missing shard
			}
			shards, err := parseShards(row.Shard)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", in.path, err)
			}
			i := slices.IndexFunc(sums, func(sum *shardSum) bool { return sum.first.sameSubject(row) })
			if i < 0 {
				i, sums = len(sums), append(sums, &shardSum{first: row, firstPath: in.path, of: shards.of, holders: map[int]string{}})
			}
			if err := sums[i].add(in, row, shards); err != nil {
				return nil, err
			}
		}
	}
	// Only a run that ended early, or whose driver was mute, may lack a row that another has.
	for _, in := range inputs {
		for _, sum := range sums {
			accountsFor := func(row Campaign) bool {
				return row.sameSubject(sum.first) || row.mute() && row.Store == sum.first.Store
			}
			if in.Partial == "" && !slices.ContainsFunc(in.Stores, accountsFor) {
				return nil, notOneCampaign(sum.firstPath, in.path, fmt.Sprintf("only the first ran store %q under promise %q", sum.first.Store, sum.first.Promise))
			}
		}
	}
	return sums, nil
}

// mute reports whether the driver never said hello, so that its promises are unknown.
func (c Campaign) mute() bool { return c.Promise == "" }

func (in input) heardFrom(store string) bool {
	return slices.ContainsFunc(in.Stores, func(row Campaign) bool { return row.Store == store && !row.mute() })
}

func (c Campaign) sameSubject(other Campaign) bool {
	return c.Store == other.Store && c.Promise == other.Promise
}

// shardSum gathers the shards of one store under one promise.
type shardSum struct {
	first     Campaign
	firstPath string
	of        int
	holders   map[int]string // the result file that each shard came from
	rows      []Campaign
	examples  []example
}

// example is the smallest violation of a signature, and the folder of its replay file.
type example struct {
	Violation
	dir string
}

func (s *shardSum) add(in input, row Campaign, shards shardSet) error {
	if why := s.mismatch(row, shards); why != "" {
		return notOneCampaign(s.firstPath, in.path, why)
	}
	for _, number := range shards.numbers {
		if holder, taken := s.holders[number]; taken {
			return fmt.Errorf("shard %d/%d is given twice: in %s and in %s", number, s.of, holder, in.path)
		}
		s.holders[number] = in.path
	}
	for _, earlier := range s.rows {
		for _, series := range earlier.Scenarios {
			if slices.ContainsFunc(row.Scenarios, series.overlaps) {
				return fmt.Errorf("%s: the scenarios of shard %s overlap those of shard %s", in.path, row.Shard, earlier.Shard)
			}
		}
	}
	if row.Verdict == Violated && len(row.Violations) == 0 {
		return fmt.Errorf("%s: store %q is marked violated, but lists no violation", in.path, row.Store)
	}
	row.Doubts = lastingDoubts(row, in.Partial)
	s.rows = append(s.rows, row)
	for _, v := range row.Violations {
		s.addExample(example{v, filepath.Dir(in.path)})
	}
	return nil
}

// mismatch says how row belongs to another campaign, or is empty if it does not.
func (s *shardSum) mismatch(row Campaign, shards shardSet) string {
	first := s.first
	return cmp.Or(
		difference("number of shards", s.of, shards.of),
		difference("seed", first.Seed, row.Seed),
		difference("disk", first.Disk, row.Disk),
		difference("list of faults", setText(first.Faults), setText(row.Faults)),
		difference("workload", first.Workload, row.Workload),
		difference("store version", first.StoreVersion, row.StoreVersion),
		difference("promise run under", first.RanUnder, row.RanUnder),
		difference("list of claims", setText(first.Claims), setText(row.Claims)),
		mapDifference("option", first.Options, row.Options),
		mapDifference("setting", first.Settings, row.Settings),
	)
}

// lastingDoubts returns the doubts about a shard that other shards cannot lift.
// That a fault class never fired is not among them: it is decided from the sum.
func lastingDoubts(row Campaign, partial string) []string {
	doubts := slices.DeleteFunc(slices.Clone(row.Doubts), func(doubt string) bool { return strings.HasPrefix(doubt, missingShards) })
	if partial != "" {
		doubts = append(doubts, "a shard ended early: "+partial)
	}
	if row.States <= 0 {
		doubts = append(doubts, "a shard checked no crash state")
	}
	if explained, _ := row.decide(); row.Verdict != Held && explained == Held {
		doubts = append(doubts, cmp.Or(row.Reason, "a shard has no verdict"))
	}
	return doubts
}

func (s *shardSum) addExample(next example) {
	i := slices.IndexFunc(s.examples, func(e example) bool { return e.Signature == next.Signature })
	if i < 0 {
		s.examples = append(s.examples, next)
		return
	}
	old := s.examples[i]
	kept, earliest := old, old
	if cmp.Or(cmp.Compare(next.needsRank(), old.needsRank()), cmp.Compare(next.Operations, old.Operations), cmp.Compare(next.losses(), old.losses())) < 0 {
		kept = next
	}
	if next.FirstState < old.FirstState {
		earliest = next
	}
	kept.Occurrences = old.Occurrences + next.Occurrences
	kept.FirstState, kept.FirstSecond = earliest.FirstState, earliest.FirstSecond
	s.examples[i] = kept
}

// needsRank is lower for a violation that asks less of the disk.
func (v Violation) needsRank() int {
	return slices.Index([]string{"none", "linux", "posix", "kernel"}, v.Needs)
}

func (v Violation) losses() (count int) {
	for _, happening := range v.Timeline {
		count += len(happening.Losses)
	}
	return count
}

// campaign returns the sum, whose verdict is still to be decided.
func (s *shardSum) campaign() Campaign {
	sum := s.first
	sum.States, sum.Seconds, sum.Doubts, sum.NotCovered = 0, 0, nil, nil
	sum.Scenarios, sum.Violations = []Series{}, []Violation{}
	sum.Hits, sum.Failpoints = map[string]int64{}, map[string]int64{}

	shards := shardSet{numbers: slices.Sorted(maps.Keys(s.holders)), of: s.of}
	sum.Shard = shards.String()
	if doubt := shards.doubt(); doubt != "" {
		sum.Doubts = []string{doubt}
	}
	for _, row := range s.rows {
		sum.States += row.States
		sum.Seconds += row.Seconds
		sum.Scenarios = append(sum.Scenarios, row.Scenarios...)
		sum.Doubts = appendNew(sum.Doubts, row.Doubts)
		sum.NotCovered = appendNew(sum.NotCovered, row.NotCovered)
		for class, hits := range row.Hits {
			sum.Hits[class] += hits
		}
		for point, hits := range row.Failpoints {
			sum.Failpoints[point] += hits
		}
	}
	for _, e := range s.examples {
		sum.Violations = append(sum.Violations, e.Violation)
	}
	return sum
}

func appendNew(list, more []string) []string {
	for _, item := range more {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

func notOneCampaign(a, b, why string) error {
	return fmt.Errorf("%s and %s are not shards of one campaign: %s", a, b, why)
}

func difference[T comparable](what string, a, b T) string {
	if a == b {
		return ""
	}
	return fmt.Sprintf("the %s is %q in one and %q in the other", what, fmt.Sprint(a), fmt.Sprint(b))
}

func mapDifference(what string, a, b map[string]string) string {
	for _, key := range append(slices.Sorted(maps.Keys(a)), slices.Sorted(maps.Keys(b))...) {
		if why := difference(fmt.Sprintf("%s %q", what, key), a[key], b[key]); why != "" {
			return why
		}
	}
	return ""
}

func setText(items []string) string {
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(items))), ",")
}

func sameSet(a, b []string) bool { return setText(a) == setText(b) }
