package repair

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"example.com/commitlab/internal/iohook"
	"example.com/commitlab/internal/resultfile"
	"example.com/commitlab/internal/rocketmq/ondisk"
	"example.com/commitlab/internal/rocketmq/verify"
)

// An undo folder has a subfolder for each run, with numbered copies and a
// manifest. The store is not touched before the manifest is durable, so a run
// without one is ignored. Of two records of a path, the earlier is the original.
const (
	runPrefix    = "run-"
	manifestName = "manifest.json"
	manifestKind = "undo"
)

type manifest struct {
	resultfile.Header
	Store       name       `json:"store"`
	LogDirs     []name     `json:"log_dirs,omitempty"`
	LogFileSize int64      `json:"log_file_size"`
	LogEnd      int64      `json:"log_end"`
	RecordsEnd  int64      `json:"records_end"`
	Originals   []original `json:"originals"`
}

// original is what a path was before a run.
type original struct {
	Path     name        `json:"path"`             // relative to the store, unless outside it
	Folder   name        `json:"folder,omitempty"` // where its folder really was, with links resolved
	Was      was         `json:"was"`
	Copy     string      `json:"copy,omitempty"` // beside the manifest
	Digest   string      `json:"digest,omitempty"`
	Length   int64       `json:"length,omitempty"`
	Link     name        `json:"link,omitempty"`
	Mode     fs.FileMode `json:"mode,omitempty"`
	User     int         `json:"user,omitempty"`
	Group    int         `json:"group,omitempty"`
	Modified time.Time   `json:"modified,omitzero"`
}

// checkPlace refuses a path that a link now leads elsewhere than when it was saved.
func (o original) checkPlace(path string) error {
	folder, err := resolve(filepath.Dir(path))
	if err == nil && o.Folder != "" && folder != string(o.Folder) {
		return fmt.Errorf("%s was in %s, and a link now leads to %s instead", path, o.Folder, folder)
	}
	return err
}

type was string

const (
	wasAbsent  was = "absent"
	wasFile    was = "file"
	wasShorter was = "shorter" // a log file, of which only the length changes
	wasFolder  was = "folder"
	wasLink    was = "link"
)

// name is a path that survives JSON even if it is not UTF-8.
type name string

func (n name) MarshalText() ([]byte, error) {
	return []byte((&url.URL{Path: string(n)}).EscapedPath()), nil
}

func (n *name) UnmarshalText(text []byte) error {
	path, err := url.PathUnescape(string(text))
	*n = name(path)
	return err
}

type undoFolder struct {
	disk       disk
	dir, store string // both resolved
	storeAs    string // as the caller names it
	runs       int
	originals  map[string]original // by resolved path, with Copy a full path

	lastCreated []string // the paths that the last run with a manifest was to create
}

// openUndo reads the earlier runs in dir, and checks that they belong to the store as it is now.
func openUndo(ctx context.Context, store, dir string, storeFolders []string) (u *undoFolder, err error) {
	u = &undoFolder{disk: disk{iohook.For(store)}, storeAs: store, originals: map[string]original{}}
	u.store, err = resolve(store)
	if err != nil {
		return nil, err
	}
	u.dir, err = resolve(dir)
	if err != nil {
		return nil, err
	}
	for _, guarded := range append([]string{store}, storeFolders...) {
		if root, err := resolve(guarded); err != nil || within(root, u.dir) {
			return nil, errors.Join(err, fmt.Errorf("the undo folder %s must lie outside %s", dir, guarded))
		}
	}
	entries, err := os.ReadDir(u.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		number, err := strconv.Atoi(strings.TrimPrefix(entry.Name(), runPrefix))
		if entry.Name() == "lost+found" {
			continue
		} else if err != nil || entry.Name() != runName(number) {
			return nil, fmt.Errorf("%s holds %q: an undo folder must be new, empty, or from an earlier repair of this store", dir, entry.Name())
		}
		u.runs = max(u.runs, number)
		if err := u.readRun(ctx, filepath.Join(u.dir, entry.Name())); err != nil {
			return nil, err
		}
	}
	return u, nil
}

func runName(number int) string { return fmt.Sprintf("%s%06d", runPrefix, number) }

// resolve makes a path absolute and free of links, as far as it exists.
func resolve(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	resolved, err := filepath.EvalSymlinks(path)
	if isAbsent(err) {
		resolved, err = resolve(filepath.Dir(path))
		resolved = filepath.Join(resolved, filepath.Base(path))
	}
	return resolved, err
}

func within(root, path string) bool {
	relative, err := filepath.Rel(root, path)
	return err == nil && filepath.IsLocal(relative)
}

func (u *undoFolder) readRun(ctx context.Context, run string) error {
	m, err := resultfile.Read[manifest](filepath.Join(run, manifestName), manifestKind)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if string(m.Store) != u.store {
		return fmt.Errorf("%s is from a repair of %s, and this store is %s", u.dir, m.Store, u.store)
	}
	if err := u.checkLogEnd(ctx, m); err != nil {
		return err
	}
	return u.adopt(run, m)
}

func (u *undoFolder) adopt(run string, m manifest) error {
	u.lastCreated = nil
	for _, o := range m.Originals {
		path := string(o.Path)
		if filepath.IsLocal(path) {
			path = filepath.Join(u.store, path)
		} else if !slices.Contains(m.LogDirs, name(filepath.Dir(path))) {
			return fmt.Errorf("%s names %q, which is no part of the store", filepath.Join(run, manifestName), path)
		}
		if o.Was == wasAbsent {
			u.lastCreated = append(u.lastCreated, path)
		}
		if _, earlier := u.originals[path]; !earlier {
			o.Copy = filepath.Join(run, filepath.Base(o.Copy))
			u.originals[path] = o
		}
	}
	return nil
}

// checkLogEnd refuses saved files that are older than the log: putting them
// back would take the entries of newer messages away. It looks from the last
// record on, since a broker may write over a blank that follows it.
func (u *undoFolder) checkLogEnd(ctx context.Context, m manifest) error {
	settings := ondisk.Options{LogFileSize: max(0, m.LogFileSize)}
	for _, dir := range m.LogDirs {
		settings.LogDirs = append(settings.LogDirs, string(dir))
	}
	folder, err := ondisk.Open(u.store, settings)
	if err != nil {
		return err
	}
	return folder.Scan(ctx, max(0, m.RecordsEnd), func(r *ondisk.Record) (more bool, err error) {
		if r.Flaw == ondisk.Sound || r.Position != m.LogEnd || folder.Log.Start() > m.LogEnd {
			return false, fmt.Errorf("the log has grown since the repair that %s records, so those files no longer fit it; "+
				"a new repair needs a new undo folder", u.dir)
		}
		return false, nil
	})
}

// save adds a run with the present state of every path that the plan changes.
func (u *undoFolder) save(ctx context.Context, plan *Plan, logDirs []string) error {
	log := plan.report.Log
	m := manifest{
		Header:      resultfile.NewHeader(manifestKind),
		Store:       name(u.store),
		LogFileSize: log.FileSize,
		LogEnd:      log.End,
		RecordsEnd:  log.RecordsEnd,
	}
	for _, dir := range logDirs {
		absolute, err := filepath.Abs(dir)
		if err != nil {
			return err
		}
		m.LogDirs = append(m.LogDirs, name(absolute))
	}
	run := filepath.Join(u.dir, runName(u.runs+1))
	for _, dir := range missingDirs(run) {
		if err := u.disk.mkdir(dir, 0o700); err != nil {
			return err
		}
	}
	for _, step := range withFolders(plan.Steps) {
		o, err := u.saveOne(step, filepath.Join(run, strconv.Itoa(len(m.Originals))))
		if err := errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		m.Originals = append(m.Originals, o)
	}
	if err := u.commit(run, m); err != nil {
		return err
	}
	return u.adopt(run, m)
}

// withFolders adds a step for each folder that must be made, and keeps the first step for a path.
func withFolders(steps []Step) (all []Step) {
	seen := map[string]bool{}
	for _, step := range steps {
		for _, path := range append(missingDirs(filepath.Dir(step.Path)), step.Path) {
			if !seen[path] {
				seen[path] = true
				all = append(all, Step{Action: step.Action, Path: path})
			}
		}
	}
	return all
}

func (u *undoFolder) saveOne(step Step, copyPath string) (o original, err error) {
	o = original{Path: name(verify.Relative(u.storeAs, step.Path)), Was: wasAbsent}
	folder, err := resolve(filepath.Dir(step.Path))
	if err != nil {
		return o, err
	}
	o.Folder = name(folder)
	info, err := os.Lstat(step.Path)
	if isAbsent(err) {
		return o, nil
	} else if err != nil {
		return o, err
	}
	o.Mode, o.Modified = info.Mode(), info.ModTime()
	o.User, o.Group = ownerOf(info)
	switch {
	case info.IsDir():
		o.Was = wasFolder
	case info.Mode()&fs.ModeSymlink != 0 && (step.Action == MoveAside || step.Action == Remove):
		link, err := os.Readlink(step.Path)
		o.Was, o.Link = wasLink, name(link)
		return o, err
	case !info.Mode().IsRegular():
		return o, fmt.Errorf("%s is not a regular file", step.Path)
	case step.Action == Extend:
		o.Was, o.Length = wasShorter, info.Size()
	default:
		o.Was, o.Length = wasFile, info.Size()
		o.Copy = filepath.Base(copyPath)
		if err := u.disk.create(copyPath, 0o600); err != nil {
			return o, err
		}
		o.Digest, err = u.disk.copySparse(step.Path, copyPath, o.Length)
		if err != nil {
			return o, err
		}
		return o, u.disk.sync(copyPath)
	}
	return o, nil
}

func (u *undoFolder) commit(run string, m manifest) error {
	data, err := json.MarshalIndent(m, "", "  ")
	if err != nil {
		return err
	}
	final := filepath.Join(run, manifestName)
	partial := final + ".partial"
	return inOrder(
		func() error { return u.disk.create(partial, 0o600) },
		func() error { return u.disk.write(partial, 0, data) },
		func() error { return u.disk.sync(partial) },
		func() error { return u.disk.sync(run) }, // the copies' names, before the manifest's
		func() error { return u.disk.rename(partial, final) },
		func() error { return u.disk.sync(run) },
		func() error { return u.syncAncestors(run) },
	)
}

func inOrder(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// syncAncestors covers the folders that this or a killed run has made. One
// that may not be read was made by neither.
func (u *undoFolder) syncAncestors(path string) error {
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if unix.Access(filepath.Dir(path), unix.R_OK|unix.W_OK) != nil {
			return nil
		}
		if err := u.disk.sync(filepath.Dir(path)); err != nil {
			return err
		}
	}
	return nil
}

// makeDurable syncs every path that this or an earlier run has changed, and its folder.
func (u *undoFolder) makeDurable() error {
	paths := map[string]bool{}
	for path := range u.originals {
		paths[path] = true
		paths[filepath.Dir(path)] = true
	}
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		// A stray link that was put back may lead anywhere, even to a pipe that would never open.
		if u.originals[path].Was == wasLink && isLink(path) {
			continue
		}
		if _, err := os.Stat(path); isAbsent(err) {
			continue
		}
		if err := u.disk.sync(path); err != nil {
			return err
		}
	}
	return nil
}

// unfinished returns a test for the folders that the last run set out to create. A repair
// changes the very evidence that it went by: once some queues are back, the others no longer
// look as if all had been lost. If nothing that the run made is there, it was undone or
// never began, and has no say.
func (u *undoFolder) unfinished() func(dir string) bool {
	planned, begun := map[string]bool{}, false
	for _, path := range u.lastCreated {
		planned[path] = true
		_, err := os.Lstat(path)
		begun = begun || err == nil
	}
	return func(dir string) bool {
		return begun && planned[filepath.Join(u.store, verify.Relative(u.storeAs, dir))]
	}
}
