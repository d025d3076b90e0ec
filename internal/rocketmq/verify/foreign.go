package verify

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"

	"example.com/commitlab/internal/rocketmq/ondisk"
)

// A path in the store need not lead to something that is the store's alone. A link
// can lead to another queue, or from a copy of the store back into the original, and
// a hard link shares its bytes with a snapshot. Reading through them is what the broker
// does too. But a write would land in something that nobody asked us to repair, so
// this file withholds every such problem from repair, and says how to free it.

// identity tells whether two paths lead to one file or folder.
type identity struct{ device, inode uint64 }

func identityOf(info fs.FileInfo) identity {
	stat := info.Sys().(*syscall.Stat_t)
	return identity{uint64(stat.Dev), stat.Ino} //nolint:unconvert // Dev is an int32 on macOS
}

// HasOtherNames reports whether a regular file has hard links.
func HasOtherNames(info fs.FileInfo) bool {
	return info.Mode().IsRegular() && info.Sys().(*syscall.Stat_t).Nlink > 1
}

func isLink(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode()&fs.ModeSymlink != 0
}

// guard finds what stands in the way of a change. Each of its checks returns a remedy, or "" if nothing does.
type guard struct {
	c       *checker
	pathsTo map[identity][]string // the numbered files and queue folders that lead to each thing
	byQueue map[*Source]string
	byLink  map[string]string
	parts   []part // listed when first needed; the store's own folder comes first

	foreignSize map[ondisk.Kind]bool
}

// withholdForeign runs last, on every problem that repair would act on.
func (c *checker) withholdForeign() {
	var g *guard
	for i := range c.Problems {
		p := &c.Problems[i]
		if p.Fix == Leave || p.Fix == Stop {
			continue
		}
		if g == nil {
			g = newGuard(c)
		}
		if remedy := g.check(p); remedy != "" {
			p.withhold(remedy)
		}
	}
}

func newGuard(c *checker) *guard {
	g := &guard{c: c, pathsTo: map[identity][]string{}, byQueue: map[*Source]string{}}
	g.byLink, g.foreignSize = map[string]string{}, map[ondisk.Kind]bool{}
	note := func(path string) {
		if info, err := os.Stat(path); err == nil {
			g.pathsTo[identityOf(info)] = append(g.pathsTo[identityOf(info)], path)
		}
	}
	for _, file := range c.Folder.Log.Files {
		note(file.Path)
	}
	for _, link := range c.linkedFiles() {
		note(link)
	}
	for _, q := range c.Folder.Queues {
		note(q.Dir)
		for _, file := range q.Files {
			note(file.Path)
		}
	}
	return g
}

func (g *guard) check(p *Problem) string {
	switch p.Fix {
	case Rebuild:
		remedy, known := g.byQueue[p.Source]
		if !known {
			remedy = g.checkQueue(g.c.state(p.Source.Queue))
			g.byQueue[p.Source] = remedy
		}
		return remedy
	case Extend:
		if remedy := g.checkFolders(filepath.Dir(p.Path)); remedy != "" {
			return remedy
		}
		return g.checkWrite(p.Path)
	}
	if remedy := g.checkFolders(filepath.Dir(p.Path)); remedy != "" {
		return remedy
	}
	return g.checkMove(p.Path)
}

func (g *guard) name(path string) string { return Relative(g.c.Folder.Dir, path) }

// checkFolders checks a folder, and those between it and the store or a log folder that the user named.
func (g *guard) checkFolders(dir string) string {
	if slices.ContainsFunc(g.c.Settings.LogDirs, func(logDir string) bool { return filepath.Clean(logDir) == dir }) {
		return ""
	}
	for ; dir != filepath.Clean(g.c.Folder.Dir) && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		info, err := os.Lstat(dir)
		if err != nil || info.IsDir() || info.Mode().IsRegular() { // a file in a folder's place is a stray
			continue
		}
		if info.Mode()&fs.ModeSymlink == 0 {
			return g.special(dir)
		}
		if remedy := g.checkLink(dir); remedy != "" {
			return remedy
		}
	}
	return ""
}

func (g *guard) special(path string) string {
	return fmt.Sprintf("%s is neither a file nor a folder, and repair could not put it back. Move it out of the store yourself, and verify again.", g.name(path))
}

// checkWrite checks a numbered file whose bytes or length may change.
func (g *guard) checkWrite(path string) string {
	info, err := os.Lstat(path)
	if err != nil || info.Mode().IsRegular() && !HasOtherNames(info) {
		return ""
	}
	return fmt.Sprintf("%s is a link, so a change to it would also change a file elsewhere. Copy its contents to a new file, "+
		"with the same owner and mode, and rename that over the link. Then run `crashtest repair`.", g.name(path))
}

// otherPath returns another numbered file or queue folder that leads to the same thing as path, or "".
func (g *guard) otherPath(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return ""
	}
	for _, other := range g.pathsTo[identityOf(info)] {
		if other != path {
			return other
		}
	}
	return ""
}

// remedyUnshare is safe whichever of two names is the one that the broker needs.
const remedyUnshare = "Do not just remove either name, since the broker may read its data through it. " +
	"Replace the link with a copy of what it leads to (`cp -aL`), and then run `crashtest repair`."

func (g *guard) shared(path, other string) string {
	return fmt.Sprintf("%s and %s are one and the same, through a link or a mount, and repair changes neither through the other. %s",
		g.name(path), g.name(other), remedyUnshare)
}

var topicName = regexp.MustCompile(`^[%|a-zA-Z0-9_-]+$`)

func (g *guard) checkQueue(s *queueState) string {
	dir := g.c.dirToRebuild(&s.source)
	if remedy := g.checkFolders(dir); remedy != "" {
		return remedy
	}
	paths := []string{dir}
	for _, file := range s.Files {
		paths = append(paths, file.Path)
	}
	for _, path := range paths {
		// Of two queues with the same files, those belong to the one whose records they index.
		if other := g.otherPath(path); other != "" && !s.served {
			return g.shared(path, other)
		}
	}
	if g.isSizeFromForeignFiles(s.source.Kind) {
		return "Only files behind a symbolic link have the size that this queue's would get. Run `crashtest repair` with " +
			queueSizeSettings[s.source.Kind].flag + " or --config."
	}
	for _, file := range s.Files {
		if remedy := g.checkWrite(file.Path); remedy != "" {
			return remedy
		}
	}
	for _, path := range s.Strays {
		_, numbered := numberIn(path)
		info, err := os.Lstat(path)
		if numbered && len(filepath.Base(path)) == fileNameLength && err == nil && (info.IsDir() || g.checkMove(path) != "") {
			return fmt.Sprintf("%s has the name of a queue file, and is none. Move it out of the store and keep it. Then run `crashtest repair`.", g.name(path))
		}
	}
	cannotExist := g.c.isUnlisted(s.Topic) || !topicName.MatchString(s.Topic) && !ondisk.IsLightQueue(s.Topic)
	if cannotExist && !s.hasRecords() && s.fault(kindExtra) != nil {
		return "The broker has no such topic, so this folder may be somebody's copy of another queue. Move it out of the store and keep it."
	}
	return ""
}

// checkMove checks a stray, and all that is inside it. A link that no other needs can be moved, since nothing that it leads to changes.
func (g *guard) checkMove(path string) (remedy string) {
	dir := filepath.Dir(path)
	isInDir := func(file ondisk.File) bool { return filepath.Dir(file.Path) == dir }
	isNamedLogDir := slices.ContainsFunc(g.c.Settings.LogDirs, func(logDir string) bool { return filepath.Clean(logDir) == dir })
	if isNamedLogDir && !slices.ContainsFunc(g.c.Folder.Log.Files, isInDir) {
		return fmt.Sprintf("%s has no log file, so it may not be the folder that was meant. If it is one of the log's, move this out of it yourself and keep it.", g.name(dir))
	}
	if isNamedLogDir && slices.ContainsFunc(brokerFolders, func(name string) bool { return isWithin(realPath(dir), realPath(g.c.inStore(name))) }) {
		return fmt.Sprintf("%s is another part of the store, and no folder of the log. Correct --commitlog or storePathCommitLog.", g.name(dir))
	}
	parent, err := os.Stat(dir)
	if err == nil {
		err = filepath.Walk(path, func(inner string, info fs.FileInfo, err error) error {
			if err == nil && remedy == "" {
				remedy = g.checkMoveOne(inner, info, identityOf(parent).device)
			}
			return err
		})
	}
	if err != nil {
		return fmt.Sprintf("Repair could not save it (%v). Move it out of the store yourself, and keep it.", err)
	}
	return remedy
}

func (g *guard) checkMoveOne(path string, info fs.FileInfo, device uint64) string {
	switch {
	case info.Mode()&fs.ModeSymlink != 0:
		// Another link to the same file may lead through this one.
		if other := g.otherPath(path); other != "" && isLink(other) {
			return g.shared(path, other)
		}
	case !info.IsDir() && !info.Mode().IsRegular():
		return g.special(path)
	case info.IsDir() && identityOf(info).device != device:
		return fmt.Sprintf("Another file system is mounted at %s. Unmount it, and verify again.", g.name(path))
	default:
		for _, other := range g.pathsTo[identityOf(info)] {
			// A hard link keeps the bytes when this name goes, and a symbolic link or a mount does not.
			if other != path && (info.IsDir() || isLink(other)) {
				return g.shared(path, other)
			}
		}
	}
	return ""
}
