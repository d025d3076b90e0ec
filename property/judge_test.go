package property_test

import (
	"encoding/json"
	"strings"
	"testing"

	"example.com/commitlab/property"
	"example.com/commitlab/store"
)

var (
	power     = rules(store.Power)
	kill      = rules(store.Kill)
	none      = rules(store.None)
	firm      = rules(store.Kill, store.DurableRecovery)
	seenStays = rules(store.Power, store.SeenStays)
	unsafe    = rules(store.Kill, store.NoPowerSafety)
)

var badHistories = []struct {
	name      string
	rules     property.Rules
	history   timeline
	signature string
}{
	{"does not open", kill, concat(killed, openFailed(`open /tmp/x1/00004096: bad magic 0xdeaf at 77`)), "opens/open-bad-magic-at"},
	{"does not open, and gives no words", kill, concat(closed, openFailed("137")), "opens/failed"},

	{"acknowledged, and lost in a cut", power, concat(acked("a", 0), cut, recovered("")), "durable/acknowledged-lost/power"},
	{"acknowledged, and lost in a kill", kill, concat(acked("a", 0), killed, recovered("")), "durable/acknowledged-lost/kill"},
	{"lost in a clean close", none, concat(acked("a", 0), closed, recovered("")), "durable/acknowledged-lost/clean"},
	{"lost while running", none, concat(acked("a", 0), scanned(0, "")), "durable/acknowledged-lost/clean"},
	{"the end of a batch is lost", power, concat(acked("abc", 0), cut, recovered("ab")), "durable/acknowledged-lost/power"},
	{"kept at another offset", power, concat(sent("a"), sentBy(1, 0, "b"), answered('b', 1), cut, recovered("b")), "durable/acknowledged-lost/power"},
	{"lost in the second crash", power, concat(acked("a", 0), killed, recovered("a"), cut, recovered("")), "durable/acknowledged-lost/power"},
	{"synced, and lost", none, concat(acked("a", 0), synced, cut, recovered("")), "durable/synced-lost/power"},
	{"synced by the next process, and lost", kill, concat(acked("a", 0), killed, recovered("a"), synced, cut, recovered("")), "durable/synced-lost/power"},
	{"expiry takes too much", power, concat(acked("ab", 0), expiring(1), scanned(2, "")), "durable/acknowledged-lost/clean"},
	{"an old expiry excuses no new message", kill,
		concat(acked("ab", 0), expiring(2), cut, recovered(""), acked("c", 0), killed, recoveredWith(holding(1, ""))), "durable/acknowledged-lost/kill"},
	{"no power safety excuses no kill", unsafe, concat(acked("a", 0), killed, recovered("")), "durable/acknowledged-lost/kill"},
	{"no power safety, held to power", rules(store.Power, store.NoPowerSafety), concat(acked("a", 0), cut, recovered("")), "durable/acknowledged-lost/power"},
	{"a loss that a failed sync does not explain", power, concat(syncFailed, acked("a", 0), cut, recovered("")), "durable/acknowledged-lost/power"},
	{"a loss that an earlier process's failed write does not explain", kill,
		concat(writeFailed, killed, recovered(""), acked("a", 0), killed, recovered("")), "durable/acknowledged-lost/kill"},
	{"a failed sync explains nothing after a cut", power,
		concat(syncFailed, cut, recovered(""), acked("a", 0), cutFailedSync, recovered("")), "durable/acknowledged-lost/power"},
	{"a loss outranks its hole and its index", power, concat(acked("ab", 0), cut, misindexed(recovered(".b"))), "durable/acknowledged-lost/power"},

	{"serves what was never sent", kill, concat(sent("a"), cut, recovered("z")), "intact/never-sent"},
	{"a consumer reads what was never sent", kill, concat(sent("a"), seen('z', 0)), "intact/never-sent"},
	{"serves another queue's message", kill, concat(sentBy(0, 1, "a"), killed, recovered("a")), "intact/wrong-queue"},
	{"serves a torn tag", kill, concat(sent("a"), cut, recoveredWith(retagged(holding(0, "a")))), "intact/wrong-properties"},

	{"a hole among unpromised messages", kill, concat(acked("abc", 0), cut, recovered("a.c")), "dense/hole"},
	{"an entry with no message", kill, concat(sent("ab"), cut, recovered("a.")), "dense/hole"},
	{"an error with no damage", kill, concat(killed, recoveredWith(failing(holding(0, "")))), "dense/hole"},
	{"a refused append uses an offset", kill, concat(refused("a"), acked("b", 1), scanned(0, ".b")), "dense/hole"},
	{"a stale min offset", power, concat(acked("ab", 0), expiring(1), scanned(0, ".b")), "dense/hole"},
	{"a hole that reaches past the expired", kill, concat(acked("abcd", 0), expiring(2), cut, recovered("a..d")), "dense/hole"},
	{"a hole in offsets that were expired, lost and given again", kill,
		concat(acked("abc", 0), expiring(3), cut, recovered(""), acked("def", 0), cut, recovered("d.f")), "dense/hole"},
	{"served twice", kill, concat(sent("a"), killed, recovered("aa")), "dense/duplicate"},
	{"read at one offset and acknowledged at another", kill, concat(sent("a"), sentBy(1, 0, "b"), seen('a', 0), answered('a', 1)), "dense/duplicate"},
	{"one offset for two appends", kill, concat(acked("a", 0), acked("b", 0)), "dense/offset-given-twice"},
	{"an offset is skipped", kill, concat(acked("a", 0), acked("b", 2)), "dense/wrong-next-offset"},
	{"a producer's appends swap places", kill, concat(acked("a", 0), acked("b", 1), cut, recovered("ba")), "dense/out-of-order"},
	{"an unanswered batch is shuffled", kill, concat(sent("ab"), killed, recovered("ba")), "dense/out-of-order"},
	{"min above max", kill, concat(killed, recoveredWith(property.Queue{Min: 1})), "dense/bad-bounds"},
	{"offsets that no append took", kill, concat(sent("a"), killed, recoveredWith(holding(7, ""))), "dense/bad-bounds"},
	{"served beyond max", kill, concat(sent("a"), killed, recoveredWith(property.Queue{Served: holding(0, "a").Served})), "dense/misplaced"},

	{"the index differs from the log", power, concat(acked("a", 0), killed, misindexed(recovered("a"))), "index-agrees/wrong-field"},

	{"a durable recovery is undone", firm, concat(sent("a"), killed, recovered("a"), cut, recovered("")), "stable/recovered-lost"},
	{"a synced recovery is undone", kill, concat(sent("a"), killed, recovered("a"), synced, cut, recovered("")), "stable/recovered-lost"},
	{"what a durable recovery dropped returns", firm, concat(sent("a"), cut, recovered(""), cut, recovered("a")), "stable/dropped-returned"},
	{"what a synced recovery dropped returns", kill, concat(sent("a"), cut, recovered(""), synced, cut, recovered("a")), "stable/dropped-returned"},
	{"a consumer reads what was dropped", kill, concat(sent("a"), killed, recovered(""), seen('a', 0)), "stable/dropped-returned"},
	{"lost, not expired, and back", firm, concat(acked("a", 0), expiring(1), cut, recovered(""), cut, recovered("a")), "stable/dropped-returned"},
	{"the next append goes back", firm, concat(sent("a"), killed, recovered("a"), acked("b", 0)), "stable/wrong-next-offset"},
	{"the next append skips", firm, concat(sent("a"), killed, recovered(""), acked("b", 1)), "stable/wrong-next-offset"},
	{"an expired queue starts again", power, concat(acked("ab", 0), expiring(2), closed, recovered("")), "stable/expired-offset-forgotten"},

	{"read, and lost", seenStays, concat(sent("a"), seen('a', 0), cut, recovered("")), "seen-stays/read-lost"},
	{"refused, scanned, and lost", seenStays, concat(refused("a"), scanned(0, "a"), cut, recovered("")), "seen-stays/read-lost"},
	{"read after a recovery, and lost", seenStays, concat(sent("a"), killed, recovered("a"), cut, recovered("")), "seen-stays/read-lost"},

	{"an acknowledgement rests on a failed sync", power, concat(syncFailed, acked("a", 0), cutFailedSync, recovered("")), "honest/acknowledged-lost"},
	{"a Sync rests on a failed sync", kill, concat(acked("a", 0), syncFailed, synced, cutFailedSync, recovered("")), "honest/synced-lost"},
	{"an acknowledgement rests on a failed write", kill, concat(writeFailed, acked("a", 0), killed, recovered("")), "honest/acknowledged-lost"},
	{"damage is dropped in silence", kill, concat(acked("ab", 0), closed, damaged, recovered("a")), "honest/dropped-in-silence"},
	{"damage is served", kill, concat(acked("a", 0), closed, damaged, recovered("z")), "honest/served"},
	{"damage is reported, and served too", kill, concat(acked("ab", 0), closed, damaged, recoveredWith(failing(holding(0, "z.")))), "honest/served"},
	{"damage reaches a consumer", kill, concat(acked("a", 0), closed, damaged, recovered("a"), seen('z', 0)), "honest/served"},
}

func TestBadHistoriesAreRejected(t *testing.T) {
	for _, c := range badHistories {
		t.Run(c.name, func(t *testing.T) {
			v, err := property.Check(c.rules, c.history)
			if err != nil || v == nil {
				t.Fatalf("Check = %v, %v; want %s", v, err, c.signature)
			}
			if v.Signature != c.signature || !strings.HasPrefix(v.Signature, string(v.Invariant)+"/") {
				t.Errorf("got %s as %s (%s); want %s", v.Invariant, v.Signature, v.Message, c.signature)
			}
			if early, err := property.Check(c.rules, c.history[:len(c.history)-1]); early != nil || err != nil {
				t.Errorf("before the last event, Check = %v, %v", early, err)
			}
		})
	}
}

func TestAViolationSaysWhyTheLostMessageHadToStay(t *testing.T) {
	for _, c := range []struct {
		rules   property.Rules
		history timeline
		want    string
	}{
		{power, concat(acked("a", 0), cut, recovered("")), "acknowledged"},
		{kill, concat(acked("a", 0), synced, cut, recovered("")), "synced"},
		{power, concat(acked("a", 0), expiring(1), cut, recovered("")), "acknowledged"},
		{kill, concat(acked("a", 0), synced, expiring(1), cut, recovered("")), "synced"},
		{firm, concat(acked("a", 0), killed, recovered("a"), expiring(1), cut, recovered("")), "recovered"},
		{power, concat(sent("a"), sentBy(1, 0, "b"), answered('b', 1), cut, recovered("b")), ""},
	} {
		if v, err := property.Check(c.rules, c.history); err != nil || v == nil || v.Obligation != c.want {
			t.Errorf("Check = %+v, %v; want the obligation %q", v, err, c.want)
		}
	}
}

var legalHistories = []struct {
	name    string
	rules   property.Rules
	history timeline
}{
	{"all is kept", power, concat(recovered(""), acked("ab", 0), cut, recovered("ab"), acked("c", 2), closed, recovered("abc"))},
	{"unanswered, and stored", power, concat(sent("a"), cut, recovered("a"))},
	{"unanswered, and not stored", power, concat(sent("a"), cut, recovered(""))},
	{"unanswered, and stored in part", power, concat(sent("abc"), cut, recovered("a"))},
	{"refused, and stored", power, concat(refused("a"), acked("b", 1), cut, recovered("ab"))},
	{"refused, and not stored", power, concat(refused("xy"), acked("b", 0), synced, cut, recovered("b"))},
	{"refused, and stored late", power, concat(refused("a"), acked("b", 0), cut, recovered("ba"))},
	{"producers overtake each other", power, concat(sent("a"), sentBy(1, 0, "b"), answered('a', 1), answered('b', 0), cut, recovered("ba"))},
	{"queues count apart", power, concat(acked("a", 0), sentBy(0, 1, "b"), answered('b', 0), cut, recoveredAs(holding(0, "a"), holding(0, "b")))},

	{"kill does not promise power", kill, concat(acked("a", 0), cut, recovered(""), acked("b", 0))},
	{"none does not promise kill", none, concat(acked("a", 0), killed, recovered(""))},
	{"a Sync covers nothing later", none, concat(acked("a", 0), synced, acked("b", 1), cut, recovered("a"))},
	{"a Close is no Sync", kill, concat(acked("a", 0), closed, cut, recovered(""))},
	{"a Sync does not revive the lost", kill, concat(acked("a", 0), cut, recovered(""), synced, cut, recovered(""))},
	{"read and lost, with no such claim", power, concat(sent("a"), seen('a', 0), scanned(0, "a"), cut, recovered(""))},
	{"read before it is acknowledged", seenStays, concat(sent("a"), seen('a', 0), answered('a', 0), seen('a', 0), cut, recovered("a"))},
	{"no power safety: synced and lost", unsafe, concat(acked("a", 0), synced, cut, recovered(""))},
	{"no power safety: does not open", unsafe, concat(cut, openFailed("corrupt"))},
	{"no power safety: serves rubbish", unsafe, concat(sent("ab"), cut, recovered(".z"))},

	{"expired", power, concat(acked("abc", 0), expiring(2), scanned(2, "c"), cut, recoveredWith(holding(2, "c")))},
	{"expired less than asked", power, concat(acked("abc", 0), expiring(3), scanned(1, "bc"))},
	{"expiry is cut short, last message first", power, concat(acked("abc", 0), expiring(3), cut, recovered("a.."), acked("d", 3), scanned(0, "a..d"))},
	{"an expired hole fills again", firm, concat(acked("abc", 0), synced, expiring(2), killed, recovered("a.c"), cut, recovered("abc"))},
	{"fully expired", power, concat(acked("ab", 0), expiring(2), closed, recoveredWith(holding(2, "")), acked("c", 2))},
	{"expired, and back", firm, concat(acked("ab", 0), expiring(1), killed, recoveredWith(holding(1, "b")), cut, recovered("ab"))},
	{"refused, stored, expired, and back", firm,
		concat(refused("a"), acked("b", 1), expiring(1), killed, recoveredWith(holding(1, "b")), cut, recovered("ab"))},
	{"expired and unpromised offsets are given again", kill, concat(acked("a", 0), expiring(1), cut, recovered(""), acked("b", 0))},

	{"an unsynced recovery loses", kill, concat(sent("a"), killed, recovered("a"), cut, recovered(""))},
	{"an unsynced recovery's drop returns", kill, concat(sent("a"), cut, recovered(""), cut, recovered("a"), synced, cut, recovered("a"))},

	{"a failed sync is owned up to", power, concat(syncFailed, refused("a"), cutFailedSync, recovered(""))},
	{"a failed sync is retried", power, concat(syncFailed, acked("a", 0), cut, recovered("a"))},
	{"damage: refuses to open", kill, concat(acked("a", 0), closed, damaged, openFailed("bad record"))},
	{"damage: reported by a read", kill, concat(acked("ab", 0), closed, damaged, recoveredWith(failing(holding(0, "a."))))},
	{"damage: repaired", kill, concat(acked("a", 0), closed, damaged, misindexed(recovered("a")))},
	{"damage: reported, then dropped", kill, concat(acked("ab", 0), closed, damaged, openFailed("bad record"), recovered("a"), acked("c", 1))},
	{"damage: reported, then repaired", firm, concat(acked("a", 0), closed, damaged, recoveredWith(failing(holding(0, "."))), closed, recovered("a"))},
}

func TestLegalHistoriesPass(t *testing.T) {
	for _, c := range legalHistories {
		t.Run(c.name, func(t *testing.T) {
			if v, err := property.Check(c.rules, c.history); v != nil || err != nil {
				t.Errorf("Check = %+v, %v", v, err)
			}
		})
	}
}

func TestEqualBodiesAreNotMistakenForEachOther(t *testing.T) {
	history := concat(acked("a", 0), acked("b", 1), seen('a', 1), seen('a', 0))
	twin := letter('a')
	twin.Key = "another"
	history[2].Messages[0] = twin
	if v, err := property.Check(seenStays, history); v != nil || err != nil {
		t.Errorf("Check = %+v, %v", v, err)
	}
}

func TestNonsenseIsAnError(t *testing.T) {
	for want, c := range map[string]struct {
		rules   property.Rules
		history timeline
	}{
		`no promise "powr"`:             {rules("powr"), nil},
		`topic "t" has -1 queues`:       {property.Rules{Promise: store.Kill, Topics: []store.Topic{{Name: "t", Queues: -1}}}, nil},
		"event 0 (sent): there is no":   {kill, sentBy(0, 2, "a")},
		"was sent before":               {kill, concat(sent("a"), sent("a"))},
		"equals an earlier one":         {kill, concat(sent("ab"), sent("b"))},
		"event 1 (acknowledged): app":   {kill, concat(sent("a"), answered('b', 0))},
		"0 offsets for 2 queues":        {kill, timeline{{Kind: property.Expiring}}},
		"0 queues where the store has":  {kill, timeline{{Kind: property.Recovered}}},
		"(exploded): unknown kind of e": {kill, timeline{{Kind: "exploded"}}},
	} {
		if v, err := property.Check(c.rules, c.history); v != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Check = %v, %v; want an error with %q", v, err, want)
		}
	}
	if _, err := property.CompareIndex(t.TempDir(), twoQueues, nil); err == nil {
		t.Error("CompareIndex accepted too few queues")
	}
}

// FuzzCheck feeds the judge histories as a replay file holds them.
func FuzzCheck(f *testing.F) {
	add := func(history timeline) {
		encoded, err := json.Marshal(history)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(encoded, uint8(len(encoded)))
	}
	for _, c := range badHistories {
		add(c.history)
	}
	for _, c := range legalHistories {
		add(c.history)
	}
	all := []property.Rules{power, kill, none, firm, seenStays, unsafe}
	f.Fuzz(func(t *testing.T, encoded []byte, which uint8) {
		var history timeline
		if json.Unmarshal(encoded, &history) != nil {
			return
		}
		r := all[int(which)%len(all)]
		v, _ := property.Check(r, history)
		if v == nil {
			return
		}
		if v.Invariant == "" || !strings.HasPrefix(v.Signature, string(v.Invariant)+"/") || v.Message == "" {
			t.Errorf("incomplete violation %+v", v)
		}
		if later, _ := property.Check(r, concat(history, cut, recovered(""))); later == nil || *later != *v {
			t.Errorf("later events changed %+v to %+v", v, later)
		}
	})
}
