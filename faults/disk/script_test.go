package disk_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/internal/iohook"
	"example.com/commitlab/internal/iohook/feed"
)

const sectorSize = 512

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// A script drives a recorded folder with calls such as "write a 0 8 x", whose
// offsets and lengths count sectors.
type script struct {
	*disk.Recorder
	feed.Feed
	finish func(bool) // of the sync that "begin" began
}

func newScript(t testing.TB) *script {
	recorder := must(disk.NewRecorder(t.TempDir()))
	s := &script{Recorder: recorder, Feed: feed.Of(recorder)}
	t.Cleanup(s.Close)
	return s
}

// run makes the calls, and observes after each.
func (s *script) run(calls string) (moment *disk.Moment) {
	for call := range strings.SplitSeq(calls, ";") {
		check(s.call(append(strings.Fields(call), "", "0", "0")))
		moment = must(s.Observe())
	}
	return moment
}

func (s *script) call(words []string) error {
	path, to := filepath.Join(s.Dir(), words[1]), filepath.Join(s.Dir(), words[2])
	bytesAt := func(i int) int64 {
		sectors, _ := strconv.Atoi(words[i])
		return int64(sectors) * sectorSize
	}
	perform := func(op iohook.Op, do func() error) error {
		return s.Perform(iohook.Call{Op: op, Path: path, To: to, Offset: bytesAt(2), Length: bytesAt(3)}, func(iohook.Call) error { return do() })
	}
	write := func() error {
		file := must(os.OpenFile(path, os.O_WRONLY, 0))
		_, err := file.WriteAt(bytes.Repeat([]byte(words[4]), int(bytesAt(3))), bytesAt(2))
		return errors.Join(err, file.Close())
	}
	switch words[0] {
	case "create":
		return perform(iohook.Create, func() error { return os.WriteFile(path, nil, 0o644) })
	case "mkdir":
		return perform(iohook.Mkdir, func() error { return os.Mkdir(path, 0o755) })
	case "rename":
		return perform(iohook.Rename, func() error { return os.Rename(path, to) })
	case "link":
		return perform(iohook.Rename, func() error { return os.Link(path, to) })
	case "remove":
		return perform(iohook.Remove, func() error { return os.Remove(path) })
	case "truncate":
		return perform(iohook.Truncate, func() error { return os.Truncate(path, bytesAt(2)) })
	case "write":
		return perform(iohook.Write, write)
	case "store": // as through a mapping
		return write()
	case "sync":
		return perform(iohook.Sync, func() error { return nil })
	case "begin":
		s.finish = s.BeginSync(feed.IDOf(must(os.Stat(path))), feed.Scope{})
	case "succeed", "fail":
		s.finish(words[0] == "succeed")
	case "settle":
		s.SyncAll()
	default:
		return fmt.Errorf("no call is named %q", words[0])
	}
	return nil
}

// show gives each directory, and each file as one letter a sector: "d/ d/a=xx..".
func show(folder *disk.Folder) string {
	var words []string
	for _, dir := range folder.Dirs() {
		words = append(words, dir+"/")
	}
	for _, path := range folder.Files() {
		file, _ := folder.File(path)
		word := path + "="
		for sector := range slices.Chunk(file.Bytes(0, file.Size()), sectorSize) {
			word += string(max(sector[0], '.'))
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func showStates(m *disk.Moment, model disk.Model) []string {
	var states []string
	for state := range m.States(model, 1) {
		states = append(states, show(state.Folder()))
	}
	slices.Sort(states)
	return states
}

func worst(m *disk.Moment, model disk.Model) *disk.State {
	for state := range m.States(model, 1) {
		return state
	}
	panic("a moment with no state")
}
