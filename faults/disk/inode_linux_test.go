package disk_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"example.com/commitlab/faults/disk"
)

// throughJSON writes a folder out as a replay would, and returns where.
func throughJSON(t *testing.T, folder *disk.Folder) (string, *disk.Folder) {
	var decoded disk.Folder
	check(json.Unmarshal(must(json.Marshal(folder)), &decoded))
	dir := filepath.Join(t.TempDir(), "state")
	check(decoded.WriteTo(dir))
	t.Cleanup(func() { check(disk.RemoveAll(dir)) })
	return dir, &decoded
}

func TestAStateKeepsLinksModesAndSpecialFiles(t *testing.T) {
	s := newScript(t)
	check(unix.Mknod(s.path("socket"), unix.S_IFSOCK|0o700, 0))
	check(unix.Mkfifo(s.path("pipe"), 0o600))
	s.run("mkdir d; create a; write a 0 1 x; link a d/b; chmod a 666; symlink d/relative ../a; chmod d 500; chmod . 700")
	t.Cleanup(func() { check(os.Chmod(s.path("d"), 0o700)) })
	check(os.Symlink(s.path("d/b"), s.path("absolute")))
	must(s.Observe()) // finds the name that nobody announced
	folder := worst(s.run("syncfs"), disk.Posix).Folder()
	dir, _ := throughJSON(t, folder)

	var got []string
	check(filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		target, _ := os.Readlink(path)
		got = append(got, strings.ReplaceAll(fmt.Sprint(must(entry.Info()).Mode(), " ", path, " ", target), dir, "$"))
		return err
	}))
	want := []string{
		"drwx------ $ ", "-rw-rw-rw- $/a ", "Lrwxrwxrwx $/absolute $/d/b", "dr-x------ $/d ", "-rw-rw-rw- $/d/b ",
		"Lrwxrwxrwx $/d/relative ../a", "prw------- $/pipe ", "Srwx------ $/socket ",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if !os.SameFile(must(os.Stat(dir+"/a")), must(os.Stat(dir+"/d/b"))) {
		t.Error("the hard links have been split")
	}
	if must(disk.ReadFolder(dir)).Digest() != folder.Digest() {
		t.Error("the folder reads back otherwise")
	}
	if shown := show(must(folder.With("a", disk.File{}))); shown != "d/ a= d/b=" {
		t.Errorf("emptying one of two links gives %s", shown)
	}
}

func TestOnlyFsyncSavesAMode(t *testing.T) {
	for sync, want := range map[string][]fs.FileMode{"sync a 0 1": {0o600, 0o640}, "sync a": {0o600}} {
		moment := newScript(t).run("create a; chmod a 640; write a 0 1 o; syncfs; chmod a 600; " + sync)
		for _, model := range []disk.Model{disk.Linux, disk.Posix} {
			var modes []fs.FileMode
			for state := range moment.States(model, 1) {
				dir, _ := throughJSON(t, state.Folder())
				modes = append(modes, must(os.Stat(dir+"/a")).Mode())
			}
			slices.Sort(modes)
			if !slices.Equal(modes, want) {
				t.Errorf("after %q, %s allows %v", sync, model, modes)
			}
		}
	}
}

func TestWrittenZerosOutliveACut(t *testing.T) {
	dir, folder := throughJSON(t, newScript(t).run("create a; write a 0 1 .").Live())
	s := scriptOf(t, must(disk.NewRecorderOf(dir, folder)))
	got := showStates(s.run("rename a b; write b 0 1 x; sync b 0 1"), disk.Linux)
	if diff := cmp.Diff([]string{"a=x", "b=x"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestWhatCannotBeHeldIsAnError(t *testing.T) {
	for want, disturb := range map[string]func(s *script){
		"symbolic link": func(s *script) { check(os.Symlink("../elsewhere", s.path("link"))) },
		"1 TiB": func(s *script) {
			check(errors.Join(os.WriteFile(s.path("a"), nil, 0o644), os.Truncate(s.path("a"), 1<<40+1)))
		},
		"replaced": func(s *script) { check(errors.Join(os.Remove(s.Dir()), os.Mkdir(s.Dir(), 0o755))) },
	} {
		s := newScript(t)
		disturb(s)
		_, err := s.Observe()
		if !errors.Is(err, disk.ErrCannotHold) || !strings.Contains(err.Error(), want) {
			t.Errorf("want an error about %q, got %v", want, err)
		}
	}
	s := newScript(t)
	s.Close()
	if _, err := s.Observe(); err == nil || !strings.Contains(err.Error(), "closed") {
		t.Errorf("a closed recorder gave %v", err)
	}
}

func TestAFullScratchDiskIsOurOwnTrouble(t *testing.T) {
	folder := newScript(t).run("create a; write a 0 800 x").Live()
	dir := t.TempDir()
	resize := func(flags uintptr, size int64) error {
		return unix.Mount("tmpfs", dir, "tmpfs", flags, fmt.Sprint("size=", size))
	}
	if err := resize(0, folder.Footprint()/2); err != nil {
		t.Skip("cannot mount a small tmpfs: ", err)
	}
	defer func() { check(unix.Unmount(dir, unix.MNT_DETACH)) }()
	if err := folder.WriteTo(dir + "/state"); !errors.Is(err, disk.ErrNoSpace) {
		t.Errorf("got %v", err)
	}
	check(disk.RemoveAll(dir + "/state"))
	check(resize(unix.MS_REMOUNT, folder.Footprint()))
	if err := folder.WriteTo(dir + "/state"); err != nil {
		t.Errorf("its footprint is not enough: %v", err)
	}
}

func TestAStoreThatGaveUpRootGetsItsFilesBack(t *testing.T) {
	const user, group = 65534, 65533
	s := newScript(t)
	s.run("mkdir d; create d/a; symlink b d/a; create ours")
	for _, name := range []string{".", "d", "d/a", "b"} {
		if err := os.Lchown(s.path(name), user, group); err != nil {
			t.Skip("cannot give a file away: ", err)
		}
	}
	dir, _ := throughJSON(t, must(s.Observe()).Live())
	for _, name := range []string{".", "d", "d/a", "b", "ours"} {
		var stat unix.Stat_t
		check(unix.Lstat(filepath.Join(dir, name), &stat))
		if theirs := stat.Uid == user && stat.Gid == group; theirs == (name == "ours") {
			t.Errorf("%s belongs to %d:%d", name, stat.Uid, stat.Gid)
		}
	}
}
