package verify

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/kballard/go-shellquote"

	"example.com/commitlab/internal/rocketmq/ondisk"
)

// --follow-link says that a link leads to a folder of this store alone. A user can be
// wrong about that, and repair would then take all that lies there for strays. So this
// file checks what the folder can show: that the link leads to no other part of the
// store, and that what lies behind it is what its name says.

// brokerFolders are those that a broker keeps in its store, besides the log's.
var brokerFolders = []string{
	ondisk.Simple.Tree(), ondisk.Batch.Tree(), "consumequeue_ext", "config", "index", "timerlog", "compaction", "rocksdbstore", "kvStore",
}

// part is a folder of the store, and where it really lies.
type part struct{ path, real string }

// realPath returns an absolute path without links, or "" if path leads nowhere.
func realPath(path string) string {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return ""
	}
	resolved, _ := filepath.EvalSymlinks(absolute)
	return resolved
}

// isWithin reports whether path is dir or lies below it, going by their names.
func isWithin(path, dir string) bool {
	relative, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(relative)
}

func (c *checker) listParts() (parts []part) {
	paths := append([]string{c.Folder.Dir, c.Folder.Log.Dir}, c.Settings.LogDirs...)
	for _, name := range brokerFolders {
		paths = append(paths, c.inStore(name))
	}
	for _, q := range c.Folder.Queues {
		paths = append(paths, filepath.Dir(q.Dir), q.Dir)
	}
	for _, path := range paths {
		if resolved := realPath(path); resolved != "" {
			parts = append(parts, part{filepath.Clean(path), resolved})
		}
	}
	return parts
}

// overlapping returns another part of the store that dir leads into or above, or "".
func (g *guard) overlapping(dir string) string {
	if g.parts == nil {
		g.parts = g.c.listParts()
	}
	target := realPath(dir)
	for _, other := range g.parts {
		leadsAbove := isWithin(other.real, target) && !isWithin(other.path, dir)
		leadsInto := isWithin(target, other.real) && !isWithin(dir, other.path) && !isWithin(other.path, dir)
		if leadsAbove || leadsInto && other.real != g.parts[0].real { // the store may hold folders of the user's own
			return other.path
		}
	}
	return ""
}

// checkLink checks a symbolic link that stands in a folder's place.
func (g *guard) checkLink(link string) string {
	remedy, known := g.byLink[link]
	if !known {
		remedy = g.judgeLink(link)
		g.byLink[link] = remedy
	}
	return remedy
}

func (g *guard) judgeLink(link string) string {
	name := g.name(link)
	if !isFolder(link) {
		return fmt.Sprintf("%s is a symbolic link that leads to no folder. Mount its disk, or put the folder back, and verify again. "+
			"Remove the link only if that folder is gone for good.", name)
	}
	isOwn, isEmpty := g.inspect(link)
	const removeLink = "Remove the link, and nothing that it leads to. Then verify again, before any start."
	if other := g.overlapping(link); other != "" {
		remedy := "Nothing that the store serves depends on it. " + removeLink
		if isOwn {
			remedy = remedyUnshare
		}
		return fmt.Sprintf("%s leads into or above %s, so the two have one and the same files, and repair does not follow it. %s", name, g.name(other), remedy)
	}
	if !isOwn && !isEmpty {
		return fmt.Sprintf("%s leads to a folder with nothing in it that matches this store's log, so repair does not follow it. "+
			"Point the link at the right folder, or at an empty one, and keep what this one holds. Then verify again, before any start.", name)
	}
	if !slices.Contains(g.c.FollowLinks, name) {
		return fmt.Sprintf("Repair changes nothing through the symbolic link %s. If it leads to a folder of this store alone, "+
			"and not of the store that this one was copied from, run `crashtest repair` with --follow-link %s.", name, shellquote.Join(name))
	}
	return ""
}

// inspect reports whether the folder behind a link has the log or entries that fit it, and whether it has no files at all.
func (g *guard) inspect(link string) (isOwn, isEmpty bool) {
	c := g.c
	isBehind := func(path string) bool { return isWithin(path, link) }
	hasLog := slices.ContainsFunc(c.Folder.Log.Files, func(file ondisk.File) bool { return isBehind(file.Path) })
	isOwn = hasLog && c.Records > 0
	isEmpty = !hasLog && !slices.ContainsFunc(c.Folder.Log.Strays, isBehind) && !slices.ContainsFunc(c.Folder.Ignored, isBehind)
	for _, s := range c.queues {
		if !isBehind(s.Dir) {
			continue
		}
		isOwn = isOwn || s.served || s.source.Expired.Valid() || c.wasBeingRebuilt(s)
		isEmpty = isEmpty && len(s.Files) == 0 && len(s.Strays) == 0
	}
	return isOwn, isEmpty
}

// isSizeFromForeignFiles reports whether only files that repair does not trust speak for the size of a kind of queue file.
func (g *guard) isSizeFromForeignFiles(kind ondisk.Kind) bool {
	if foreign, known := g.foreignSize[kind]; known {
		return foreign
	}
	size := g.c.Folder.QueueSize(kind)
	isWitness := func(file ondisk.File) bool { return file.Length == size.Bytes }
	hasOwnWitness := slices.ContainsFunc(g.c.queues, func(s *queueState) bool {
		return s.Kind == kind && slices.ContainsFunc(s.Files, isWitness) && (s.served || g.checkFolders(s.Dir) == "")
	})
	g.foreignSize[kind] = size.Given == 0 && size.Witnesses > 0 && !hasOwnWitness
	return g.foreignSize[kind]
}

// linkedFiles returns the symbolic links among the files that a broker loads besides its log and queues.
func (c *checker) linkedFiles() (links []string) {
	for _, name := range []string{".", "config", "index", "timerlog"} {
		entries, _ := listFolder(c.inStore(name)) // one that cannot be listed has been reported
		for _, entry := range entries {
			path := c.inStore(name, entry.Name())
			if entry.Type()&os.ModeSymlink != 0 && !isFolder(path) {
				links = append(links, path)
			}
		}
	}
	return links
}
