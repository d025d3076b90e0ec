package crash

import (
	"errors"
	"fmt"
	"slices"

	"example.com/commitlab/faults/disk"
	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/internal/driver"
	"example.com/commitlab/internal/resultfile"
	"example.com/commitlab/internal/version"
	"example.com/commitlab/property"
	"example.com/commitlab/store"
)

const kindReplay = "replay"

// Replay is a saved violation. A threaded store is not repeatable from a seed,
// so it holds the crash state itself as well as the operations that led there.
type Replay struct {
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

	Violation crashresult.Violation `json:"violation"`

	// Operations lead from an empty folder to the violation. Repeats says that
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
}

func newReplay(s *subject, f *failure, repeats bool) *Replay {
	r := &Replay{
		Header: resultfile.NewHeader(kindReplay), Version: version.String(),
		Store: s.spec.Name, DriverName: s.hello.Name, StoreVersion: s.hello.Version, Promise: string(s.promise),
		Options: s.options, Settings: s.offer().Settings, Claims: s.offer().Claims, Faults: s.faults, Disk: s.disk,
		Violation: describe(s, f), Operations: f.operations, Repeats: repeats,
		History: f.trial.past.history, Losses: f.trial.past.losses(), Then: f.trial.sessions, Folder: f.trial.folder,
	}
	if s.disk == DiskKernel {
		r.FileSystem = s.fileSystem
	}
	return r
}

func describe(s *subject, f *failure) crashresult.Violation {
	return crashresult.Violation{
		Invariant: string(f.Invariant), Signature: f.Signature, Needs: f.past.needs(s), Message: f.Message,
		Occurrences: 1, Operations: f.operations.Operations(), Timeline: tell(f.operations.Topics, f.past, f.Message),
	}
}

// ReadReplay loads a replay file and checks that it makes sense.
func ReadReplay(path string) (*Replay, error) {
	r, err := resultfile.Read[Replay](path, kindReplay)
	if err != nil {
		return nil, err
	}
	if err := r.validate(); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &r, nil
}

func (r *Replay) validate() error {
	if r.Folder == nil {
		return errors.New(`"folder" is missing`)
	}
	promise, err := driver.ParsePromise(r.Promise)
	if err != nil {
		return err
	}
	if err := checkFaults(r.Faults, r.Disk); err != nil {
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

func (r *Replay) trial() trial {
	t := trial{folder: r.Folder, past: past{history: r.History}, sessions: r.Then}
	for _, losses := range r.Losses {
		t.past.blows = append(t.past.blows, blow{losses: losses})
	}
	return t
}

// readableBy reports whether the saved folder is in this store's format.
func (r *Replay) readableBy(s *subject) bool {
	return s.hello.Name == r.DriverName || s.claims(store.RocketMQFormat) && slices.Contains(r.Claims, string(store.RocketMQFormat))
}
