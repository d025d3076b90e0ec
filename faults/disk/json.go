package disk

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// folderJSON is a folder in a replay file. Version 1 of those has only dirs and files.
type folderJSON struct {
	Dirs     []string      `json:"dirs,omitempty"`
	Files    []fileJSON    `json:"files,omitempty"`
	Symlinks []symlinkJSON `json:"symlinks,omitempty"`
	Sockets  []string      `json:"sockets,omitempty"`
	Pipes    []string      `json:"pipes,omitempty"`
	Links    []linkJSON    `json:"links,omitempty"`

	// Modes has, in octal, the permissions that are not 755 for a directory or 644
	// for anything else. The folder itself is ".".
	Modes map[string]string `json:"modes,omitempty"`

	// Owners has what belongs to another user than root, if the harness was root.
	Owners map[string]ownerJSON `json:"owners,omitempty"`
}

type ownerJSON struct {
	User  uint32 `json:"user"`
	Group uint32 `json:"group"`
}

type fileJSON struct {
	Path  string      `json:"path"`
	Size  int64       `json:"size"`
	Data  []runJSON   `json:"data,omitempty"`  // in order; all else is zeros
	Zeros []zerosJSON `json:"zeros,omitempty"` // in order; the zeros that are no hole
}

type runJSON struct {
	Offset int64  `json:"offset"`
	Bytes  []byte `json:"bytes"`
}

type zerosJSON struct {
	Offset int64 `json:"offset"`
	Length int64 `json:"length"`
}

type symlinkJSON struct {
	Path    string `json:"path"`
	Target  string `json:"target"`
	FromTop bool   `json:"from_top,omitempty"` // the link is absolute, and Target follows the folder's own path
}

// A linkJSON is one more name for something that is listed elsewhere.
type linkJSON struct {
	Path string `json:"path"`
	Of   string `json:"of"`
}

// MarshalJSON writes the names, and the runs of bytes that are not zeros.
func (f *Folder) MarshalJSON() ([]byte, error) {
	encoded := folderJSON{Modes: map[string]string{}, Owners: map[string]ownerJSON{}}
	encoded.addAttributes(".", inode{mode: fs.ModeDir | f.topMode(), owner: f.top.owner})
	for item, linkOf := range f.withLinks() {
		if err := f.checkItem(item); err != nil {
			return nil, err
		}
		if linkOf != "" {
			encoded.Links = append(encoded.Links, linkJSON{item.path, linkOf})
			continue
		}
		encoded.addAttributes(item.path, item.inode)
		switch item.mode.Type() {
		case fs.ModeDir:
			encoded.Dirs = append(encoded.Dirs, item.path)
		case fs.ModeSymlink:
			encoded.Symlinks = append(encoded.Symlinks, symlinkJSON{item.path, item.target, item.fromTop})
		case fs.ModeSocket:
			encoded.Sockets = append(encoded.Sockets, item.path)
		case fs.ModeNamedPipe:
			encoded.Pipes = append(encoded.Pipes, item.path)
		default:
			encoded.Files = append(encoded.Files, encodeFile(item))
		}
	}
	return json.Marshal(encoded)
}

func (encoded *folderJSON) addAttributes(path string, i inode) {
	if i.mode != defaultMode(i.mode.Type()) {
		encoded.Modes[path] = fmt.Sprintf("%03o", i.mode.Perm())
	}
	if i.owner != (owner{}) {
		encoded.Owners[path] = ownerJSON{i.owner.user, i.owner.group}
	}
}

func defaultMode(kind fs.FileMode) fs.FileMode {
	switch kind {
	case fs.ModeDir:
		return defaultDirMode
	case fs.ModeSymlink:
		return symlinkMode
	}
	return kind | defaultFileMode
}

func encodeFile(item *item) fileJSON {
	file := fileJSON{Path: item.path, Size: item.size}
	for _, extent := range item.extents() {
		data := bytes.TrimLeft(File{item.content}.Bytes(extent.Offset, extent.Length), "\x00")
		offset := extent.Offset + extent.Length - int64(len(data))
		file.Data = append(file.Data, runJSON{offset, bytes.TrimRight(data, "\x00")})
	}
	for _, extent := range item.extentsOf((*page).blank) {
		file.Zeros = append(file.Zeros, zerosJSON(extent))
	}
	return file
}

// checkItem reports why an item cannot be saved and written out safely.
func (f *Folder) checkItem(item *item) error {
	if err := f.checkPath(item.path); err != nil {
		return err
	}
	empty := item.isSymlink() && item.target == "" && !item.fromTop
	if empty || !utf8.ValidString(item.target) || strings.ContainsRune(item.target, 0) {
		return cannotHold("the target of %q, %q, is not a plain UTF-8 path", item.path, item.target)
	}
	return item.checkTarget(item.path)
}

// UnmarshalJSON refuses a path or a symbolic link that leaves the folder, and a
// folder past the limits.
func (f *Folder) UnmarshalJSON(data []byte) error {
	var encoded folderJSON
	if err := json.Unmarshal(data, &encoded); err != nil {
		return err
	}
	items, err := encoded.items()
	if err != nil {
		return err
	}
	folder := newFolder(inode{}, items)
	if err := folder.setModes(encoded.Modes); err != nil {
		return err
	}
	if err := folder.setOwners(encoded.Owners); err != nil {
		return err
	}
	folder, err = folder.withLinksAdded(encoded.Links)
	if err != nil {
		return err
	}
	for i := range folder.items {
		item := &folder.items[i]
		if err := folder.checkItem(item); err != nil {
			return err
		}
		if i > 0 && folder.items[i-1].path == item.path {
			return fmt.Errorf("%q is listed twice", item.path)
		}
	}
	*f = *folder
	return nil
}

// items returns all but the hard links, with the default modes.
func (encoded *folderJSON) items() ([]item, error) {
	names := len(encoded.Dirs) + len(encoded.Files) + len(encoded.Symlinks)
	names += len(encoded.Sockets) + len(encoded.Pipes) + len(encoded.Links)
	if names > maxNames {
		return nil, errTooLarge
	}
	var items []item
	add := func(path string, i inode, c content) {
		items = append(items, item{path, nodeID(len(items) + 1), i, c})
	}
	for _, path := range encoded.Dirs {
		add(path, inode{mode: defaultDirMode}, content{})
	}
	for _, path := range encoded.Sockets {
		add(path, inode{mode: defaultMode(fs.ModeSocket)}, content{})
	}
	for _, path := range encoded.Pipes {
		add(path, inode{mode: defaultMode(fs.ModeNamedPipe)}, content{})
	}
	for _, link := range encoded.Symlinks {
		add(link.Path, inode{mode: symlinkMode, target: link.Target, fromTop: link.FromTop}, content{})
	}
	budget := maxPages
	for _, file := range encoded.Files {
		decoded, err := file.decode(budget)
		if err != nil {
			return nil, fmt.Errorf("file %q: %w", file.Path, err)
		}
		budget -= len(decoded.pages)
		add(file.Path, inode{mode: defaultFileMode}, decoded)
	}
	return items, nil
}

// setModes changes a folder that is still being decoded.
func (f *Folder) setModes(modes map[string]string) error {
	for _, path := range slices.Sorted(maps.Keys(modes)) {
		const permissionBits = 9 // so a saved folder cannot make a set-user-ID program
		mode, err := strconv.ParseUint(modes[path], 8, permissionBits)
		if err != nil {
			return fmt.Errorf("the mode of %q, %q, is not octal between 000 and 777", path, modes[path])
		}
		i, found := f.search(path)
		switch {
		case path == ".":
			f.top.mode = fs.ModeDir | fs.FileMode(mode)
		case !found || f.items[i].isSymlink():
			return fmt.Errorf("%q has a mode, but is a link or is not listed", path)
		default:
			f.items[i].mode = f.items[i].mode.Type() | fs.FileMode(mode)
		}
	}
	return nil
}

// setOwners changes a folder that is still being decoded.
func (f *Folder) setOwners(owners map[string]ownerJSON) error {
	for _, path := range slices.Sorted(maps.Keys(owners)) {
		decoded := ownerOf(owners[path].User, owners[path].Group)
		i, found := f.search(path)
		switch {
		case path == ".":
			f.top.owner = decoded
		case found:
			f.items[i].owner = decoded
		default:
			return fmt.Errorf("%q has an owner, but is not listed", path)
		}
	}
	return nil
}

func (f *Folder) withLinksAdded(links []linkJSON) (*Folder, error) {
	items := slices.Clip(f.items)
	for _, link := range links {
		i, found := f.search(link.Of)
		if !found || f.items[i].mode.IsDir() {
			return nil, fmt.Errorf("%q is a hard link of %q, which is a directory or is not listed", link.Path, link.Of)
		}
		linked := f.items[i]
		linked.path = link.Path
		items = append(items, linked)
	}
	return newFolder(f.top, items), nil
}

func (file fileJSON) decode(budget int) (content, error) {
	if file.Size < 0 || file.Size > maxFileSize {
		return content{}, fmt.Errorf("size %d is not between 0 and 1 TiB", file.Size)
	}
	var pages []placedPage
	free := int64(0) // runs share no page, so each is decoded on its own
	claim := func(offset, length int64) error {
		if offset < free || length < 0 || offset > file.Size-length {
			return fmt.Errorf("the data at offset %d is out of order, or outside the file", offset)
		}
		free = pagesIn(offset+length) * PageSize
		if int64(len(pages))+free/PageSize-offset/PageSize > int64(budget) {
			return errTooLarge
		}
		return nil
	}
	for _, run := range file.Data {
		if err := claim(run.Offset, int64(len(run.Bytes))); err != nil {
			return content{}, err
		}
		pages = append(pages, File{}.Overwritten(run.Offset, run.Bytes).content.pages...)
	}
	free = 0
	for _, run := range file.Zeros {
		if err := claim(run.Offset, run.Length); err != nil {
			return content{}, err
		}
		for index := run.Offset / PageSize; index < free/PageSize; index++ {
			pages = append(pages, placedPage{index, zeroPage})
		}
	}
	slices.SortFunc(pages, func(a, b placedPage) int { return cmp.Compare(a.index, b.index) })
	for i := 1; i < len(pages); i++ {
		if pages[i-1].index == pages[i].index {
			return content{}, fmt.Errorf("the page at offset %d is listed both as data and as zeros", pages[i].index*PageSize)
		}
	}
	return content{file.Size, pages}, nil
}
