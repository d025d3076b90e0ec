package diagnosis

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"example.com/commitlab/faults/supervisor"
	crashresult "example.com/commitlab/internal/crash/result"
	"example.com/commitlab/internal/crash/session"
	"example.com/commitlab/internal/text/units"
	"example.com/commitlab/property"
)

// A trace that is longer than mostLines keeps only the calls on the files that matter,
// and then only so many lines around the guilty call and at the end.
const (
	mostLines    = 40
	aroundGuilty = 10
	atTheEnd     = 16
	mostFrames   = 5
)

// line is a line of a trace, before the lines are chosen.
type line struct {
	call *session.Call
	text string
}

// Trace tells the system calls around the guilty one, between the store's answers and the crashes.
func (d Diagnosis) Trace(history session.History) []crashresult.TraceLine {
	if len(history.Calls) == 0 {
		return nil
	}
	var trace []crashresult.TraceLine
	lines := slices.DeleteFunc(interleave(history), func(l line) bool { return l.call != nil && l.call != d.Guilty && !l.call.Changes() })
	if all := len(lines); all > mostLines && len(d.files) > 0 {
		lines = slices.DeleteFunc(lines, func(l line) bool { return l.call != nil && l.call != d.Guilty && !d.concerns(l.call) })
		if len(lines) < all {
			trace = append(trace, crashresult.TraceLine{Text: "(calls on other files are left out)"})
		}
	}
	guilty := slices.IndexFunc(lines, func(l line) bool { return l.call != nil && l.call == d.Guilty })
	var threads []int
	left := 0
	for i := range lines {
		nearGuilty := guilty >= 0 && max(i-guilty, guilty-i) <= aroundGuilty
		wanted := len(lines) <= mostLines || nearGuilty || i >= len(lines)-atTheEnd
		if !wanted {
			left++
			continue
		}
		if left > 0 {
			trace = append(trace, crashresult.TraceLine{Text: "(" + units.Counted(left, "line") + " left out)"})
			left = 0
		}
		told := crashresult.TraceLine{Text: lines[i].text}
		if call := lines[i].call; call != nil {
			if !slices.Contains(threads, call.Thread) {
				threads = append(threads, call.Thread)
			}
			told.Thread = 1 + slices.Index(threads, call.Thread)
			if !slices.ContainsFunc(lines[:i], func(earlier line) bool { return earlier.call == call }) {
				told.Guilty, told.Stack = call == d.Guilty, stackOf(call)
			}
		}
		trace = append(trace, told)
	}
	return trace
}

// Site returns the file and line of the guilty call, if those are known.
func (d Diagnosis) Site() string {
	if d.Guilty == nil {
		return ""
	}
	frames := d.Guilty.Stack.Frames()
	if len(frames) == 0 {
		return ""
	}
	return frames[0].Site()
}

func stackOf(call *session.Call) (stack []string) {
	frames := call.Stack.Frames()
	for _, frame := range frames[:min(len(frames), mostFrames)] {
		stack = append(stack, frame.String())
	}
	return stack
}

func (d Diagnosis) concerns(call *session.Call) bool {
	return slices.ContainsFunc(d.files, func(file string) bool {
		return call.Path == file || call.To == file || call.Op == supervisor.Sync && call.Path == path.Dir(file)
	})
}

// interleave puts the calls and the events into one order.
func interleave(history session.History) []line {
	var lines []line
	numbers := messageNumbers(history.Events)
	told := 0
	tellEvents := func(upTo int) {
		for ; told < upTo; told++ {
			if text := eventText(history.Events[told], numbers); text != "" {
				lines = append(lines, line{text: text})
			}
		}
	}
	for _, record := range history.Calls {
		tellEvents(record.Events)
		switch {
		case record.Stage == session.Entered:
			lines = append(lines, line{record.Call, callText(record.Call)})
		case record.Stage == session.Returned && (len(lines) == 0 || lines[len(lines)-1].call != record.Call):
			// Most syncs return before anything else happens, and those take one line.
			lines = append(lines, line{record.Call, fmt.Sprintf("that %s of %s returns", record.Syscall, record.Path)})
		}
	}
	tellEvents(len(history.Events))
	return lines
}

func callText(call *session.Call) string {
	text := call.Syscall + " " + call.Path
	switch {
	case call.Op == supervisor.Rename:
		return text + " to " + call.To
	case call.Op == supervisor.Create:
		return text + ", a new file"
	case call.Op == supervisor.Truncate:
		return fmt.Sprintf("%s, to %d bytes", text, call.Length)
	case call.Length > 0:
		return fmt.Sprintf("%s, bytes %d to %d", text, call.Offset, call.Offset+call.Length-1)
	}
	return text
}

// messageNumbers names each append by its messages, which are numbered as the judge does it.
func messageNumbers(events []property.Event) map[int]string {
	names := map[int]string{}
	sent := 0
	for _, event := range events {
		switch count := len(event.Messages); {
		case count == 1:
			names[event.Append] = fmt.Sprintf("message %d", sent+1)
		case count > 1:
			names[event.Append] = fmt.Sprintf("messages %d to %d", sent+1, sent+count)
		}
		sent += len(event.Messages)
	}
	return names
}

var eventTexts = map[property.Kind]string{
	property.Recovered: "the store is open", property.OpenFailed: "the store does not open", property.Closed: "Close returns",
	property.Synced: "Sync returns", property.SyncBegan: "Sync is called", property.SyncEnded: "that Sync returns",
	property.Expiring: "Expire is called", property.Truncating: "Truncate is called", property.Truncated: "Truncate returns",
	property.Damaged: "the folder is damaged",
}

func eventText(event property.Event, numbers map[int]string) string {
	switch event.Kind {
	case property.Acknowledged:
		return numbers[event.Append] + " acknowledged"
	case property.Refused:
		return numbers[event.Append] + " refused"
	case property.Killed:
		if session.IsIdleKill(event) {
			return ""
		}
		return "killed " + event.Detail
	case property.PowerCut:
		return "the power goes " + event.Detail
	case property.SyncFailed, property.WriteFailed, property.CallFailed:
		return event.Detail
	}
	text, _, _ := strings.Cut(session.CommandEventText(event), "\n")
	return cmp.Or(text, eventTexts[event.Kind])
}
