package compat

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"example.com/commitlab/internal/rocketmq/fixture"
	"example.com/commitlab/internal/rocketmq/repair"
	"example.com/commitlab/internal/rocketmq/verify"
)

// predict runs verify, and returns whether it expects a broker to refuse the folder.
func predict(t *testing.T, dir string) (report *verify.Report, blocked bool) {
	t.Helper()
	report, err := verify.Run(t.Context(), dir, verify.Options{})
	fixture.Must(t, err)
	if report.Verdict == verify.Undecided {
		t.Fatalf("verify predicts nothing:\n%s", report)
	}
	return report, slices.ContainsFunc(report.Findings, func(f verify.Finding) bool { return f.Effect == verify.BlocksStart })
}

// bearOut starts a broker on dir, which must refuse it exactly if verify says so.
// If verify finds it consistent, the broker must know all that it knows of the sound sample.
func (b *brokers) bearOut(t *testing.T, sample, dir string) verify.Verdict {
	t.Helper()
	report, blocked := predict(t, dir)
	started := b.start(t, sample, dir)
	if refused := started.Refusal != ""; refused != blocked {
		t.Fatalf("the broker's refusal is %q, and verify said\n%s\n%s", started.Refusal, report, b.log())
	}
	if report.Verdict == verify.Consistent {
		if diff := cmp.Diff(b.sound(t, sample), steady(started.Knows)); diff != "" {
			t.Errorf("the broker has lost something (-sound +damaged):\n%s\nverify said\n%s", diff, report)
		}
	}
	return report.Verdict
}

// sound returns what a broker knows when it starts on the undamaged sample.
func (b *brokers) sound(t *testing.T, sample string) map[string]string {
	if b.known[sample] == nil {
		started := b.start(t, sample, fixture.StartupCase{Sample: sample}.Unpack(t))
		if started.Knows["queue orders 0"] == "" {
			t.Fatalf("the broker does not serve the sound sample: %+v\n%s", started, b.log())
		}
		b.known[sample] = steady(started.Knows)
	}
	return b.known[sample]
}

// steady leaves out the queues that change by themselves: those that the sample's delayed
// messages pass through once they are due, and those that the broker makes when it first looks at them.
func steady(knows map[string]string) map[string]string {
	maps.DeleteFunc(knows, func(name, value string) bool {
		return name == "queue reminders 0" || name == "queue rmq_sys_wheel_timer 0" || strings.HasSuffix(value, "max=0]")
	})
	return knows
}

func TestBrokerBearsOutStartupDamage(t *testing.T) {
	b := newBrokers(t)
	for _, c := range fixture.StartupCases() {
		t.Run(c.Name, func(t *testing.T) {
			b.bearOut(t, c.Sample, c.Unpack(t))
			if c.Remedy == nil {
				return
			}
			dir := c.Unpack(t)
			for _, edit := range c.Remedy {
				edit(t, dir)
			}
			if b.bearOut(t, c.Sample, dir) != verify.Consistent {
				t.Error("the remedy did not help")
			}
		})
	}
}

// TestBrokerStartsAfterRepair takes the damage to the log and the queues that stops
// a broker, and a deleted queue, for which repair makes folders that the broker must own.
// The other effects of such damage are borne out on the store alone, in package verify.
func TestBrokerStartsAfterRepair(t *testing.T) {
	b := newBrokers(t)
	mendable := 0
	for _, harm := range fixture.Harms() {
		damaged := fixture.StartupCase{Damage: []fixture.Edit{func(tb testing.TB, dir string) {
			victim, _ := fixture.NewVictim(tb, dir, "consumequeue/orders/0")
			harm.Do(victim)
		}}}
		dir := damaged.Unpack(t)
		if _, blocked := predict(t, dir); !blocked && harm.Name != "queue deleted" {
			continue
		}
		if harm.Mendable {
			mendable++
		}
		t.Run(harm.Name, func(t *testing.T) {
			b.bearOut(t, "", dir)
			if !harm.Mendable {
				return
			}
			dir := damaged.Unpack(t)
			_, err := repair.Apply(t.Context(), dir, t.TempDir(), repair.Options{}, func(*repair.Plan) {})
			fixture.Must(t, err)
			if b.bearOut(t, "", dir) != verify.Consistent {
				t.Error("repair did not mend it")
			}
		})
	}
	if mendable < 2 {
		t.Errorf("only %d of the harms called for a repair", mendable)
	}
}
