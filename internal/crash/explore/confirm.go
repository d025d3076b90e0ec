package explore

import (
	"context"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/property"
)

// Confirm reports whether a violation shows again in a fresh process. Drivers are
// reused for speed, so without this one that misbehaves on its hundredth folder
// would be blamed for the crash that made that folder.
func (e *Explorer) Confirm(ctx context.Context, f *Finding) (bool, error) {
	e.sessions.EndProcesses()
	if f.Violation.Invariant == property.Opens {
		// If the store cannot open an empty folder either, the machine is at fault.
		if _, err := e.Check(ctx, TestCase{Scenario: f.Case.Scenario, Folder: &disk.Folder{}}); err != nil {
			return false, err
		}
	}
	for range f.Case.Tries() {
		again, err := e.Check(ctx, f.Case)
		if err != nil {
			return false, err
		}
		if again.sameAs(f) {
			return true, nil
		}
	}
	return false, nil
}

// sameAs reports whether f, which may be nil, is the same violation as other.
func (f *Finding) sameAs(other *Finding) bool {
	return f != nil && f.Violation.Signature == other.Violation.Signature
}
