package crash

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/faults/kernel"
	"example.com/commitlab/faults/supervisor"
	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/internal/driver"
	"example.com/commitlab/property"
	"example.com/commitlab/store"
	"example.com/commitlab/store/protocol"
)

// The fault classes.
const (
	FaultKill   = "kill"
	FaultPower  = "power"
	FaultIO     = "io"
	FaultDamage = "damage"
)

// DefaultFaults lists the classes that a campaign uses unless told otherwise.
func DefaultFaults() []string { return []string{FaultKill, FaultPower, FaultIO} }

// Classes lists all fault classes.
func Classes() []string { return append(DefaultFaults(), FaultDamage) }

// DiskKernel asks for a real file system in place of a disk model.
const DiskKernel = "kernel"

// subject is one store under one promise, and the ways it is to be crashed.
type subject struct {
	spec     driver.Spec
	options  map[string]string
	hello    protocol.Hello
	promise  store.Promise // what it is judged against
	ranUnder store.Promise // whose settings it runs with

	faults     []string
	disk       string
	fileSystem string // for DiskKernel
	opTimeout  time.Duration
}

// helloArguments returns the options, with files as small as a scenario's.
func (s *subject) helloArguments() protocol.Open {
	return protocol.Open{Options: s.options, LogFileBytes: 4 * disk.PageSize, QueueFileEntries: 16}
}

// under returns the subject judged against promise.
func (s subject) under(promise store.Promise) (*subject, error) {
	var err error
	s.promise = promise
	if s.ranUnder, err = driver.ChoosePromise(s.hello, promise); err != nil {
		return nil, err
	}
	if s.claims(store.WriteOnly) {
		return nil, fmt.Errorf("%s cannot be read back, so it can only be benchmarked", s.spec.Name)
	}
	return &s, nil
}

func (s *subject) offer() protocol.Offer { return s.hello.Promises[string(s.ranUnder)] }

func (s *subject) claims(claim store.Claim) bool { return driver.Claims(s.hello, s.ranUnder, claim) }

func (s *subject) rules(topics []store.Topic) property.Rules {
	rules := property.Rules{Promise: s.promise, Topics: topics}
	for _, claim := range s.offer().Claims {
		rules.Claims = append(rules.Claims, store.Claim(claim))
	}
	return rules
}

// excuse says why a fault class cannot be held against this store, or "".
func (s *subject) excuse(class string) string {
	switch {
	case (class == FaultPower || class == FaultIO) && s.promise != store.Power && s.claims(store.NoPowerSafety):
		return "the store declares that these settings do not survive power loss"
	case class == FaultDamage && !s.claims(store.BodyChecksums) && !s.claims(store.FullChecksums):
		return "the store declares no checksum coverage"
	}
	return ""
}

// uses reports whether a fault class was asked for and applies.
func (s *subject) uses(class string) bool {
	return slices.Contains(s.faults, class) && s.excuse(class) == ""
}

// supervised reports whether scenarios run under the syscall supervisor.
func (s *subject) supervised() bool {
	return s.uses(FaultIO) || s.uses(FaultPower) && s.disk != DiskKernel
}

func (s *subject) scenarioFaults() scenario.Faults {
	faults := scenario.Faults{
		Kill: s.uses(FaultKill), Power: s.uses(FaultPower), IO: s.uses(FaultIO), Damage: s.uses(FaultDamage),
		Supervised: s.supervised(),
	}
	if faults.Kill {
		faults.Failpoints = s.hello.Failpoints
	}
	return faults
}

// notCovered says in words what a campaign on this subject leaves out.
func (s *subject) notCovered() []string {
	var notes []string
	for _, class := range Classes() {
		if !slices.Contains(s.faults, class) {
			notes = append(notes, class+" faults: not asked for")
		} else if excuse := s.excuse(class); excuse != "" {
			notes = append(notes, class+" faults: "+excuse)
		}
	}
	if s.uses(FaultDamage) && !s.claims(store.FullChecksums) {
		notes = append(notes, "damage outside message bodies: the store declares no checksum for it")
	}
	if s.uses(FaultPower) && s.disk == string(disk.Linux) {
		notes = append(notes, "missing directory syncs: they show only with --disk posix")
	}
	if !s.claims(store.RocketMQFormat) {
		notes = append(notes, "index-agrees: the store is not in RocketMQ's format")
	}
	return notes
}

// checkMachine refuses faults that this machine cannot inject, since running
// without them would pass a store that was never tested.
func (s *subject) checkMachine() error {
	var err error
	if s.supervised() {
		if err = supervisor.Check(); err != nil {
			err = fmt.Errorf("power and io faults need the syscall supervisor (--faults kill,damage does not): %w", err)
		}
	}
	if s.disk == DiskKernel {
		err = errors.Join(err, kernel.Check(kernel.FileSystem(s.fileSystem)))
	}
	if err != nil {
		return fmt.Errorf("%w; `crashtest doctor` says what this machine supports", err)
	}
	return nil
}
