package verify

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"example.com/commitlab/internal/rocketmq/ondisk"
)

// numberedFiles is a folder that the broker loads as it does the log: each file
// must be named by its position, and all must have the configured length.
type numberedFiles struct {
	files     []ondisk.File // in order
	misnamed  []ondisk.File
	emptyLast string // an empty file that sorts last, which the broker deletes
}

// listNumbered follows MappedFileQueue.doLoad. A folder that the broker may not list is empty to it.
func listNumbered(dir string, access *accessCheck) (listed numberedFiles, err error) {
	if !access.lists(dir) {
		return listed, nil
	}
	entries, err := listFolder(dir)
	for i, entry := range entries {
		file := ondisk.File{Path: filepath.Join(dir, entry.Name())}
		info, err := os.Stat(file.Path)
		switch {
		case ignoreAbsent(err) != nil:
			return listed, err
		case err == nil && info.IsDir():
			continue
		case err == nil: // Java gives a dangling link the length 0
			file.Length = info.Size()
		}
		start, nameErr := strconv.ParseInt(entry.Name(), 10, 64)
		switch {
		case file.Length == 0 && i == len(entries)-1:
			listed.emptyLast = file.Path
		case nameErr != nil:
			listed.misnamed = append(listed.misnamed, file)
		default:
			file.Start = start
			listed.files = append(listed.files, file)
		}
	}
	return listed, err
}

// linkTo returns a numbered file that is a symbolic link to the same file as path, or "".
func (n numberedFiles) linkTo(path string) string {
	for _, file := range n.files {
		if isLink(file.Path) && realPath(file.Path) == realPath(path) {
			return file.Path
		}
	}
	return ""
}

// fileSize is the length that numbered files should have.
type fileSize struct {
	bytes   int64
	setting string // its name in broker.conf
	assumed bool   // the broker's settings were not given
}

// settleSize decides what length the broker expects. configured is the length
// by its settings, which is the default if they were not given. The folder
// records no size, so files of another length may be cut or merely configured so:
//
//   - One file of the default length, or two names that far apart, show that the default holds.
//   - Two files of one length, or one whose name is a multiple of its length and not
//     of the default, did not come about by damage. Their length is right.
//   - A lone file of a round length could be either, unless the broker is known to keep
//     to default sizes. The finding is then uncertain.
//   - Nobody configures any other length, so that file is damaged.
func (c *checker) settleSize(setting string, configured int64, folders ...numberedFiles) fileSize {
	size := fileSize{bytes: configured, setting: setting, assumed: c.Broker == nil}
	var files []ondisk.File
	counts := map[int64]int{}
	for _, folder := range folders {
		for i, file := range folder.files {
			if i > 0 && file.Start-folder.files[i-1].Start == configured {
				return size
			}
			files = append(files, file)
			counts[file.Length]++
		}
	}
	if !size.assumed || len(files) == 0 || counts[configured] > 0 {
		return size
	}
	likeliest := files[0]
	for _, file := range files {
		if cmp.Or(cmp.Compare(counts[file.Length], counts[likeliest.Length]), cmp.Compare(file.Length, likeliest.Length)) > 0 {
			likeliest = file
		}
	}
	length, last := likeliest.Length, files[len(files)-1]
	switch {
	case length == 0: // no setting gives that
	case counts[length] > 1, last.Start%length == 0 && last.Start%configured != 0:
		size.bytes = length
	case isRound(length) && c.Folder.Log.FileSize != ondisk.DefaultLogFileSize:
		size.bytes = length
		c.add(c.Folder.Dir, likeliest.Path, length, uncertain(kindFileSize,
			reading(fmt.Sprintf("The broker has %s=%d, and this length is right.", setting, length), "--config", "broker.conf"),
			reading(fmt.Sprintf("The file should have %d bytes, and the broker refuses to start.", configured), "--config", "broker.conf"),
			"This file has %d bytes, which is not the default size, and no other file bears it out.", length))
	}
	return size
}

func isRound(length int64) bool { return length%(1<<20) == 0 || length%1_000_000 == 0 }

// checkNumbered reports the files that the broker cannot load, and returns whether there were none.
// effect and outcome say what comes of such a file.
func (c *checker) checkNumbered(access *accessCheck, folder numberedFiles, size fileSize, effect Effect, outcome string) (loads bool) {
	if folder.emptyLast != "" {
		c.add(c.Folder.Dir, folder.emptyLast, 0, problem(kindWrongLength, SelfHeals, Leave, "None.",
			"This last file is empty. RocketMQ deletes it at start from 5.1.3 on; earlier releases refuse to start."))
	}
	loads = len(folder.misnamed) == 0
	for _, file := range folder.misnamed {
		p := problem(kindStray, effect, Leave, remedyMoveOut, "This is not one of the numbered files that belong here.%s", outcome)
		if file.Length == size.bytes { // the broker then goes on to parse its name
			p = problem(kindStray, BlocksStart, Leave, "If a numbered file is missing here, give it that name. If not, move it out of the store, and keep it.",
				"This file has the length of those that belong here, but no number for a name.%s", refusesToStart)
		}
		if link := folder.linkTo(file.Path); link != "" {
			p.Remedy = Relative(c.Folder.Dir, link) + " is a link that leads to it. First replace the link with a copy of this file (`cp -aL`). " +
				"Only then move this out of the store, and keep it."
		}
		c.add(c.Folder.Dir, file.Path, 0, p)
	}
	for _, file := range folder.files {
		if !access.require(file.Path, mayRead|mayWrite, effect, mayNotOpen+outcome) {
			loads = false
		}
		if file.Length != size.bytes {
			loads = false
			c.add(c.Folder.Dir, file.Path, min(file.Length, size.bytes), problem(kindWrongLength, effect, Leave, size.remedy(),
				"This file has %d bytes and should have %d.%s", file.Length, size.bytes, outcome))
		}
	}
	return loads
}

func (s fileSize) remedy() string {
	settle := "First make sure that " + s.setting + " was not changed after the file was written."
	if s.assumed {
		settle = "If the broker sets " + s.setting + ", give --config instead."
	}
	return fmt.Sprintf("%s Keep a copy of the file, give it its length with `truncate -s %d`, and verify again.", settle, s.bytes)
}
