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
// offsets and lengths count sectors. The letter "." writes zeros.
type script struct {
	*disk.Recorder
	feed.Feed
	finish func(bool) // of the sync that "begin" began
}

// newScript announces its calls, as the supervisor does.
func newScript(t testing.TB) *script {
	s := newUnannouncedScript(t)
	s.Announce()
	return s
}

// newUnannouncedScript leaves the recorder to read the whole folder at each change.
func newUnannouncedScript(t testing.TB) *script {
	dir := filepath.Join(t.TempDir(), "folder")
	check(os.Mkdir(dir, 0o755))
	return scriptOf(t, must(disk.NewRecorder(dir)))
}

func scriptOf(t testing.TB, recorder *disk.Recorder) *script {
	t.Cleanup(recorder.Close)
	return &script{Recorder: recorder, Feed: feed.Of(recorder)}
}

// run makes the calls, and observes after each.
func (s *script) run(calls string) (moment *disk.Moment) {
	for call := range strings.SplitSeq(calls, ";") {
		s.runUnobserved(call)
		moment = must(s.Observe())
	}
	return moment
}

func (s *script) runUnobserved(calls string) {
	for call := range strings.SplitSeq(calls, ";") {
		check(s.call(append(strings.Fields(call), "", "0", "0")))
	}
}

func (s *script) path(name string) string { return filepath.Join(s.Dir(), name) }

func (s *script) id(name string) feed.FileID { return feed.IDOf(must(os.Stat(s.path(name)))) }

func (s *script) call(words []string) error {
	name, path, to := words[1], s.path(words[1]), s.path(words[2])
	bytesAt := func(i int) int64 {
		sectors, _ := strconv.Atoi(words[i])
		return int64(sectors) * sectorSize
	}
	offset, length := bytesAt(2), bytesAt(3)
	write := func(letter string) error {
		file := must(os.OpenFile(path, os.O_WRONLY, 0))
		_, err := file.WriteAt(bytes.Repeat([]byte(strings.ReplaceAll(letter, ".", "\x00")), int(length)), offset)
		return errors.Join(err, file.Close())
	}
	switch words[0] {
	case "create":
		create := func() error { return os.WriteFile(path, nil, 0o644) }
		if _, err := os.Stat(path); err == nil {
			return s.ChangeFile(s.id(name), feed.Change{Kind: feed.Truncate}, create)
		}
		return s.ChangeNames(create, path)
	case "mkdir":
		return s.ChangeNames(func() error { return os.Mkdir(path, 0o755) }, path)
	case "rename":
		return s.ChangeNames(func() error { return os.Rename(path, to) }, path, to)
	case "link":
		return s.ChangeNames(func() error { return os.Link(path, to) }, to)
	case "symlink":
		return s.ChangeNames(func() error { return os.Symlink(words[2], path) }, path)
	case "remove":
		return s.ChangeNames(func() error { return os.Remove(path) }, path)
	case "truncate":
		return s.ChangeFile(s.id(name), feed.Change{Kind: feed.Truncate}, func() error { return os.Truncate(path, offset) })
	case "chmod":
		mode := os.FileMode(must(strconv.ParseUint(words[2], 8, 9)))
		return s.ChangeFile(s.id(name), feed.Change{Kind: feed.Chmod}, func() error { return os.Chmod(path, mode) })
	case "punch": // of sectors that the file has, where zeros read as a hole would
		return s.ChangeFile(s.id(name), feed.Change{Kind: feed.PunchHole, Offset: offset, Length: length}, func() error { return write(".") })
	case "write":
		defer s.BeginWrite(s.id(name), offset, length)()
		return write(words[4])
	case "store": // through a mapping that lasts no longer
		defer s.MapWritable(s.id(name))()
		return write(words[4])
	case "sneak": // by a call that nobody announces
		return write(words[4])
	case "map":
		s.MapWritable(s.id(name))
	case "evict":
		s.BypassCache(s.id(name))()
	case "evicting": // in a call that has not returned
		s.BypassCache(s.id(name))
	case "adopt":
		s.Adopt(path)
	case "sync":
		s.BeginSync(s.id(name), feed.Scope{Offset: offset, Length: length, DataOnly: length != 0})(true)
	case "begin":
		s.finish = s.BeginSync(s.id(name), feed.Scope{})
	case "succeed", "fail":
		s.finish(words[0] == "succeed")
	case "syncfs":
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
