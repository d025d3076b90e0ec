package diagnosis

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/faults/supervisor"
	"example.com/commitlab/internal/crash/session"
	"example.com/commitlab/property"
)

// This file ties what a power cut lost to the system calls that made the change.

// undone says which calls make the change that a loss undoes, unless it is a loss of data.
var undone = map[string][]supervisor.Op{
	disk.LostName:    {supervisor.Create, supervisor.Mkdir},
	disk.LostRename:  {supervisor.Rename},
	disk.LostRemoval: {supervisor.Remove},
	disk.LostResize:  {supervisor.Truncate, supervisor.Allocate},
	disk.LostHole:    {supervisor.Allocate},
	disk.LostMode:    {},
}

func losesData(loss disk.Loss) bool { return undone[loss.Kind] == nil }

func losesName(loss disk.Loss) bool {
	return loss.Kind == disk.LostName || loss.Kind == disk.LostRename
}

const folderNeverSynced = "folder-never-synced"

// beforeCut returns the calls that came before the power cut that matters.
func (c *caseFile) beforeCut() []session.Record {
	calls := c.History.Calls
	end := slices.IndexFunc(calls, func(r session.Record) bool { return r.Events > c.cutAt })
	if end < 0 {
		return calls
	}
	return calls[:end]
}

// lastEntered returns the index of the last of the calls that fits, or -1.
func lastEntered(calls []session.Record, fits func(*session.Call) bool) int {
	for i, record := range slices.Backward(calls) {
		if record.Stage == session.Entered && fits(record.Call) {
			return i
		}
	}
	return -1
}

func callAt(calls []session.Record, i int) *session.Call {
	if i < 0 {
		return nil
	}
	return calls[i].Call
}

func is(op supervisor.Op, file string) func(*session.Call) bool {
	return func(call *session.Call) bool { return call.Op == op && call.Path == file }
}

func writes(file string, offset int64) func(*session.Call) bool {
	return func(call *session.Call) bool {
		return is(supervisor.Write, file)(call) && call.Offset <= offset && offset < call.Offset+call.Length
	}
}

// madeBy returns the index of the call whose change was lost. Writing through a mapping takes none.
func (c *caseFile) madeBy(loss disk.Loss) int {
	return lastEntered(c.beforeCut(), func(call *session.Call) bool {
		if !losesData(loss) {
			return call.Path == loss.File && slices.Contains(undone[loss.Kind], call.Op)
		}
		return writes(loss.File, loss.Offset)(call)
	})
}

// renamedBeforeSync looks for lost bytes in a file that got its name from a rename, and was not written since.
func (c *caseFile) renamedBeforeSync() (Diagnosis, bool) {
	calls := c.beforeCut()
	for _, loss := range c.losses {
		renamed := lastEntered(calls, func(call *session.Call) bool { return call.Op == supervisor.Rename && call.To == loss.File })
		if !losesData(loss) || renamed < 0 || c.madeBy(loss) > renamed {
			continue
		}
		rename := calls[renamed].Call
		written := lastEntered(calls[:renamed], is(supervisor.Write, rename.Path))
		if written < 0 || lastEntered(calls[:renamed], is(supervisor.Sync, rename.Path)) > written {
			continue
		}
		return Diagnosis{
			Cause:       cause("renamed-before-sync", session.FileKind(loss.File)),
			Explanation: fmt.Sprintf("%s was renamed to %s before its bytes were synced. The new name reached the disk, and the bytes did not.", rename.Path, rename.To),
			Guilty:      rename, files: []string{rename.Path, rename.To},
		}, true
	}
	return Diagnosis{}, false
}

// mishandled is for a loss that no promise covered, and which the store could not bear.
func (c *caseFile) mishandled(loss disk.Loss) Diagnosis {
	if c.isCommand() {
		return c.commandLoss(loss)
	}
	return Diagnosis{
		Cause: cause("unsynced", c.kindMissed(loss), c.symptom()),
		Explanation: fmt.Sprintf("The cut took a change that was not yet synced (%s). Either the store relied on it too soon, or its recovery does not allow for losing it.",
			loss),
		Guilty: callAt(c.History.Calls, c.madeBy(loss)), files: []string{loss.File},
	}
}

// mishandledLosses picks one loss of a shrunk state. Lost bytes come first: a name that must
// be lost with them mostly just sets the store back to a time when it needed those bytes.
// Under the linux model one lost name takes all later ones with it, so of names the first matters.
func (c *caseFile) mishandledLosses() Diagnosis {
	bytes := slices.IndexFunc(c.losses, losesData)
	if bytes <= 0 || c.isCommand() {
		d := c.mishandled(c.losses[0])
		if c.mayOnlyHaveSetBack() {
			d.Wider = []string{c.nothingLost().Cause}
		}
		return d
	}
	d := c.mishandled(c.losses[bytes])
	d.Explanation += fmt.Sprintf(" It takes a second loss as well (%s).", c.losses[0])
	d.files = append(d.files, c.losses[0].File)
	return d
}

// kindMissed returns the kind of file that a loss takes from the store. Which of the
// folders above a file lost its name is chance, so a folder stands for the first file in it.
func (c *caseFile) kindMissed(loss disk.Loss) string {
	if loss.Kind == disk.LostName && c.cut.Live != nil {
		for _, name := range c.cut.Live.Files() {
			if strings.HasPrefix(name, loss.File+"/") {
				return session.FileKind(name)
			}
		}
	}
	return session.FileKind(loss.File)
}

// undidOnlyTheLastChange reports whether the cut left just what a kill would have, one call earlier.
func (c *caseFile) undidOnlyTheLastChange() bool {
	if len(c.losses) != 1 || c.cut.State != c.Shrunk || losesData(c.losses[0]) || c.isCommand() {
		return false
	}
	calls, made := c.beforeCut(), c.madeBy(c.losses[0])
	last := lastEntered(calls, func(call *session.Call) bool { return call.Changes() && call.Op != supervisor.Sync })
	if made < 0 || made != last {
		return false
	}
	since := session.History{Events: c.History.Events[calls[made].Events:c.cutAt]}
	return !since.Has(vouching...) && !since.Has(property.Seen, property.Killed)
}

// mayOnlyHaveSetBack reports whether a store refuses a folder whose files and lengths
// are those of an earlier moment. A kill at that moment may well get the same refusal.
func (c *caseFile) mayOnlyHaveSetBack() bool {
	invariant, _ := c.signature()
	if invariant != string(property.Opens) || c.isCommand() || slices.ContainsFunc(c.losses, losesData) {
		return false
	}
	return c.cut.State == nil || c.cut.State.Needs() == disk.Linux // That model keeps such changes in their order.
}

func (c *caseFile) setBack(loss disk.Loss) Diagnosis {
	return Diagnosis{
		Cause: c.nothingLost().Cause,
		Explanation: fmt.Sprintf("The cut undid only the store's last change (%s). A kill just before that change leaves the same, so no sync would help: "+
			"the recovery does not allow for the store stopping there.", loss),
		Guilty: callAt(c.History.Calls, c.madeBy(loss)), files: []string{loss.File},
	}
}

// neverSynced is for a loss that took a message with it, or something that the message needs.
func (c *caseFile) neverSynced(loss disk.Loss, m lostMessage) Diagnosis {
	calls := c.beforeCut()
	file := m.fileOr(loss)
	d := Diagnosis{Cause: cause("never-synced", session.FileKind(file), m.promisedBy), files: []string{file, loss.File}}
	written := lastEntered(calls, writes(file, m.offset))
	if losesData(loss) {
		file, written = loss.File, c.madeBy(loss)
	}
	synced := lastEntered(calls, func(call *session.Call) bool { return is(supervisor.Sync, file)(call) && returned(calls, call) >= 0 })
	bytesWereSynced := synced > written && calls[synced].Events > m.sentAt
	if renamed := lastEntered(calls, func(call *session.Call) bool { return call.Op == supervisor.Rename && call.To == file }); renamed > written {
		bytesWereSynced = lastEntered(calls[:renamed], is(supervisor.Sync, calls[renamed].Path)) >= 0 // They were written under the old name.
	}
	switch {
	case losesName(loss) && bytesWereSynced:
		d.Cause = cause(folderNeverSynced, session.FileKind(loss.File))
		d.Explanation = fmt.Sprintf("The bytes of %s were synced, but the folder %s was not, so the cut took a name: %s.", file, path.Dir(loss.File), loss)
		d.Guilty = callAt(calls, c.madeBy(loss))
	case synced >= 0 && synced < written && c.mayHaveReliedOn(returned(calls, calls[synced].Call), written, m):
		d.Cause = cause("written-during-sync", session.FileKind(file), m.promisedBy)
		d.Explanation = fmt.Sprintf("The lost bytes of %s were written while its last sync was already in flight. A sync covers only what came before it, yet %s.", file, m.promise)
		d.Guilty = calls[synced].Call
	case written < 0 && synced >= 0:
		d.Explanation = fmt.Sprintf("The lost bytes of %s were never synced, yet %s. The last sync of that file came before them, or left them out.", file, m.promise)
		d.Guilty = calls[synced].Call
	default:
		d.Explanation = fmt.Sprintf("The lost bytes of %s were never synced, yet %s.", file, m.promise)
		d.Guilty = callAt(calls, written)
	}
	return d
}

// mayHaveReliedOn reports whether a sync that returned at one index was in flight at a write, and
// could be what the store waited for. It was not if the message was acknowledged before it
// returned, or if the store first went on to sync the next file of the log.
func (c *caseFile) mayHaveReliedOn(ended, written int, m lostMessage) bool {
	calls := c.beforeCut()
	promisedAt := func(i int) bool {
		before := session.History{Events: c.History.Events[:calls[i].Events]}
		return m.promisedBy == "acknowledged" && acknowledges(before, c.History.Events[m.sentAt])
	}
	if ended < written || promisedAt(ended) {
		return false
	}
	for i := written; i < len(calls) && !promisedAt(i); i++ {
		if call := calls[i]; call.Stage == session.Returned && call.Op == supervisor.Sync && precedes(calls[written].Path, call.Path) {
			return false
		}
	}
	return true
}

// returned returns the index at which a sync returned, or -1.
func returned(calls []session.Record, sync *session.Call) int {
	for i, record := range slices.Backward(calls) {
		if record.Call == sync {
			if record.Stage != session.Returned {
				break
			}
			return i
		}
	}
	return -1
}
