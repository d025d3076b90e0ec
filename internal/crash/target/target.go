// Package target describes what a campaign crashes: one store under one promise, or
// one command, with the fault classes and the disk that apply to it.
package target

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/faults/kernel"
	"example.com/commitlab/faults/supervisor"
	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/internal/driver"
	"example.com/commitlab/property"
	"example.com/commitlab/store"
	"example.com/commitlab/store/protocol"
)

// The fault classes.
const (
	Kill   = "kill"
	Power  = "power"
	IO     = "io"
	Damage = "damage"
)

// DefaultClasses lists the classes that a campaign uses unless told otherwise.
func DefaultClasses() []string { return []string{Kill, Power, IO} }

// Classes lists all fault classes.
func Classes() []string { return crashresult.FaultClasses() }

// DiskKernel asks for a real file system in place of a disk model.
const DiskKernel = "kernel"

// CheckNames refuses a fault class or a disk that does not exist.
func CheckNames(classes []string, diskName string) error {
	if len(classes) == 0 {
		return errors.New("faults: name at least one class")
	}
	for _, class := range classes {
		if !slices.Contains(Classes(), class) {
			return fmt.Errorf("faults: %q is none of %s", class, strings.Join(Classes(), ", "))
		}
	}
	if !slices.Contains([]string{string(disk.Linux), string(disk.Posix), DiskKernel}, diskName) {
		return fmt.Errorf("disk: %q is none of linux, posix and kernel", diskName)
	}
	return nil
}

// Target is one store under one promise, and the ways in which it is to be crashed.
type Target struct {
	Spec    driver.Spec
	Options map[string]string

	Command *Command     // If it is set, there is no driver; see SetCommand.
	From    *disk.Folder // It is the prepared folder, if there is one; see Start.

	Faults     []string // The classes that were asked for; see Uses.
	Disk       string
	FileSystem string // Only DiskKernel has one.
	OpTimeout  time.Duration

	StartTime time.Duration // Greet took so long.

	// Hello is set by Greet, and the two promises by Under.
	Hello    protocol.Hello
	Promise  store.Promise // The store is judged against this one.
	RanUnder store.Promise // It runs with its settings for this one.
}

// Start returns the folder with which each scenario begins.
func (t *Target) Start() *disk.Folder { return cmp.Or(t.From, &disk.Folder{}) }

// SetCommand takes the place of Greet and Under for a command.
func (t *Target) SetCommand(c *Command) {
	t.Command, t.Spec, t.Promise = c, driver.Spec{Name: c.String()}, PassesCheck
}

// Greet starts the store's driver to learn what it offers. It asks with files as
// small as a scenario's, because a store's settings may depend on their size.
func (t *Target) Greet(ctx context.Context) (err error) {
	open := protocol.Open{Options: t.Options, LogFileBytes: 4 * disk.PageSize, QueueFileEntries: 16}
	began := time.Now()
	t.Hello, err = driver.Greet(ctx, t.Spec, open, t.OpTimeout)
	t.StartTime = time.Since(began)
	return err
}

// Under returns a copy of the target that is judged against promise.
func (t Target) Under(promise store.Promise) (*Target, error) {
	ranUnder, err := driver.ChoosePromise(t.Hello, promise)
	if err != nil {
		return nil, err
	}
	t.Promise, t.RanUnder = promise, ranUnder
	if t.Claims(store.WriteOnly) {
		return nil, fmt.Errorf("%s cannot be read back, so it can only be benchmarked", t.Spec.Name)
	}
	return &t, nil
}

// Offer returns the settings and claims that the store runs with.
func (t *Target) Offer() protocol.Offer { return t.Hello.Promises[string(t.RanUnder)] }

// Claims reports whether the store makes this claim.
func (t *Target) Claims(claim store.Claim) bool { return driver.Claims(t.Hello, t.RanUnder, claim) }

// Rules returns what the judge holds the store to.
func (t *Target) Rules(topics []store.Topic) property.Rules {
	rules := property.Rules{Promise: t.Promise, Topics: topics}
	for _, claim := range t.Offer().Claims {
		rules.Claims = append(rules.Claims, store.Claim(claim))
	}
	return rules
}

// Exemption says why a fault class cannot be held against this store, or is empty.
func (t *Target) Exemption(class string) string {
	switch {
	case class == Power && !t.survivesPowerCuts():
		return "the store declares that these settings do not survive power loss"
	case class == Damage && !t.Claims(store.BodyChecksums) && !t.Claims(store.FullChecksums):
		return "the store declares no checksum coverage"
	}
	return ""
}

func (t *Target) survivesPowerCuts() bool {
	return t.Promise == store.Power || !t.Claims(store.NoPowerSafety)
}

// CutsPower reports whether scenarios cut the power. Under io they do even if power was
// not asked for, because only a cut shows what a failed sync has cost.
func (t *Target) CutsPower() bool { return t.Uses(Power) || t.Uses(IO) && t.survivesPowerCuts() }

// Uses reports whether a fault class was asked for and applies.
func (t *Target) Uses(class string) bool {
	return slices.Contains(t.Faults, class) && t.Exemption(class) == ""
}

// OnKernel reports whether power cuts are real ones, and not modelled.
func (t *Target) OnKernel() bool { return t.Disk == DiskKernel }

// Supervised reports whether scenarios run under the system call supervisor.
func (t *Target) Supervised() bool {
	return t.needsSupervisor() || t.Uses(Kill) && !t.OnKernel() && supervisorProblem() == nil
}

// needsSupervisor is false for kills, which can do with the driver's answers and a timer.
func (t *Target) needsSupervisor() bool {
	return t.Command != nil || t.Uses(IO) || t.Uses(Power) && !t.OnKernel()
}

// supervisorProblem asks only once, because asking starts a process.
var supervisorProblem = sync.OnceValue(supervisor.Check)

// ScenarioFaults tells the generator which faults its scenarios may have.
func (t *Target) ScenarioFaults() scenario.Faults {
	faults := scenario.Faults{
		Kill: t.Uses(Kill), Power: t.Uses(Power), IO: t.Uses(IO), Damage: t.Uses(Damage),
		Supervised: t.Supervised(), CutsPower: t.CutsPower(),
		Overlap: t.Claims(store.Overlap), Truncate: t.Claims(store.Truncate),
	}
	if faults.Kill {
		faults.Failpoints = t.Hello.Failpoints
	}
	return faults
}

// NotCovered says in words what a campaign on this target leaves out.
func (t *Target) NotCovered() []string {
	var notes []string
	for _, class := range Classes() {
		if class == Damage && t.Command != nil {
			continue
		}
		if !slices.Contains(t.Faults, class) {
			notes = append(notes, class+" faults: not asked for")
		} else if exemption := t.Exemption(class); exemption != "" {
			notes = append(notes, class+" faults: "+exemption)
		}
	}
	if t.Uses(Kill) && !t.OnKernel() && !t.Supervised() {
		notes = append(notes, fmt.Sprintf("kills on entering a system call: they need the supervisor (%v)", supervisorProblem()))
	}
	if t.Uses(Damage) && !t.Claims(store.FullChecksums) {
		notes = append(notes, "damage outside message bodies: the store declares no checksum for it")
	}
	if t.Uses(Power) && t.Disk == string(disk.Linux) {
		notes = append(notes, "missing directory syncs that a later sync makes up for on ext4 and XFS: they show only with --disk posix")
	}
	if !t.Claims(store.RocketMQFormat) && t.Command == nil {
		notes = append(notes, "index-agrees: the store is not in RocketMQ's format")
	}
	return notes
}

// CheckMachine refuses faults that this machine cannot inject, since running
// without them would pass a store that was never tested.
func (t *Target) CheckMachine() error {
	var problems []error
	if t.needsSupervisor() {
		if err := supervisorProblem(); err != nil {
			problems = append(problems, fmt.Errorf("exec, and power and io faults, need the syscall supervisor (run --faults kill,damage does not): %w", err))
		}
	}
	if t.OnKernel() {
		problems = append(problems, kernel.Check(kernel.FileSystem(t.FileSystem)))
	}
	if err := errors.Join(problems...); err != nil {
		return fmt.Errorf("%w; `crashtest doctor` says what this machine supports", err)
	}
	return nil
}
