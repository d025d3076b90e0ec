package disk

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"io/fs"
	"iter"
	"path/filepath"
	"slices"
	"strings"

	"example.com/commitlab/internal/keyed"
)

// Folder is the names and bytes of a folder, held sparsely, with its modes, owners,
// hard links, symbolic links, sockets and named pipes. It is immutable. Its paths are
// relative, with forward slashes. The zero value is an empty folder.
type Folder struct {
	top   inode  // the folder itself; a mode of 0 is the default
	items []item // sorted by path, so a directory precedes what it holds
}

// An item is one name of a folder.
type item struct {
	path string
	node nodeID // shared by hard links; noNode is shared with nothing
	inode
	content
}

func newFolder(top inode, items []item) *Folder {
	slices.SortFunc(items, func(a, b item) int { return strings.Compare(a.path, b.path) })
	return &Folder{top, items}
}

func (f *Folder) topMode() fs.FileMode { return cmp.Or(f.top.mode, defaultDirMode).Perm() }

// withLinks yields each item, with the path of the first item that it is a hard link of, if any.
func (f *Folder) withLinks() iter.Seq2[*item, string] {
	return func(yield func(*item, string) bool) {
		firstName := make(map[nodeID]string, len(f.items))
		for i := range f.items {
			item := &f.items[i]
			linkOf, linked := firstName[item.node]
			if !linked && item.node != noNode {
				firstName[item.node] = item.path
			}
			if !yield(item, linkOf) {
				return
			}
		}
	}
}

// Hash is equal for folders with the same names, lengths and bytes. Unlike
// [Folder.Digest], it ignores modes, owners and hard links.
func (f *Folder) Hash() uint64 {
	text := make([]byte, 0, 2048)
	for i := range f.items {
		text = f.items[i].appendDigest(text)
	}
	return keyed.Sum(0, text)
}

// Digest is equal for folders that [Folder.WriteTo] writes alike.
func (f *Folder) Digest() uint64 {
	text := binary.AppendUvarint(make([]byte, 0, 2048), uint64(f.topMode()))
	text = f.top.owner.appendDigest(text)
	for item, linkOf := range f.withLinks() {
		text = item.appendDigest(text)
		text = binary.AppendUvarint(text, uint64(item.mode))
		text = item.owner.appendDigest(text)
		text = appendString(text, linkOf)
	}
	return keyed.Sum(0, text)
}

func (i *item) appendDigest(text []byte) []byte {
	text = appendString(text, i.path)
	switch {
	case i.mode.IsRegular():
		return i.content.appendDigest(append(text, 'f'))
	case i.mode.IsDir():
		return append(text, 'd')
	case i.fromTop:
		return appendString(append(text, 't'), i.target)
	case i.isSymlink():
		return appendString(append(text, 'l'), i.target)
	case i.mode.Type() == fs.ModeNamedPipe:
		return append(text, 'p')
	}
	return append(text, 's')
}

func (o owner) appendDigest(text []byte) []byte {
	return binary.AppendUvarint(text, uint64(o.user)<<32|uint64(o.group))
}

func appendString(text []byte, s string) []byte { return append(append(text, s...), 0) }

// Files lists the paths of the regular files, sorted.
func (f *Folder) Files() []string { return f.paths(fs.FileMode.IsRegular) }

// Dirs lists the paths of the directories below the top, sorted.
func (f *Folder) Dirs() []string { return f.paths(fs.FileMode.IsDir) }

func (f *Folder) paths(wanted func(fs.FileMode) bool) []string {
	var paths []string
	for _, item := range f.items {
		if wanted(item.mode) {
			paths = append(paths, item.path)
		}
	}
	return paths
}

func (f *Folder) search(path string) (int, bool) {
	return slices.BinarySearchFunc(f.items, path, func(item item, path string) int {
		return strings.Compare(item.path, path)
	})
}

// File returns the regular file at path, and whether there is one.
func (f *Folder) File(path string) (File, bool) {
	i, found := f.search(path)
	if !found || !f.items[i].mode.IsRegular() {
		return File{}, false
	}
	return File{f.items[i].content}, true
}

// With returns the folder with file at path, and at every hard link of path. It fails
// if path is anything but a regular file, or is not inside a directory of the folder.
func (f *Folder) With(path string, file File) (*Folder, error) {
	if err := f.checkPath(path); err != nil {
		return nil, err
	}
	at, found := f.search(path)
	items := slices.Clone(f.items)
	switch {
	case !found:
		items = slices.Insert(items, at, item{path: path, inode: inode{mode: defaultFileMode}})
	case items[at].mode.IsDir():
		return nil, fmt.Errorf("%q is a directory", path)
	case !items[at].mode.IsRegular():
		return nil, fmt.Errorf("%q is not a regular file", path)
	}
	node := items[at].node
	for i := range items {
		if i == at || node != noNode && items[i].node == node {
			items[i].content = file.content
		}
	}
	return &Folder{f.top, items}, nil
}

// Without returns the folder without the file at path.
func (f *Folder) Without(path string) *Folder {
	items := slices.DeleteFunc(slices.Clone(f.items), func(item item) bool {
		return item.path == path && !item.mode.IsDir()
	})
	return &Folder{f.top, items}
}

func (f *Folder) checkPath(path string) error {
	if !fs.ValidPath(path) || path == "." || strings.ContainsRune(path, 0) {
		return cannotHold("%q is not a plain UTF-8 path inside the folder", path)
	}
	parent := filepath.Dir(path)
	if parent == "." {
		return nil
	}
	i, found := f.search(parent)
	if !found || !f.items[i].mode.IsDir() {
		return fmt.Errorf("%q is not in a directory of the folder", path)
	}
	return nil
}
