// Package repro saves a violation as a replay file, tells it as a timeline, and
// runs such a file again.
package repro

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/internal/crash/diagnosis"
	"example.com/commitlab/internal/crash/explore"
	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/internal/crash/session"
	"example.com/commitlab/internal/crash/target"
	"example.com/commitlab/internal/driver"
	"example.com/commitlab/internal/resultfile"
	"example.com/commitlab/internal/version"
	"example.com/commitlab/property"
	"example.com/commitlab/store"
)

const kindReplay = "replay"

// File is a saved violation. A threaded store is not repeatable from a seed,
// so it holds the crash state itself as well as the operations that led there.
type File struct {
	resultfile.Header
	Version string `json:"commitlab"`

	Store        string            `json:"store"`
	DriverName   string            `json:"driver_name"`
	StoreVersion string            `json:"store_version,omitempty"`
	Promise      string            `json:"promise"`
	Options      map[string]string `json:"options,omitempty"`
	Settings     map[string]string `json:"settings,omitempty"`
	Claims       []string          `json:"claims,omitempty"`
	Faults       []string          `json:"faults"`
	Disk         string            `json:"disk"`
	FileSystem   string            `json:"file_system,omitempty"`

	// A file from exec has a Command in place of a store, and the Output of its program.
	Command *target.Command `json:"command,omitempty"`
	Output  []byte          `json:"output,omitempty"`

	Violation crashresult.Violation `json:"violation"`

	// From is the prepared folder, if there was one.
	From *disk.Folder `json:"from,omitempty"`

	// Operations lead from that folder, or else an empty one, to the violation. Repeats says that
	// running them again showed it at least every other time.
	Operations scenario.Scenario `json:"operations"`
	Repeats    bool              `json:"repeats"`

	// The crash state is Folder, after History. Losses has an entry for each power
	// cut and act of damage in it. The violation shows on opening the folder, or
	// else in running Then.
	History []property.Event     `json:"history"`
	Losses  [][]crashresult.Loss `json:"losses,omitempty"`
	Then    []scenario.Session   `json:"then,omitempty"`
	Folder  *disk.Folder         `json:"folder"`

	// Guilty says where the guilty call comes among all the sessions, of which
	// EarlierSessions led to the folder.
	Guilty          *session.Hold `json:"guilty,omitempty"`
	EarlierSessions int           `json:"earlier_sessions,omitempty"`
}

// New returns the replay file of a finding.
func New(t *target.Target, f *explore.Finding) *File {
	r := &File{
		Header: resultfile.NewHeader(kindReplay), Version: version.String(),
		Store: t.Spec.Flag(), DriverName: t.Hello.Name, StoreVersion: t.Hello.Version, Promise: string(t.Promise),
		Options: t.Options, Settings: t.Offer().Settings, Claims: t.Offer().Claims, Faults: t.Faults, Disk: t.Disk,
		Violation: describe(t, f), Operations: f.Operations, Repeats: f.Repeats,
		History: f.Case.History.Events, Losses: f.Case.History.Losses(), Then: f.Case.Sessions, Folder: f.Case.Folder,
		EarlierSessions: f.Case.History.Sessions, Command: t.Command, Output: f.Case.History.Output, From: t.From,
	}
	if call := f.Diagnosis.Guilty; call != nil {
		r.Guilty = &session.Hold{Session: call.Session, Kind: call.Kind, Number: call.Number}
	}
	if t.OnKernel() {
		r.FileSystem = t.FileSystem
	}
	return r
}

func describe(t *target.Target, f *explore.Finding) crashresult.Violation {
	violation := crashresult.Violation{
		Invariant: string(f.Violation.Invariant), Signature: f.Violation.Signature, Message: f.Violation.Message,
		Needs: f.Needs(t), Assumes: f.Assumes(), Occurrences: 1, Operations: f.Operations.Operations(),
		Timeline: timeline(t, f.Operations.Topics, f.History, f.Violation.Message),

		Cause: f.Diagnosis.Cause, Explanation: f.Diagnosis.Told(), Site: f.Diagnosis.Site(), Trace: f.Diagnosis.Trace(f.History),
		Severity: crashresult.SeverityOf(f.Violation.Signature), Faults: diagnosis.Faults(f.History), AtStake: f.History.Stake().Messages,
		ShrinkingCutShort: f.ShrinkingCutShort,
	}
	violation.SeenOnRealDisks = violation.Needs == string(disk.Linux) && len(violation.Assumes) == 0
	return violation
}

// Read loads a replay file and checks that it makes sense.
func Read(path string) (*File, error) {
	r, err := resultfile.Read[File](path, kindReplay)
	if err != nil {
		return nil, err
	}
	if err := r.validate(); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &r, nil
}

func (r *File) validate() error {
	if r.Folder == nil {
		return errors.New(`"folder" is missing`)
	}
	if err := target.CheckNames(r.Faults, r.Disk); err != nil {
		return err
	}
	if r.EarlierSessions < 0 || r.Guilty != nil && r.Guilty.Session < 0 {
		return errors.New(`"earlier_sessions" or "guilty" has a negative count`)
	}
	if r.Command != nil {
		return r.validateCommand()
	}
	promise, err := driver.ParsePromise(r.Promise)
	if err != nil {
		return err
	}
	if err := r.Operations.Validate(r.Then); err != nil {
		return fmt.Errorf(`"operations": %w`, err)
	}
	if slices.ContainsFunc(r.Then, func(s scenario.Session) bool { return s.End == scenario.Power }) {
		return errors.New(`"then" cannot cut the power`)
	}
	if _, err := property.Check(property.Rules{Promise: promise, Topics: r.Operations.Topics}, r.History); err != nil {
		return fmt.Errorf(`"history": %w`, err)
	}
	return nil
}

func (r *File) validateCommand() error {
	if err := r.Command.Validate(); err != nil {
		return fmt.Errorf(`"command": %w`, err)
	}
	if err := r.Operations.ValidateCommand(); err != nil {
		return fmt.Errorf(`"operations": %w`, err)
	}
	if len(r.Then) > 1 || len(r.Then) == 1 && (!r.Then[0].RunsProgram() || r.Then[0].End == scenario.Power) {
		return errors.New(`"then" can only run the program`)
	}
	if !slices.ContainsFunc(r.History, isStoresEvent) {
		return nil
	}
	return errors.New(`"history" has an event that no command can have`)
}

func isStoresEvent(e property.Event) bool {
	faults := []property.Kind{property.Killed, property.PowerCut, property.SyncFailed, property.WriteFailed, property.CallFailed}
	return session.CommandEventText(e) == "" && !slices.Contains(faults, e.Kind)
}

func (r *File) testCase() explore.TestCase {
	history := session.History{Events: r.History, Sessions: r.EarlierSessions, Output: r.Output}
	for _, losses := range r.Losses {
		history.Effects = append(history.Effects, session.FaultEffect{Losses: losses})
	}
	return explore.TestCase{Scenario: &r.Operations, Folder: r.Folder, History: history, Sessions: r.Then, Isolated: true}
}

// readableBy reports whether the saved folder is in this store's format.
func (r *File) readableBy(t *target.Target) bool {
	bothRocketMQ := t.Claims(store.RocketMQFormat) && slices.Contains(r.Claims, string(store.RocketMQFormat))
	return t.Hello.Name == r.DriverName || bothRocketMQ
}

// Keep writes the crashed folder to dir, which must be new or empty.
func (r *File) Keep(dir string) error {
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		return fmt.Errorf("--keep: %s is not empty", dir)
	}
	if err := r.Folder.WriteTo(dir); err != nil {
		return fmt.Errorf("--keep: %w", err)
	}
	return nil
}
