package compat

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"example.com/commitlab/internal/rocketmq/fixture"
	"example.com/commitlab/refstore"
)

func TestBrokerReadsTheOffsetsThatRefstoreCommitted(t *testing.T) {
	b := newBrokers(t)
	dir := fixture.StartupCase{}.Unpack(t)
	s, err := refstore.Open(dir, refstore.Options{})
	fixture.Must(t, err)
	fixture.Must(t, s.CommitOffset("added", "orders", 0, 2))
	fixture.Must(t, s.Close())
	fixture.GiveToBroker(t, dir)

	want := b.sound(t, "")
	want["offsets orders@added"] = "{0=2}"
	started := b.start(t, "", dir)
	if diff := cmp.Diff(want, steady(started.Knows)); started.Refusal != "" || diff != "" {
		t.Errorf("the broker's refusal is %q, and it knows (-want +got):\n%s\n%s", started.Refusal, diff, b.log())
	}
}
