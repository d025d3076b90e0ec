package main

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"example.com/commitlab/internal/rocketmq/fixture"
)

const firstFile = "00000000000000000000"

// twoTopics has 15 messages in each of orders and other.
func twoTopics(t *testing.T) storeFolder {
	f := newFolder(t)
	f.AppendMany("orders", 0, 15)
	f.AppendMany("other", 0, 15)
	f.Close()
	return f
}

func (f storeFolder) damageEntry(topic string) {
	fixture.Flip(f.t, f.file("consumequeue/"+topic+"/0", 0), 11, 1)
}

// moveOut puts a part of the store elsewhere, leaves a link to it, and returns the folder that it is now in.
func (f storeFolder) moveOut(name string) (outside string) {
	outside = f.t.TempDir()
	moved := filepath.Join(outside, "moved")
	fixture.Must(f.t, errors.Join(os.Rename(f.path(name), moved), os.Symlink(moved, f.path(name))))
	return outside
}

func TestQueueIsNotRepairedThroughAnother(t *testing.T) {
	t.Parallel()
	f := twoTopics(t)
	healthy := watchFolder(t, f.path("consumequeue/orders/0"))
	fixture.Must(t, os.Symlink("0", f.path("consumequeue/orders/77")))
	f.wantLeftAlone(exitDamaged, "one and the same")
	f.wantLeftAlone(exitDamaged, "one and the same", "--follow-link", "consumequeue/orders/77")
	f.damageEntry("orders")
	f.repair(exitDamaged, "Repaired in part")
	healthy()

	// Here the folder that looks superfluous is the real one.
	f = twoTopics(t)
	fixture.Must(t, errors.Join(os.Rename(f.path("consumequeue/orders/0"), f.path("consumequeue/orders/9")), os.Symlink("9", f.path("consumequeue/orders/0"))))
	f.wantLeftAlone(exitDamaged, "one and the same")

	f = twoTopics(t)
	fixture.Must(t, os.Symlink("consumequeue", f.path("batchconsumequeue")))
	f.wantLeftAlone(exitDamaged, "")
}

func TestNothingIsWrittenThroughASymbolicLink(t *testing.T) {
	t.Parallel()
	for _, link := range []string{"consumequeue", "consumequeue/orders", "consumequeue/orders/0", "consumequeue/orders/0/" + firstFile} {
		f := twoTopics(t)
		healthy := f.served()
		outside := f.moveOut(link)
		f.wantVerify(exitSound, nil)
		f.damageEntry("orders")
		wantUnchanged := watchFolder(t, outside)
		f.wantLeftAlone(exitDamaged, "link")
		wantUnchanged()
		if strings.HasSuffix(link, firstFile) {
			continue
		}
		undo := f.repair(exitSound, "Repaired", "--follow-link", link)
		f.wantServed(healthy)
		wantExit(t, exitSound, "Restored", "repair", f.dir, "--restore", undo)
		wantUnchanged()
	}
}

func TestLogBehindALinkIsLeftAlone(t *testing.T) {
	t.Parallel()
	f := twoTopics(t)
	f.put("commitlog/notes", "stray")
	fixture.Put(t, f.file("commitlog", 4096), "")
	wantUnchanged := watchFolder(t, f.moveOut("commitlog"))
	f.damageEntry("orders")
	f.repair(exitDamaged, "--follow-link commitlog")
	wantUnchanged()
	f.repair(exitSound, "Repaired", "--commitlog", f.path("commitlog"))
}

func TestSnapshotWithHardLinksKeepsItsBytes(t *testing.T) {
	t.Parallel()
	f, snapshot := twoTopics(t), t.TempDir()
	f.damageEntry("orders")
	link := func(name string) {
		fixture.Must(t, os.Link(f.file("consumequeue/orders/0", 0), filepath.Join(snapshot, name)))
	}
	link("before")
	f.wantLeftAlone(exitDamaged, "is a link")

	fixture.Must(t, os.Remove(filepath.Join(snapshot, "before")))
	wantAsBefore := watchFolder(t, f.dir)
	undo := f.repair(exitSound, "Repaired")
	link("after")
	wantUnchanged := watchFolder(t, snapshot)
	wantExit(t, exitSound, "Restored", "repair", f.dir, "--restore", undo)
	wantAsBefore()
	wantUnchanged()
}

func TestRestoreDoesNotFollowANewLink(t *testing.T) {
	t.Parallel()
	f := twoTopics(t)
	f.damageEntry("orders")
	undo := f.repair(exitSound, "Repaired")
	defer watchFolder(t, f.moveOut("consumequeue/orders"))()
	wantExit(t, exitCannotRun, "nothing was restored", "repair", f.dir, "--restore", undo)
}

func TestOddThingsAreLeftAndTheRestIsRepaired(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		watched string
		do      func(f storeFolder) error
	}{
		"a pipe among the files": {"consumequeue/orders", func(f storeFolder) error {
			return syscall.Mkfifo(f.path("consumequeue/orders/0/-pipe"), 0o600)
		}},
		"a folder with a file's name": {"consumequeue/orders", func(f storeFolder) error {
			second := f.file("consumequeue/orders/0", 200)
			return errors.Join(os.Remove(second), os.Mkdir(second, 0o755))
		}},
		"a link to a disk that is not mounted": {"consumequeue/orders", func(f storeFolder) error {
			f.remove("consumequeue/orders/0")
			return os.Symlink("absent", f.path("consumequeue/orders/0"))
		}},
		"a stray that a numbered link leads to": {"consumequeue/orders", func(f storeFolder) error {
			first := f.file("consumequeue/orders/0", 0)
			return errors.Join(os.Rename(first, f.path("consumequeue/orders/0/data")), os.Symlink("data", first))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			f := twoTopics(t)
			wantMended := watchFolder(t, f.path("consumequeue/other"))
			f.damageEntry("other")
			fixture.Must(t, c.do(f))
			defer watchFolder(t, f.path(c.watched))()
			f.repair(exitDamaged, "Repaired in part")
			wantMended()
		})
	}
}

func TestWhatMayBeTheLogIsNotMovedAside(t *testing.T) {
	t.Parallel()
	for name, replace := range map[string]func(path string) error{
		"compressed":                  func(path string) error { return os.WriteFile(path+".gz", []byte("\x1f\x8b"), 0o644) },
		"on a disk that is not there": func(path string) error { return os.Symlink("absent", path) },
	} {
		t.Run(name, func(t *testing.T) {
			f := storeFolder{t: t, dir: fixture.Mixed(t, 0)}
			first := f.file("commitlog", 0)
			fixture.Must(t, errors.Join(os.Remove(first), replace(first)))
			f.wantLeftAlone(exitDamaged, "Stopped")
		})
	}
}

func TestFoldersOfOthersAreNotEmptied(t *testing.T) {
	t.Parallel()
	f, home := twoTopics(t), t.TempDir()
	fixture.Put(t, filepath.Join(home, "notes"), "mine")
	defer watchFolder(t, home)()
	f.wantLeftAlone(exitDamaged, "has no log file", "--commitlog", f.path("commitlog")+","+home)
	f.put("consumequeue/lost+found/#1234", "what fsck found")
	f.wantLeftAlone(exitSound, "the plan is empty")
}

func TestNewFilesLookLikeTheStoresOwn(t *testing.T) {
	t.Parallel()
	f := twoTopics(t)
	eachPath := func(do func(path string, info fs.FileInfo) error) {
		fixture.Must(t, filepath.Walk(f.dir, func(path string, info fs.FileInfo, err error) error {
			if err != nil || path == f.dir { // which stays root's, as a mount point does
				return err
			}
			return do(path, info)
		}))
	}
	owner := os.Geteuid()
	if owner == 0 {
		owner = 3000
	}
	modes := map[bool]fs.FileMode{false: 0o660, true: 0o770} // by whether it is a folder
	eachPath(func(path string, info fs.FileInfo) error {
		return errors.Join(os.Chown(path, owner, -1), os.Chmod(path, modes[info.IsDir()]))
	})
	fixture.Must(t, os.Chmod(f.dir, 0o777)) // or the broker could not make its abort file there
	f.remove("consumequeue/orders")
	f.repair(exitSound, "Repaired")
	eachPath(func(path string, info fs.FileInfo) error {
		if user := int(info.Sys().(*syscall.Stat_t).Uid); user != owner || info.Mode().Perm() != modes[info.IsDir()] {
			t.Errorf("%s belongs to %d, with mode %v", path, user, info.Mode())
		}
		return nil
	})
}

func TestTextFromAFolderIsEscaped(t *testing.T) {
	t.Parallel()
	const hostile = "::error::\x1b[2J\r\n::error::\u202e"
	f := newFolder(t)
	f.ListTopics("orders", hostile[:9])
	f.Append(fixture.Message{Topic: hostile, Tag: hostile, Body: []byte(hostile), Light: []string{"%LMQ%" + hostile}})
	f.AppendMany("orders", 0, 1)
	f.Close()
	f.Delete("%LMQ%" + hostile)
	f.put("commitlog/"+hostile, "stray")
	for _, c := range []struct {
		code int
		args []string
	}{
		{exitDamaged, []string{"verify"}},
		{exitDamaged, []string{"verify", "--json"}},
		{exitSound, []string{"dump", "--bodies"}},
		{exitSound, []string{"dump", "--log", "--json", "--bodies"}},
		{exitUndecided, []string{"repair", "--apply", "--undo", t.TempDir()}},
	} {
		for line := range strings.Lines(wantExit(t, c.code, "error", append(c.args, f.dir)...)) {
			if strings.ContainsAny(line, "\x1b\r\u202e") || strings.HasPrefix(strings.TrimSpace(line), "::") {
				t.Errorf("%q printed %q", c.args, line)
			}
		}
	}
}
