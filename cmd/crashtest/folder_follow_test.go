package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/commitlab/internal/rocketmq/fixture"
)

func TestFollowedLinkNeverLeadsIntoTheRestOfTheStore(t *testing.T) {
	t.Parallel()
	const link = "consumequeue/orders/77"
	for _, target := range []string{"../../commitlog", "../../config", "../../timerlog", "../../index/inner", "../.."} {
		t.Run(target, func(t *testing.T) {
			f := twoTopics(t)
			f.ListTopics("orders", "other")
			f.put("timerlog/"+firstFile, "timers")
			f.put("index/inner/notes", "keys")
			fixture.Must(t, os.Symlink(target, f.path(link)))
			defer watchFolder(t, f.dir)()
			f.repair(exitDamaged, "leads into or above", "--follow-link", link)
		})
	}
}

func TestFollowedFolderMustLookLikeTheStoresOwn(t *testing.T) {
	t.Parallel()
	for name, content := range map[string]string{"notes": "mine", firstFile: strings.Repeat("\x00\x00\x00\x01", 50)} {
		f, home := twoTopics(t), t.TempDir()
		fixture.Put(t, filepath.Join(home, name), content)
		fixture.Must(t, os.Symlink(home, f.path("consumequeue/orders/77")))
		wantUnchanged := watchFolder(t, home)
		f.wantLeftAlone(exitDamaged, "nothing in it", "--follow-link", "consumequeue/orders/77")
		wantUnchanged()
	}

	// An empty folder has nothing to lose.
	f := twoTopics(t)
	healthy := f.served()
	f.remove("consumequeue/orders/0")
	fixture.Must(t, os.Symlink(t.TempDir(), f.path("consumequeue/orders/0")))
	f.repair(exitSound, "Repaired", "--follow-link", "consumequeue/orders/0")
	f.wantServed(healthy)
}

func TestFilesBehindALinkDoNotResizeTheOthers(t *testing.T) {
	t.Parallel()
	f, elsewhere := twoTopics(t), t.TempDir()
	for start := int64(0); start < 1000; start += 100 {
		fixture.Put(t, filepath.Join(elsewhere, filepath.Base(f.file("commitlog", start))), strings.Repeat("\x00", 100))
	}
	fixture.Must(t, os.Symlink(elsewhere, f.path("consumequeue/orders/77")))
	f.wantLeftAlone(exitDamaged, "--queue-file-size")
}

func TestWhatALinkDependsOnStaysAndNoRemedyRemovesTheLink(t *testing.T) {
	t.Parallel()
	const log = "commitlog/" + firstFile
	for name, c := range map[string]struct{ link, kept, target string }{
		"a log file":   {log, "commitlog/keep", "keep"},
		"a queue file": {"consumequeue/orders/0/" + firstFile, "consumequeue/orders/0/keep", "keep"},
		"a queue":      {"consumequeue/orders/0", "consumequeue/orders/9", "9"},
		"a table":      {"config/topics.json", "commitlog/topics", "../commitlog/topics"},
		"by two links": {log, "kept", "hop"},
	} {
		t.Run(name, func(t *testing.T) {
			f := twoTopics(t)
			f.ListTopics("orders", "other")
			healthy := f.served()
			fixture.Must(t, errors.Join(os.Rename(f.path(c.link), f.path(c.kept)), os.Symlink(c.target, f.path(c.link))))
			if c.target == "hop" {
				fixture.Must(t, os.Symlink("../kept", f.path("commitlog/hop")))
			}
			f.wantLeftAlone(exitDamaged, "Replace the link with a copy")

			copied := f.path("copy")
			if content, err := os.ReadFile(f.path(c.link)); err == nil {
				fixture.Put(t, copied, string(content))
			} else {
				fixture.Must(t, os.CopyFS(copied, os.DirFS(f.path(c.link))))
			}
			fixture.Must(t, errors.Join(os.Remove(f.path(c.link)), os.Rename(copied, f.path(c.link))))
			f.repair(exitSound, "Repaired, and verified")
			f.wantServed(healthy)
		})
	}
}
