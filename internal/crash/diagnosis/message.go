package diagnosis

import (
	"bytes"
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/faults/supervisor"
	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/internal/crash/session"
	"example.com/commitlab/property"
)

// This file follows a lost message's bytes, to tell whether the disk lost them or the store did.

// lostMessage is a message that the store had to keep, and one place where it lay.
type lostMessage struct {
	sentAt int // The index of its event.

	// promisedBy is a word for what bound the store, and promise is the same as a clause.
	promisedBy, promise string

	file         string // It is empty if the bytes were not found.
	offset, size int64
}

func (m lostMessage) fileOr(loss disk.Loss) string { return cmp.Or(m.file, loss.File) }

var promises = map[string]string{
	"acknowledged": "the message was acknowledged",
	"synced":       "a Sync returned after the message was acknowledged",
	"read":         "a consumer was given the message",
	"recovered":    "a recovery served the message",
}

func (c *caseFile) lostMessage() (Diagnosis, bool) {
	m, marker := c.identify(c.Violation.Lost)
	spared := c.hadCut() && (m.sentAt > c.cutAt || c.recoveredFromCut())
	var places []lostMessage
	if spared {
		places = m.in(c.Folder, marker)
	} else {
		live := cmp.Or(c.cut.Live, c.Folder)
		places = m.in(live, marker)
		// A recovery is right to drop the whole of a batch whose end was lost.
		for _, place := range slices.Concat(places, c.endOfBatch(m, live)) {
			if i := slices.IndexFunc(c.losses, func(loss disk.Loss) bool { return c.takes(loss, place) }); i >= 0 {
				return c.blameLoss(i, place), true
			}
		}
	}
	if _, detail := c.signature(); detail == "expired-offset-forgotten" {
		return Diagnosis{}, false // The store was free to delete these bytes. It is their offset that it had to keep.
	}
	if onDisk := m.in(c.Folder, marker); len(onDisk) > 0 && c.After != nil && len(m.in(c.After, marker)) == 0 {
		if d, found := c.cutOff(onDisk[0]); found {
			return d, true
		}
	}
	switch {
	case len(places) > 0:
		return Diagnosis{}, false
	case len(c.losses) > 0 && !spared && !c.keepsBodiesPlain():
		return c.neverSynced(c.losses[0], m), true
	case c.hadCut():
		return Diagnosis{}, false
	}
	return c.notInFiles(m), true
}

// recoveredFromCut reports whether a recovery passed between the cut and the violation. That
// one had every message that the store owed, so the cut took none, however near it came.
func (c *caseFile) recoveredFromCut() bool {
	between := session.History{Events: c.History.Events[c.cutAt : len(c.History.Events)-1]}
	return between.Has(property.Recovered)
}

// blameLoss is for a message that was taken by the loss with this index. Under the linux
// model a lost name takes all later ones with it. So if the shrunk state still lacks an
// earlier name, it is that one which the store could not do without.
func (c *caseFile) blameLoss(index int, m lostMessage) Diagnosis {
	first, taker := c.losses[0], c.losses[index]
	if index == 0 || !losesName(first) || !losesName(taker) || c.cut.State != c.Shrunk {
		return c.neverSynced(taker, m)
	}
	return Diagnosis{
		Cause: cause(folderNeverSynced, session.FileKind(first.File)),
		Explanation: fmt.Sprintf("The folder %s was not synced, so the cut took a name (%s) and those that came after it, yet %s.",
			path.Dir(first.File), first, m.promise),
		Guilty: callAt(c.History.Calls, c.madeBy(first)), files: []string{first.File, m.file},
	}
}

// identify returns what the history says of a message, and bytes by which to find it in a file.
func (c *caseFile) identify(content property.Message) (m lostMessage, marker []byte) {
	m.promisedBy = c.Violation.Obligation
	m.promise, m.size = promises[m.promisedBy], int64(content.Size)
	for at, event := range c.History.Events {
		if i := slices.Index(event.Messages, content); i >= 0 {
			m.sentAt, marker = at, scenario.Marker(event.Append+i, content.Size)
		}
	}
	return m, marker
}

// endOfBatch returns the places of the last message in m's batch. Finding them means reading
// the whole folder, so it returns none if that is m itself, or if there is no loss to take it.
func (c *caseFile) endOfBatch(m lostMessage, folder *disk.Folder) []lostMessage {
	sent := c.History.Events[m.sentAt]
	if len(c.losses) == 0 || len(sent.Messages) == 0 || sent.Messages[len(sent.Messages)-1] == c.Violation.Lost {
		return nil
	}
	return m.lastOf(sent, folder)
}

// lastOf returns a copy of m for each file that has an append's last message.
func (m lostMessage) lastOf(sent property.Event, folder *disk.Folder) []lostMessage {
	last := len(sent.Messages) - 1
	m.size = int64(sent.Messages[last].Size)
	return m.in(folder, scenario.Marker(sent.Append+last, sent.Messages[last].Size))
}

// keepsBodiesPlain reports whether any message at all can be found in the store's files.
// If not, the store may encode them, and not finding one says nothing.
func (c *caseFile) keepsBodiesPlain() bool {
	const mostTried = 8
	tried := 0
	for _, event := range slices.Backward(c.History.Events[:c.cutAt]) {
		if event.Kind != property.Sent || tried == mostTried {
			continue
		}
		tried++
		if len(lostMessage{}.in(c.cut.Live, scenario.Marker(event.Append, event.Messages[0].Size))) > 0 {
			return true
		}
	}
	return false
}

// in returns a copy of m for each file that has the marker.
func (m lostMessage) in(folder *disk.Folder, marker []byte) (places []lostMessage) {
	for _, name := range folder.Files() {
		file, _ := folder.File(name)
		for _, extent := range file.Extents() {
			if i := bytes.Index(file.Bytes(extent.Offset, extent.Length), marker); i >= 0 {
				m.file, m.offset = name, extent.Offset+int64(i)
				places = append(places, m)
				break
			}
		}
	}
	return places
}

// takes reports whether a loss takes the message. A log is read from its start, so
// that includes a loss before it, in its own file or in an earlier one of the same kind beside it.
func (c *caseFile) takes(loss disk.Loss, m lostMessage) bool {
	const trailerBytes = 64 // A record goes on a little after its body.
	switch {
	case loss.Kind == disk.LostRemoval, loss.Kind == disk.LostMode:
		return false
	case loss.File == m.file && loss.Offset < m.offset+m.size:
		return true
	case loss.File == m.file:
		// What one call wrote may have one checksum. What a later call wrote is the next
		// record, which this one can do without.
		write := callAt(c.History.Calls, c.madeBy(loss))
		if write != nil && write == c.firstWriteOf(m) {
			return true
		}
		return loss.Offset < m.offset+m.size+trailerBytes && (write == nil || write.Offset <= m.offset || write.Length <= trailerBytes)
	case loss.To == m.file, strings.HasPrefix(m.file, loss.File+"/"):
		return true
	}
	return precedes(loss.File, m.file)
}

// precedes reports whether two files are of one log, and in this order.
func precedes(file, other string) bool {
	return path.Dir(file) == path.Dir(other) && session.FileKind(file) == session.FileKind(other) && file < other
}

// firstWriteOf returns the call that put a message in its place, or nil.
func (c *caseFile) firstWriteOf(m lostMessage) *session.Call {
	return callAt(c.History.Calls, slices.IndexFunc(c.History.Calls, func(r session.Record) bool {
		return r.Events > m.sentAt && writes(m.file, m.offset)(r.Call)
	}))
}

// cutOff is for a message that was in the crashed folder, and was gone once the store had opened it.
func (c *caseFile) cutOff(m lostMessage) (Diagnosis, bool) {
	if !c.History.EndsIn(property.Recovered) {
		return Diagnosis{}, false
	}
	i := lastEntered(c.History.Calls, func(call *session.Call) bool {
		switch call.Op {
		case supervisor.Truncate:
			return call.Path == m.file && call.Length <= m.offset
		case supervisor.Write, supervisor.Allocate:
			return call.Path == m.file && call.Offset <= m.offset && m.offset < call.Offset+call.Length
		}
		return is(supervisor.Remove, m.file)(call)
	})
	d := Diagnosis{
		Cause:       cause("cut-by-recovery", session.FileKind(m.file)),
		Explanation: fmt.Sprintf("The message was on the disk, at byte %d of %s, and the recovery cut it off.", m.offset, m.file),
		files:       []string{m.file},
	}
	if i >= 0 && c.History.Calls[i].Phase == session.Recovery {
		d.Guilty = c.History.Calls[i].Call
	}
	if len(c.losses) > 0 {
		d.Explanation += fmt.Sprintf(" What set it off was another loss (%s).", c.losses[0])
		d.files = append(d.files, c.losses[0].File)
	}
	return d, true
}

func (c *caseFile) notInFiles(m lostMessage) Diagnosis {
	if d := c.nothingLost(); d.BlamesAnInterruption() {
		return d
	}
	d := Diagnosis{
		Cause:       c.nothingLost().Cause,
		Explanation: "The disk lost nothing, and the message's bytes were not found in the store's files: it had not written them yet, or had deleted them.",
	}
	i := lastEntered(c.History.Calls, func(call *session.Call) bool { return call.Op == supervisor.Remove || call.Op == supervisor.Truncate })
	if i >= 0 && c.History.Calls[i].Events > m.sentAt {
		d.Guilty = c.History.Calls[i].Call
		d.Explanation += fmt.Sprintf(" The last call that could have deleted them was %s.", d.Guilty)
		d.files = []string{d.Guilty.Path}
	}
	return d
}
