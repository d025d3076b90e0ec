package property_test

import (
	"strings"
	"testing"

	"example.com/commitlab/property"
	"example.com/commitlab/store"
)

var (
	syncBegan = timeline{{Kind: property.SyncBegan}}
	syncEnded = timeline{{Kind: property.SyncEnded}}

	atomic      = rules(store.Power, store.AtomicBatches)
	atomicLoose = rules(store.Kill, store.AtomicBatches)
)

// truncating is a truncation that has not returned.
func truncating(end int64) timeline { return timeline{{Kind: property.Truncating, Offset: end}} }

func truncated(end int64) timeline {
	return append(truncating(end), property.Event{Kind: property.Truncated})
}

// claimCase is a history that breaks a claim at its last event, or is legal if it has no signature.
type claimCase struct {
	name      string
	rules     property.Rules
	history   timeline
	signature string
}

func judgeAll(t *testing.T, cases []claimCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			v, err := property.Check(c.rules, c.history)
			if err != nil || (v == nil) != (c.signature == "") || v != nil && v.Signature != c.signature {
				t.Errorf("Check = %+v, %v; want %q", v, err, c.signature)
			}
			if early, err := property.Check(c.rules, c.history[:len(c.history)-1]); early != nil || err != nil {
				t.Errorf("before the last event, Check = %+v, %v", early, err)
			}
		})
	}
}

func TestOverlappingSyncs(t *testing.T) {
	const lost = "durable/synced-lost/power"
	during := concat(acked("a", 0), syncBegan, acked("b", 1), syncEnded)
	judgeAll(t, []claimCase{
		{"it covers what came before", none, concat(during, cut, recovered("")), lost},
		{"it does not cover what came meanwhile", none, concat(during, cut, recovered("a")), ""},
		{"nor what was only sent before", none, concat(sent("a"), syncBegan, answered('a', 0), syncEnded, cut, recovered("")), ""},
		{"the next one does", none, concat(during, syncBegan, syncEnded, cut, recovered("a")), lost},
		{"so does a plain one", none, concat(during, synced, cut, recovered("a")), lost},
		{"one that has not returned covers nothing", none, concat(acked("a", 0), syncBegan, cut, recovered("")), ""},
		{"one that failed is replaced", none, concat(syncBegan, acked("a", 0), syncBegan, syncEnded, cut, recovered("")), lost},
		{"it binds a recovery", kill, concat(sent("a"), killed, recovered("a"), syncBegan, syncEnded, cut, recovered("")), "stable/recovered-lost"},
		{"it binds a recovery's drop", kill, concat(sent("a"), cut, recovered(""), syncBegan, syncEnded, cut, recovered("a")), "stable/dropped-returned"},
		{"an expiry spares what is appended meanwhile", power,
			concat(acked("a", 0), sent("b"), expiring(1), answered('b', 1), scanned(2, "")), "durable/acknowledged-lost/clean"},
		{"a consumer reads what is being expired", seenStays, concat(acked("ab", 0), expiring(1), seen('a', 0), scanned(1, "b")), ""},
	})
}

func TestTruncations(t *testing.T) {
	const (
		returned = "stable/truncated-returned"
		wrongEnd = "stable/wrong-next-offset"
	)
	abc := acked("abc", 0)
	judgeAll(t, []claimCase{
		{"offsets are given again", power, concat(abc, truncated(1), scanned(0, "a"), acked("d", 1), cut, recovered("ad")), ""},
		{"to empty", power, concat(abc, truncated(0), scanned(0, ""), acked("d", 0), cut, recovered("d")), ""},
		{"twice", power, concat(abc, truncated(2), acked("de", 2), truncated(1), acked("f", 1), cut, recovered("af")), ""},
		{"below what was recovered", firm, concat(abc, killed, recovered("abc"), truncated(1), acked("d", 1), cut, recovered("a")), ""},
		{"what was read may be cut", seenStays, concat(abc, seen('b', 1), truncated(1), acked("d", 1), seen('d', 1), cut, recovered("ad")), ""},
		{"nothing is cut", power, concat(abc, truncated(1), scanned(0, "abc")), returned},
		{"too much is cut", power, concat(abc, truncated(2), scanned(0, "a")), "durable/acknowledged-lost/clean"},
		{"another queue is cut", power, concat(abc, sentBy(0, 1, "x"), answered('x', 0), truncated(0), scanned(0, "")), "durable/acknowledged-lost/clean"},
		{"a power cut undoes it, under any promise", none, concat(abc, truncated(1), cut, recovered("ab")), returned},
		{"the old tail returns behind a new message", power, concat(abc, truncated(1), acked("d", 1), cut, recovered("adc")), returned},
		{"it returns after a second crash", kill, concat(abc, truncated(2), killed, recovered("ab"), cut, recovered("abc")), returned},
		{"a consumer reads what was cut", power, concat(abc, truncated(1), seen('b', 1)), returned},
		{"the next append skips the cut offsets", power, concat(abc, truncated(1), acked("d", 3)), "dense/wrong-next-offset"},
		{"the next append goes below the cut", power, concat(abc, truncated(2), acked("d", 1)), wrongEnd},
		{"the min offset rises instead", power, concat(abc, truncated(0), scanned(3, "")), wrongEnd},
		{"it syncs nothing else", kill, concat(abc, truncated(2), cut, recovered("")), ""},
		{"it unsyncs nothing", kill, concat(abc, synced, truncated(2), cut, recovered("a")), "durable/synced-lost/power"},
		{"an old sync does not cover a new message", kill, concat(abc, synced, truncated(1), acked("d", 1), cut, recovered("a")), ""},
		{"a new sync does", kill, concat(abc, synced, truncated(1), acked("d", 1), synced, cut, recovered("a")), "durable/synced-lost/power"},

		{"down to the expired", power, concat(abc, expiring(1), truncated(1), scanned(1, ""), cut, recovered("a")), ""},
		{"down to the expired, which forgets the offset", power, concat(abc, expiring(1), truncated(1), scanned(0, "")), "stable/expired-offset-forgotten"},
		{"below an expiry that dropped nothing", power, concat(abc, expiring(3), truncated(1), acked("d", 1), cut, recovered("ad")), ""},
		{"that expiry excuses no new message", power,
			concat(abc, expiring(3), truncated(1), acked("d", 1), scanned(2, "")), "durable/acknowledged-lost/clean"},

		{"crashed before it began", power, concat(abc, truncating(1), cut, recovered("abc")), ""},
		{"crashed half way", power, concat(abc, truncating(1), cut, recovered("ab"), acked("d", 2)), ""},
		{"crashed at its end", power, concat(abc, truncating(1), cut, recovered("a")), ""},
		{"crashed, and too much is gone", power, concat(abc, truncating(1), cut, recovered("")), "durable/acknowledged-lost/power"},
		{"crashed, and a hole is left", power, concat(abc, truncating(1), cut, recovered("a.c")), "dense/hole"},
		{"crashed, and the tail has moved up", power, concat(abc, truncating(1), cut, recovered("ac")), "durable/acknowledged-lost/power"},
		{"killed, and the cut was not yet durable", power, concat(abc, truncating(1), killed, recovered("a"), cut, recovered("abc")), ""},
		{"killed, and the cut shows only later", power, concat(abc, truncating(1), killed, recovered("abc"), cut, recovered("a")), ""},
		{"killed, synced as cut, and back", power,
			concat(abc, truncating(1), killed, recovered("a"), synced, cut, recovered("abc")), "stable/dropped-returned"},
		{"killed, synced as whole, and cut", power,
			concat(abc, truncating(1), killed, recovered("abc"), synced, cut, recovered("a")), "durable/acknowledged-lost/power"},
		{"killed, recovered whole, and cut while running", power,
			concat(abc, truncating(1), killed, recovered("abc"), scanned(0, "a")), "durable/acknowledged-lost/clean"},
		{"a later one does not vouch for an earlier process's", power,
			concat(abc, truncating(1), killed, recovered("a"), truncated(1), cut, recovered("abc")), ""},

		{"failed, with nothing cut", power, concat(abc, truncating(1), acked("d", 3), cut, recovered("abcd")), ""},
		{"failed half way", power, concat(abc, truncating(1), acked("d", 2), cut, recovered("abd")), ""},
		{"failed, and shows only after a crash", seenStays, concat(abc, truncating(1), scanned(0, "abc"), synced, cut, recovered("a")), ""},
		{"failed, and shows only until a crash", power, concat(abc, truncating(1), scanned(0, "a"), synced, cut, recovered("abc")), ""},
		{"failed, and the next append skips", power, concat(abc, truncating(1), acked("d", 4)), "dense/wrong-next-offset"},
		{"failed, and the old tail returns behind a new message", power, concat(abc, truncating(1), acked("d", 1), cut, recovered("adc")), returned},
		{"failed, and an unpromised message gives way to the old tail", kill, concat(abc, truncating(1), acked("d", 1), cut, recovered("abc")), ""},
		{"failed, and then done", power, concat(abc, truncating(2), truncated(1), cut, recovered("abc")), returned},

		{"a refused append lies below the cut", power, concat(refused("a"), acked("b", 1), truncated(1), acked("c", 1), cut, recovered("ac")), ""},
		{"a refused append lands after the cut", power, concat(abc, refused("x"), truncated(1), acked("d", 2), cut, recovered("axd")), ""},
	})
}

func TestAtomicBatches(t *testing.T) {
	const partial = "atomic/partial-batch"
	judgeAll(t, []claimCase{
		{"unanswered, and whole", atomic, concat(sent("abc"), cut, recovered("abc")), ""},
		{"unanswered, and gone", atomic, concat(sent("abc"), cut, recovered("")), ""},
		{"unanswered, and in part", atomic, concat(sent("abc"), cut, recovered("ab")), partial},
		{"only its end", atomic, concat(sent("abc"), cut, recovered("c")), partial},
		{"unpromised, and in part", atomicLoose, concat(acked("ab", 0), acked("cd", 2), cut, recovered("abc")), partial},
		{"unpromised, and cut between batches", atomicLoose, concat(acked("ab", 0), acked("cd", 2), cut, recovered("ab")), ""},
		{"promised, and in part", atomic, concat(acked("ab", 0), cut, recovered("a")), "durable/acknowledged-lost/power"},
		{"refused, and in part", atomic, concat(refused("ab"), acked("c", 1), scanned(0, "ac")), partial},
		{"refused, and still landing", atomic, concat(refused("ab"), scanned(0, "a")), ""},
		{"refused, and never landed", atomic, concat(refused("ab"), scanned(0, "a"), closed, recovered("a")), partial},
		{"divided by an expiry", atomic, concat(acked("abc", 0), expiring(1), cut, recoveredWith(holding(1, "bc"))), ""},
		{"refused, and divided by an expiry", atomic, concat(refused("abc"), expiring(2), cut, recoveredWith(holding(2, "c"))), ""},
		{"an expiry excuses no lost end", atomicLoose, concat(acked("abc", 0), expiring(1), cut, recoveredWith(holding(1, "b"))), partial},
		{"divided by a truncation", atomic, concat(acked("abc", 0), truncated(1), acked("d", 1), cut, recovered("ad")), ""},
		{"divided by a crashed truncation", atomic, concat(acked("abc", 0), truncating(0), cut, recovered("ab"), synced, cut, recovered("ab")), ""},
		{"refused, and divided by a truncation", atomic, concat(refused("abc"), truncated(2), cut, recovered("ab")), ""},
		{"a truncation excuses nothing below it", atomicLoose, concat(acked("abc", 0), truncated(2), cut, recovered("a")), partial},
		{"nor any later batch", atomic, concat(acked("ab", 0), truncated(0), sent("cd"), cut, recovered("c")), partial},
		{"damage that is reported", atomic, concat(acked("ab", 0), closed, damaged, recoveredWith(failing(holding(0, "a.")))), ""},
	})
}

func TestAnEndNeedsABeginning(t *testing.T) {
	for want, history := range map[string]timeline{
		"no sync had begun":       concat(syncBegan, killed, syncEnded),
		"no truncation had begun": concat(truncated(0), truncated(0)[1:]),
		"there is no offset -1":   truncating(-1),
	} {
		if v, err := property.Check(kill, history); v != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Check = %v, %v; want an error with %q", v, err, want)
		}
	}
}

func TestGaps(t *testing.T) {
	gaps, strict := rules(store.Kill, store.Gaps), rules(store.Power, store.Gaps)
	holed := concat(acked("abc", 0), cut, recovered("a.c"))
	judgeAll(t, []claimCase{
		{"unclaimed", kill, holed, "dense/hole"},
		{"in the middle", gaps, holed, ""},
		{"at the start", gaps, concat(acked("abc", 0), cut, recovered("..c")), ""},
		{"at the end, with appends after it", gaps, concat(acked("abc", 0), cut, recovered("a.."), acked("d", 3), scanned(0, "a..d")), ""},
		{"where an append was refused", strict, concat(refused("a"), acked("b", 1), scanned(0, ".b")), ""},
		{"it stays through a restart", gaps, concat(holed, closed, recovered("a.c")), ""},
		{"a promised message is in it", strict, holed, "durable/acknowledged-lost/power"},
		{"a synced message is in it", gaps, concat(acked("ab", 0), synced, acked("c", 2), cut, recovered("a.c")), "durable/synced-lost/power"},
		{"a kill made it", gaps, concat(acked("abc", 0), killed, recovered("a.c")), "durable/acknowledged-lost/kill"},
		{"it widens with no crash", gaps, concat(holed, scanned(0, "..c")), "stable/recovered-lost"},
		{"it is filled again", gaps, concat(holed, synced, closed, recovered("abc")), "stable/dropped-returned"},
		{"an append is put in it", gaps, concat(holed, acked("d", 1)), "stable/wrong-next-offset"},
		{"where no message ever was", gaps, concat(acked("ab", 0), cut, recovered(""), acked("c", 0), closed, recovered("c..")), "dense/hole"},
		{"it comes with an error", gaps, concat(acked("abc", 0), cut, recoveredWith(failing(holding(0, "a.c")))), "dense/hole"},
		{"damage made it in silence", gaps, concat(acked("abc", 0), closed, damaged, recovered("a.c")), "honest/dropped-in-silence"},
	})
}
