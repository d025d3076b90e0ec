package explore

import (
	"math/rand/v2"
	"testing"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/property"
)

func TestAStateUnlikeTheEarlierOnesIsAlwaysTaken(t *testing.T) {
	cutter := &modelCutter{model: disk.Linux, paths: paths{parent: t.TempDir()}}
	for name, c := range map[string]struct {
		lost, kind string
		before     property.Kind
		isNew      bool
	}{
		"the same":             {"000001.log", "sync", property.Killed, false},
		"another file like it": {"000002.log", "sync", property.Killed, false},
		"another kind of file": {"MANIFEST", "sync", property.Killed, true},
		"another kind of call": {"000001.log", "rename", property.Killed, true},
		"after another crash":  {"000001.log", "sync", property.PowerCut, true},
	} {
		var tried novelty
		rng := rand.New(rand.NewPCG(1, 1))
		// take offers the state that has lost the one unsynced file.
		take := func(lost, kind string, before property.Kind) (earlier int, taken bool) {
			_, moment := unsyncedFiles(t, cutter, lost)
			moment.Kind, moment.History.Events = kind, []property.Event{{Kind: before}}
			for state := range cutter.States(moment, 1) {
				return tried.take(moment, state, rng)
			}
			return 0, false
		}
		const offers = 40
		repeats := 0
		for range offers {
			if _, taken := take("000001.log", "sync", property.Killed); taken {
				repeats++
			}
		}
		if repeats < 2 || repeats > offers/2 {
			t.Errorf("%d of %d equal states were taken", repeats, offers)
		}
		if earlier, taken := take(c.lost, c.kind, c.before); (earlier == 0 && taken) != c.isNew {
			t.Errorf("%s: it follows %d like it, and taken is %v", name, earlier, taken)
		}
	}
}
