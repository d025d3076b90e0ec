package diagnosis

import (
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/faults/supervisor"
	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/internal/crash/scenario"
	"example.com/commitlab/internal/crash/session"
	"example.com/commitlab/property"
)

var message = property.Message{Hash: 1, Size: 20}

// historyOf reads a history from words. "write log" is a call, "return" ends the latest
// sync, "fail" fails the latest call, "short" cuts it short, "during P" sets the phase, and
// anything else is an event. The message lies at byte 100 of log-7, and each write covers it.
func historyOf(steps string) session.History {
	ops := map[string]supervisor.Op{
		"write": supervisor.Write, "sync": supervisor.Sync, "create": supervisor.Create, "rename": supervisor.Rename,
		"truncate": supervisor.Truncate, "remove": supervisor.Remove, "read": supervisor.Read, "open": supervisor.Open,
	}
	var h session.History
	var latest, latestSync *session.Call
	phase := "write"
	record := func(call *session.Call, stage session.Stage) {
		h.Calls = append(h.Calls, session.Record{Call: call, Stage: stage, Events: len(h.Events)})
	}
	for step := range strings.SplitSeq(steps, ", ") {
		words := append(strings.Fields(step), "", "")
		switch op := ops[words[0]]; {
		case op != 0:
			latest = &session.Call{Op: op, Syscall: words[0], Path: words[1], To: words[2], Phase: phase, Session: h.Sessions, Thread: 40 + int(op)}
			if op == supervisor.Write {
				latest.Offset, latest.Length = 90, 50
			}
			if op == supervisor.Sync {
				latestSync = latest
			}
			record(latest, session.Entered)
		case step == "return":
			record(latestSync, session.Returned)
		case words[0] == "during":
			phase = words[1]
		case step == "fail", step == "short":
			record(latest, session.Failed)
			h.Calls[len(h.Calls)-1].Short = step == "short"
			kind := property.CallFailed
			if latest.Op == supervisor.Sync {
				kind = property.SyncFailed
			}
			h.Events = append(h.Events, property.Event{Kind: kind, Detail: latest.String() + " failed"})
		case step == "sent":
			h.Events = append(h.Events, property.Event{Kind: property.Sent, Append: 1, Messages: []property.Message{message}})
		default:
			h.Events = append(h.Events, property.Event{Kind: property.Kind(words[0]), Append: 1, LostFailedSync: words[1] == "of-failed-pages"})
			if words[0] == "power-cut" || words[0] == "killed" {
				phase = session.Recovery
				h.Sessions++
			}
		}
	}
	h.Sessions++
	return h
}

func folderWithTheMessage(t *testing.T) *disk.Folder {
	t.Helper()
	folder, err := new(disk.Folder).With("log-7", disk.File{}.Overwritten(100, scenario.Marker(1, message.Size)))
	if err != nil {
		t.Fatal(err)
	}
	return folder
}

const lost, hole, forgotten = "durable/acknowledged-lost/power", "dense/hole", "stable/expired-offset-forgotten"

func page(file string) []disk.Loss {
	return []disk.Loss{{Kind: disk.LostPage, File: file, Offset: 90, Length: 50}}
}

func name(file string) []disk.Loss { return []disk.Loss{{Kind: disk.LostName, File: file}} }

// example is a history, and the diagnosis that it should get.
type example struct {
	steps, signature string
	losses           []disk.Loss
	cause, says      string
	guilty           supervisor.Op
}

func TestEachMistakeHasItsOwnCause(t *testing.T) {
	check(t, []example{
		{"sent, write log-7, acknowledged, power-cut", lost, page("log-7"), "never-synced:log-N:acknowledged", "were never synced", supervisor.Write},
		{
			"sent, sync log-7, write log-7, return, acknowledged, power-cut", lost, page("log-7"),
			"written-during-sync:log-N:acknowledged", "already in flight", supervisor.Sync,
		},
		{
			"sent, sync log-7, write log-7, acknowledged, return, power-cut", lost, page("log-7"),
			"never-synced:log-N:acknowledged", "were never synced", supervisor.Write,
		},
		{
			"sent, sync log-7, write log-7, return, sync log-8, return, acknowledged, power-cut", lost, page("log-7"),
			"never-synced:log-N:acknowledged", "were never synced", supervisor.Write,
		},
		{
			"sent, sync log-7, write log-7, return, acknowledged, sync log-8, return, power-cut", lost, page("log-7"),
			"written-during-sync:log-N:acknowledged", "already in flight", supervisor.Sync,
		},
		{
			"sent, sync log-7, return, write log-7, acknowledged, power-cut", lost, page("log-7"),
			"never-synced:log-N:acknowledged", "were never synced", supervisor.Write,
		},
		{
			"sent, create log-7, write log-7, sync log-7, return, acknowledged, power-cut", lost, name("log-7"),
			"folder-never-synced:log-N", "but the folder . was not", supervisor.Create,
		},
		{
			"create new, rename new state, sent, create log-7, write log-7, acknowledged, power-cut", lost,
			[]disk.Loss{{Kind: disk.LostRename, File: "new", To: "state"}, {Kind: disk.LostName, File: "log-7"}},
			"folder-never-synced:new", "and those that came after it", supervisor.Rename,
		},
		{
			"sent, write log-7, sync log-7, return, acknowledged, power-cut, truncate log-7, recovered", lost, page("index"),
			"cut-by-recovery:log-N", "The message was on the disk", supervisor.Truncate,
		},
		{
			"write new, rename new state, power-cut", "opens/bad-state", page("state"),
			"renamed-before-sync:state", "before its bytes were synced", supervisor.Rename,
		},
		{"write index, power-cut", hole, page("index"), "unsynced:index:dense", "not yet synced", supervisor.Write},
		{"write index, power-cut", "seen-stays/read-lost", page("index"), "unsynced:index:durable", "not yet synced", supervisor.Write},
		{"write index, power-cut", "stable/recovered-lost", page("index"), "unsynced:index:durable", "not yet synced", supervisor.Write},
		{"write index, power-cut", "stable/dropped-returned", page("index"), "unsynced:index:stable", "not yet synced", supervisor.Write},
		{"sent, acknowledged, expiring, killed, truncate log-7, recovered", forgotten, nil, "nothing-lost:stable", "The disk lost nothing", 0},
		{"write index, create state, power-cut", hole, append(name("state"), page("index")...), "unsynced:index:dense", "a second loss", supervisor.Write},
		{"sent, acknowledged, killed", hole, nil, "nothing-lost:dense", "The disk lost nothing", 0},
		{"create log-7, create index, sync ., power-cut", hole, name("index"), "nothing-lost:dense", "no sync would help", supervisor.Create},
		{"create index, write log-7, power-cut", hole, name("index"), "unsynced:index:dense", "not yet synced", supervisor.Create},
		{"create index, acknowledged, power-cut", hole, name("index"), "unsynced:index:dense", "not yet synced", supervisor.Create},
	})
}

func caseOf(t *testing.T, steps, signature string, losses []disk.Loss) *caseFile {
	t.Helper()
	e := Evidence{Violation: property.Violation{Signature: signature}, History: historyOf(steps), Folder: folderWithTheMessage(t)}
	if signature == lost || signature == forgotten {
		e.Violation.Lost, e.Violation.Obligation = message, "acknowledged"
	}
	if strings.Contains(steps, "truncate") {
		e.After = &disk.Folder{}
	}
	file := newCase(e)
	if losses != nil {
		file.cutAt = slices.IndexFunc(e.History.Events, func(e property.Event) bool { return e.Kind == property.PowerCut })
		file.losses, file.cut.Live = losses, e.Folder
	}
	return file
}

func check(t *testing.T, examples []example) {
	t.Helper()
	for _, c := range examples {
		d := caseOf(t, c.steps, c.signature, c.losses).diagnose()
		var guilty supervisor.Op
		if d.Guilty != nil {
			guilty = d.Guilty.Op
		}
		if d.Cause != c.cause || !crashresult.IsCause(d.Cause) || !strings.Contains(d.Explanation, c.says) || guilty != c.guilty {
			t.Errorf("%s:\ngot %s, blaming %v: %s\nwant %s, which says %q", c.steps, d.Cause, d.Guilty, d.Explanation, c.cause, c.says)
		}
	}
}

func TestAForgottenOffsetHasTheCauseOfALostMessage(t *testing.T) {
	for _, signature := range []string{"durable/synced-lost/power", forgotten} {
		file := caseOf(t, "sent, write log-7, acknowledged, expiring, power-cut", signature, page("log-7"))
		file.Violation.Lost, file.Violation.Obligation = message, "synced"
		if d := file.diagnose(); d.Cause != "never-synced:log-N:synced" || !strings.Contains(d.Explanation, "a Sync returned") {
			t.Errorf("%s: got %s: %s", signature, d.Cause, d.Explanation)
		}
	}
}

func TestAnEarlierCutIsNotBlamedForWhatCameThroughIt(t *testing.T) {
	const written, thenLost = "sent, write log-7, acknowledged, write log-3, power-cut", ", recovered, expiring, killed, recovered"
	for _, c := range []struct {
		steps, signature, file, cause string
		mayNeedNoLoss                 bool
	}{
		{written + ", recovered", lost, "log-3", "never-synced:log-N:acknowledged", false},
		{written + ", killed, recovered", lost, "log-3", "never-synced:log-N:acknowledged", false},
		{written + thenLost, lost, "log-3", "earlier-cut:durable", true},
		{written + thenLost, forgotten, "log-3", "earlier-cut:stable", true},
		{"write new, rename new hint, power-cut" + thenLost, hole, "hint", "renamed-before-sync:hint", true},
	} {
		file := caseOf(t, c.steps, c.signature, page(c.file))
		file.cut.State = &disk.State{} // It is not the state that was shrunk.
		d := file.diagnose()
		if d.Cause != c.cause || slices.Contains(d.Causes(), file.nothingLost().Cause) != c.mayNeedNoLoss {
			t.Errorf("%s: got %q, want %s", c.steps, d.Causes(), c.cause)
		}
	}
}

func TestALostFolderIsNamedAfterTheFileInIt(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, fstest.MapFS{"queues/7/index-0": {}, "queues-old": {}}); err != nil {
		t.Fatal(err)
	}
	live, err := disk.ReadFolder(dir)
	if err != nil {
		t.Fatal(err)
	}
	file := caseFile{cut: session.FaultEffect{Live: live}}
	for _, lost := range []string{"queues", "queues/7", "queues/7/index-0"} {
		if got := file.kindMissed(name(lost)[0]); got != "queues/#/index-#" {
			t.Errorf("for %s: got %s", lost, got)
		}
	}
}

func TestARefusalHasOneCauseWhateverFollowsIt(t *testing.T) {
	refusal := property.Event{Kind: property.Unavailable, Detail: "refused an append: the segment is sealed"}
	for _, events := range [][]property.Event{{refusal}, {refusal, {Kind: property.Refused}}} {
		e := Evidence{Violation: property.Violation{Signature: "live/refused-an-append-the-segment"}, History: session.History{Events: events}}
		if got := Of(e).Cause; got != "nothing-lost:live/the-segment-is-sealed" {
			t.Errorf("with %d events: got %s", len(events), got)
		}
	}
}

func TestAnyFileNameMakesACauseThatCanBeListed(t *testing.T) {
	if got := cause("never-synced", session.FileKind("my topic/#:ü-12")); !crashresult.IsCause(got) {
		t.Errorf("got %q", got)
	}
}

func TestAnErrorThatMayBeInnocentIsNotBlamedOutright(t *testing.T) {
	d := Diagnosis{Cause: "error-mishandled:sync:log", Explanation: "Ignored.", Simpler: []Diagnosis{{Explanation: "Never synced."}}}
	if told := d.Told(); !strings.Contains(told, "not shown") || !strings.HasSuffix(told, "Never synced.") {
		t.Errorf("got %q", told)
	}
	d.Simpler = nil
	if told := d.Told(); told != "Ignored." {
		t.Errorf("got %q", told)
	}
}

func TestATraceShowsASyncInFlightBetweenTheAnswers(t *testing.T) {
	history := historyOf("read log-7, sent, sync log-7, write log-7, return, acknowledged, sync index, return, killed")
	var got []string
	for _, line := range (Diagnosis{Guilty: history.Calls[1].Call}).Trace(history) {
		got = append(got, strings.Repeat("!", map[bool]int{true: 1}[line.Guilty])+strings.Repeat(">", line.Thread)+line.Text)
	}
	want := []string{"!>sync log-7", ">>write log-7, bytes 90 to 139", ">that sync of log-7 returns", "message 1 acknowledged", ">sync index", "killed "}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestALongTraceKeepsTheGuiltyCallAndTheEnd(t *testing.T) {
	filler := strings.Repeat("write log-7, write index, ", 200)
	history := historyOf(filler + "truncate log-7, " + filler + "killed")
	trace := Diagnosis{Guilty: history.Calls[400].Call, files: []string{"log-7"}}.Trace(history)
	guilty := slices.IndexFunc(trace, func(line crashresult.TraceLine) bool { return line.Guilty })
	other := slices.ContainsFunc(trace, func(line crashresult.TraceLine) bool { return strings.Contains(line.Text, "index") })
	if len(trace) > mostLines || guilty < 0 || other || trace[len(trace)-1].Text != "killed " {
		t.Errorf("got %+v", trace)
	}
}

func TestAKillStandsInForAFailedOpenAtTheChangeBeforeIt(t *testing.T) {
	earlier, remove := &session.Call{Op: supervisor.Write}, &session.Call{Op: supervisor.Remove, Session: 1}
	read, open := &session.Call{Op: supervisor.Read, Session: 1}, &session.Call{Op: supervisor.Open, Session: 1}
	later := &session.Call{Op: supervisor.Sync, Session: 1}
	history := session.History{Calls: []session.Record{{Call: earlier}, {Call: read}, {Call: remove}, {Call: open}, {Call: later}}}
	for failed, want := range map[*session.Call]*session.Call{open: remove, later: later, read: nil, nil: nil} {
		if got := (Diagnosis{Failed: failed}).KillInPlaceOfError(history); got != want {
			t.Errorf("for %v the kill is at %v, want %v", failed, got, want)
		}
	}
}

func TestARefusalThatEndsInTheWordLostIsNoLostMessage(t *testing.T) {
	if got := Of(Evidence{Violation: property.Violation{Signature: "opens/index-is-lost"}}).Cause; got != "nothing-lost:opens/index-is-lost" {
		t.Errorf("got %s", got)
	}
}
