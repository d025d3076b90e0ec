package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	benchresult "example.com/commitlab/internal/bench/result"
	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/store"
)

// Status is what the evidence says of a store's promise. Only Held means that it was kept.
type Status string

// The statuses.
const (
	Held      Status = "held"
	Violated  Status = "violated"
	Undecided Status = "undecided"
	Untested  Status = "untested"
	Yardstick Status = "yardstick" // nothing can be read back, so there is no promise to test
)

// Label returns the status with a sign, so that colour never tells it alone.
func (s Status) Label() string {
	return map[Status]string{
		Held: "✓ held", Violated: "✗ violated", Undecided: "? undecided", Untested: "not crash-tested", Yardstick: "machine's limit",
	}[s]
}

// Standing is a status and the grounds for it.
type Standing struct {
	Status Status
	Detail string
	Anchor string // of the campaign that decided it, if one did
}

// Standing returns the campaign's verdict as evidence about the store. That is
// stricter than a gate in CI, which passes on known findings and on one shard.
func (c Campaign) Standing() Standing {
	standing := Standing{Undecided, c.Reason, c.ID}
	switch {
	case len(c.Violations) > 0:
		standing.Status, standing.Detail = Violated, c.breaches()
	case c.Verdict == crashresult.Violated:
		standing.Status = Violated
	case c.Verdict != crashresult.Held:
	case c.Result.Partial != "":
		standing.Detail = "ended early: " + c.Result.Partial
	case c.States <= 0:
		standing.Detail = "no crash state was checked"
	case c.Shard != "1/1":
		standing.Detail = "only shard " + c.Shard + ": merge the shards first"
	default:
		standing.Status, standing.Detail = Held, "no violation in "+humanize.Comma(c.States)+" states"+crashresult.Caveat(c.States)
	}
	return standing
}

func (c Campaign) breaches() string {
	var invariants []string
	known, posixOnly := true, true
	for _, v := range c.Violations {
		invariants = appendNew(invariants, v.Invariant)
		known, posixOnly = known && v.Known, posixOnly && v.Needs == "posix"
	}
	text := "broke " + strings.Join(invariants, ", ")
	if posixOnly {
		text += ", on the posix model only"
	}
	if known {
		text += " (known)"
	}
	return text
}

// testsPromise reports whether the fault that the promise is about ever fired. A
// store that never syncs passes any number of kills.
func (c Campaign) testsPromise() bool {
	if store.Promise(c.Promise) == store.None {
		return c.Hits["power"] > 0 || c.Hits["kill"] > 0 && slices.Contains(c.Claims, string(store.NoPowerSafety))
	}
	return c.Hits[c.Promise] > 0
}

// standingOf returns what the campaigns say of the settings that were measured.
// Effective settings are not compared, as campaigns shrink files and intervals.
func standingOf(measured benchresult.BenchSummary, bench benchresult.Bench, campaigns []Campaign) Standing {
	for _, other := range bench.Summaries {
		if other.Verdict == benchresult.BenchViolated && other.Store == measured.Store && other.RanUnder == measured.RanUnder {
			return Standing{Status: Violated, Detail: "lost or changed messages with no crash, in " + other.Workload}
		}
	}
	if isYardstick(measured) {
		return Standing{Status: Yardstick}
	}
	var same, stronger []Campaign
	var untested string
	for _, c := range campaigns {
		switch {
		case c.Store != measured.Store || c.RanUnder != measured.RanUnder:
		case c.StoreVersion != measured.StoreVersion:
			untested = cmp.Or(untested, "only another version was tested")
		case !maps.Equal(c.Options, measured.Options):
			untested = "only other options were tested"
		case c.Promise == measured.Promise:
			same = append(same, c)
		case c.Promise == measured.RanUnder:
			stronger = append(stronger, c)
		}
	}
	if len(same) > 0 {
		return weigh(same)
	}
	if len(stronger) == 0 {
		return Standing{Status: Untested, Detail: untested}
	}
	// To keep a stronger promise is to keep this one. To break it settles nothing.
	standing := weigh(stronger)
	standing.Detail = fmt.Sprintf("under %s: %s", measured.RanUnder, standing.Detail)
	if standing.Status == Violated {
		standing.Status, standing.Detail = Undecided, standing.Detail+"; not tested under "+measured.Promise
	}
	return standing
}

func isYardstick(measured benchresult.BenchSummary) bool {
	return measured.Verdict == benchresult.BenchUnchecked || slices.Contains(measured.Claims, string(store.WriteOnly))
}

// weigh returns the worst standing of campaigns that judged one store and promise.
func weigh(campaigns []Campaign) Standing {
	for _, status := range []Status{Violated, Undecided} {
		for _, c := range campaigns {
			if standing := c.Standing(); standing.Status == status {
				return standing
			}
		}
	}
	i := slices.IndexFunc(campaigns, Campaign.testsPromise)
	if i < 0 {
		return Standing{Undecided, "no fault that tests this promise was tried", campaigns[0].ID}
	}
	var states int64
	var disks, faults []string
	for _, c := range campaigns {
		states, disks = states+c.States, appendNew(disks, c.Disk)
		for _, class := range c.Faults {
			if c.Hits[class] > 0 {
				faults = appendNew(faults, class)
			}
		}
	}
	detail := fmt.Sprintf("%s states (%s) on %s", humanize.Comma(states), strings.Join(faults, ", "), strings.Join(disks, " and "))
	return Standing{Held, detail + crashresult.Caveat(states), campaigns[i].ID}
}

func appendNew[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
