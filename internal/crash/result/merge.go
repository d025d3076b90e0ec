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
// folder out, and leaves the writing of the result itself to the caller. If only the
// copying fails, the sum is returned with the error, and lacks those files.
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
	err = copyReplays(sums, out)
	for _, sum := range sums {
		merged.Stores = append(merged.Stores, sum.campaign())
	}
	merged.Decide()
	return merged, err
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
		for _, target := range in.Stores {
			if target.mute() && slices.ContainsFunc(inputs, func(other input) bool { return other.heardFrom(target.Store) }) {
				continue // it counts as a missing shard
			}
			shards, err := parseShards(target.Shard)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", in.path, err)
			}
			i := slices.IndexFunc(sums, func(sum *shardSum) bool { return sum.first.sameTarget(target) })
			if i < 0 {
				i = len(sums)
				sums = append(sums, &shardSum{first: target, firstPath: in.path, of: shards.of, holders: map[int]string{}})
			}
			if err := sums[i].add(in, target, shards); err != nil {
				return nil, err
			}
		}
	}
	// Only a run that ended early, or whose driver was mute, may lack a target that another has.
	for _, in := range inputs {
		for _, sum := range sums {
			accountsFor := func(target Target) bool {
				return target.sameTarget(sum.first) || target.mute() && target.Store == sum.first.Store
			}
			if in.Partial == "" && !slices.ContainsFunc(in.Stores, accountsFor) {
				return nil, notOneCampaign(sum.firstPath, in.path, fmt.Sprintf("only the first ran store %q under promise %q", sum.first.Store, sum.first.Promise))
			}
		}
	}
	return sums, nil
}

// mute reports whether the driver never said hello, so that its promises are unknown.
func (c Target) mute() bool { return c.Promise == "" }

func (in input) heardFrom(store string) bool {
	return slices.ContainsFunc(in.Stores, func(target Target) bool { return target.Store == store && !target.mute() })
}

func (c Target) sameTarget(other Target) bool {
	return c.Store == other.Store && c.Promise == other.Promise
}

// shardSum gathers the shards of one store under one promise.
type shardSum struct {
	first     Target
	firstPath string
	of        int
	holders   map[int]string // the result file that each shard came from
	targets   []Target
	examples  []example
}

// example is the smallest violation of a cause and signature, and the folder of its replay file.
type example struct {
	Violation
	dir string
}

func (s *shardSum) add(in input, target Target, shards shardSet) error {
	if why := s.mismatch(target, shards); why != "" {
		return notOneCampaign(s.firstPath, in.path, why)
	}
	for _, number := range shards.numbers {
		if holder, taken := s.holders[number]; taken {
			return fmt.Errorf("shard %d/%d is given twice: in %s and in %s", number, s.of, holder, in.path)
		}
		s.holders[number] = in.path
	}
	for _, earlier := range s.targets {
		for _, series := range earlier.Scenarios {
			if slices.ContainsFunc(target.Scenarios, series.overlaps) {
				return fmt.Errorf("%s: the scenarios of shard %s overlap those of shard %s", in.path, target.Shard, earlier.Shard)
			}
		}
	}
	if target.Verdict == Violated && len(target.Violations) == 0 {
		return fmt.Errorf("%s: store %q is marked violated, but lists no violation", in.path, target.Store)
	}
	target.Doubts = lastingDoubts(target, in.Partial)
	s.targets = append(s.targets, target)
	for _, v := range target.Violations {
		s.addExample(example{v, filepath.Dir(in.path)})
	}
	return nil
}

// mismatch says how target belongs to another campaign, or is empty if it does not.
func (s *shardSum) mismatch(target Target, shards shardSet) string {
	first := s.first
	return cmp.Or(
		difference("number of shards", s.of, shards.of),
		difference("seed", first.Seed, target.Seed),
		difference("disk", first.Disk, target.Disk),
		difference("list of faults", setText(first.Faults), setText(target.Faults)),
		difference("check", first.Check, target.Check),
		difference("prepared folder", first.From, target.From),
		difference("workload", first.Workload, target.Workload),
		difference("store behind the label", first.LabelOf, target.LabelOf),
		difference("store version", first.StoreVersion, target.StoreVersion),
		difference("promise run under", first.RanUnder, target.RanUnder),
		difference("list of claims", setText(first.Claims), setText(target.Claims)),
		mapDifference("option", first.Options, target.Options),
		mapDifference("setting", first.Settings, target.Settings),
	)
}

// lastingDoubts returns the doubts about a shard that other shards cannot lift.
// That a fault class never fired is not among them: it is decided from the sum.
func lastingDoubts(target Target, partial string) []string {
	doubts := slices.DeleteFunc(slices.Clone(target.Doubts), func(doubt string) bool { return strings.HasPrefix(doubt, missingShards) })
	if partial != "" {
		doubts = append(doubts, "a shard ended early: "+partial)
	}
	if target.States <= 0 {
		doubts = append(doubts, "a shard checked no crash state")
	}
	if explained, _ := target.decide(); target.Verdict != Held && explained == Held {
		doubts = append(doubts, cmp.Or(target.Reason, "a shard has no verdict"))
	}
	return doubts
}

func (s *shardSum) addExample(next example) {
	i := slices.IndexFunc(s.examples, func(e example) bool { return e.Signature == next.Signature && e.Cause == next.Cause })
	if i < 0 {
		s.examples = append(s.examples, next)
		return
	}
	old := s.examples[i]
	kept, earliest := old, old
	order := cmp.Or(
		cmp.Compare(len(next.Faults), len(old.Faults)),
		cmp.Compare(next.needsRank(), old.needsRank()),
		cmp.Compare(len(next.Assumes), len(old.Assumes)),
		cmp.Compare(next.Operations, old.Operations),
		cmp.Compare(next.losses(), old.losses()),
	)
	if order < 0 {
		kept = next
	}
	if next.FirstState < old.FirstState {
		earliest = next
	}
	kept.Occurrences, kept.AtStake = old.Occurrences+next.Occurrences, max(old.AtStake, next.AtStake)
	kept.FirstState, kept.FirstSecond = earliest.FirstState, earliest.FirstSecond
	s.examples[i] = kept
}

// needsRank is lower for a violation that asks less of the disk.
func (v Violation) needsRank() int {
	return slices.Index([]string{"none", "linux", "posix", "kernel"}, v.Needs)
}

func (v Violation) losses() (count int) {
	for _, event := range v.Timeline {
		count += len(event.Losses)
	}
	return count
}

// campaign returns the sum, whose verdict is still to be decided.
func (s *shardSum) campaign() Target {
	sum := s.first
	sum.States, sum.Seconds, sum.Doubts, sum.NotCovered, sum.Notes = 0, 0, nil, nil, nil
	sum.Scenarios, sum.Violations = []Series{}, []Violation{}
	sum.Hits, sum.Failpoints = map[string]int64{}, map[string]int64{}
	sum.Exercised, sum.ByFault, sum.WorstLoss, sum.Behaviour = map[string]int64{}, map[string]FaultVerdict{}, nil, nil

	shards := shardSet{numbers: slices.Sorted(maps.Keys(s.holders)), of: s.of}
	sum.Shard = shards.String()
	if doubt := shards.doubt(); doubt != "" {
		sum.Doubts = []string{doubt}
	}
	for _, target := range s.targets {
		if target.Hang != nil {
			sum.Hang = new(*target.Hang)
			sum.Hang.Replay = "" // Its file stays with its shard.
		}
		sum.States += target.States
		sum.Seconds += target.Seconds
		sum.Scenarios = append(sum.Scenarios, target.Scenarios...)
		sum.Doubts = appendNew(sum.Doubts, target.Doubts)
		sum.NotCovered = appendNew(sum.NotCovered, target.NotCovered)
		sum.Notes = appendNew(sum.Notes, target.Notes)
		sum.Exhausted = sum.Exhausted && target.Exhausted
		sum.addCounts(target)
	}
	for _, e := range s.examples {
		sum.Violations = append(sum.Violations, e.Violation)
	}
	return sum
}

func (c *Target) addCounts(shard Target) {
	addTo := func(sums, counts map[string]int64) {
		for name, count := range counts {
			sums[name] += count
		}
	}
	addTo(c.Hits, shard.Hits)
	addTo(c.Failpoints, shard.Failpoints)
	addTo(c.Exercised, shard.Exercised)
	for class, under := range shard.ByFault {
		c.ByFault[class] = FaultVerdict{States: c.ByFault[class].States + under.States}
	}
	if shard.WorstLoss != nil {
		c.WorstLoss = new(shard.WorstLoss.Max(*cmp.Or(c.WorstLoss, &Stake{})))
	}
	// Shards do not tell which kinds they saw, so the one that saw most speaks for all.
	if shard.Behaviour != nil && (c.Behaviour == nil || shard.Behaviour.Kinds > c.Behaviour.Kinds) {
		c.Behaviour = shard.Behaviour
	}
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
