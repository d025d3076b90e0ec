package verify

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"example.com/commitlab/internal/rocketmq/ondisk"
)

// rights are the three permission bits of one class of users.
type rights fs.FileMode

const (
	mayRead   rights = 4
	mayWrite  rights = 2
	maySearch rights = 1
)

const mayNotOpen = "It may not open this file for writing."

// account is a user and a group.
type account struct{ uid, gid uint32 }

func ownerOf(info fs.FileInfo) account {
	stat := info.Sys().(*syscall.Stat_t)
	return account{stat.Uid, stat.Gid}
}

// brokerAccount works out who the broker runs as. Whoever runs verify is often
// someone else, so it goes by who owns most of what a broker makes at its first start.
func brokerAccount(dir string) (broker account) {
	votes := map[uint32]int{}
	for _, name := range []string{".", "lock", "checkpoint", "commitlog", "consumequeue", "config"} {
		info, err := os.Stat(filepath.Join(dir, name))
		if err != nil {
			continue
		}
		owner := ownerOf(info)
		votes[owner.uid]++
		if votes[owner.uid] > votes[broker.uid] {
			broker = owner
		}
	}
	return broker
}

// deniedTo reports whether the mode bits certainly deny the account these rights.
// The account's other groups are unknown, and so is an access control list, whose
// most generous grant shows in the group's bits. Where these could matter, it is unsure.
func deniedTo(a account, info fs.FileInfo, wanted rights) (denied, unsure bool) {
	const ownerShift, groupShift, otherShift = 6, 3, 0
	grants := func(shift int) bool { return rights(info.Mode().Perm()>>shift)&wanted == wanted }
	switch owner := ownerOf(info); {
	case a.uid == 0:
		return false, false
	case a.uid == owner.uid:
		return !grants(ownerShift), false
	case a.gid == owner.gid:
		return !grants(groupShift), false
	case grants(otherShift):
		return false, false
	}
	return !grants(groupShift), grants(groupShift)
}

// noAccess describes a file or folder that the broker's user may not use as it must.
func noAccess(broker account, info fs.FileInfo, effect Effect, outcome string) Problem {
	owner := ownerOf(info)
	remedy := "Unless the broker runs as root, let its user read and write it with `chmod -R u+rwX`."
	if owner.uid != broker.uid {
		remedy = fmt.Sprintf("Unless the broker runs as root, give the whole store to its user with `chown -R %d:%d`.", broker.uid, broker.gid)
	}
	return problem(kindAccess, effect, Leave, remedy, "This belongs to uid %d and has mode %04o. The broker, going by who owns the store, runs as uid %d. %s",
		owner.uid, info.Mode().Perm(), broker.uid, outcome)
}

// accessCheck finds what the broker's user may not list, open or make.
type accessCheck struct {
	broker   account
	root     string
	checker  *checker
	listable map[string]bool // the folders that have been judged
	unsure   string          // the first path that could not be judged
}

func (c *checker) newAccessCheck() *accessCheck {
	return &accessCheck{broker: brokerAccount(c.Folder.Dir), root: filepath.Clean(c.Folder.Dir), checker: c, listable: map[string]bool{}}
}

// require reports a problem, and returns false, if path exists and the broker lacks these rights to it.
func (a *accessCheck) require(path string, wanted rights, effect Effect, outcome string) bool {
	info, err := os.Stat(path)
	if err != nil {
		return true
	}
	denied, unsure := deniedTo(a.broker, info, wanted)
	if unsure && a.unsure == "" {
		a.unsure = path
	}
	if denied {
		a.checker.add(a.root, path, 0, noAccess(a.broker, info, effect, outcome))
	}
	return !denied
}

// lists reports whether the broker sees what is in dir. Java takes a folder that
// it may not list for an empty one, so the broker starts without those files.
func (a *accessCheck) lists(dir string) bool {
	dir = filepath.Clean(dir)
	if listable, judged := a.listable[dir]; judged || dir == a.root {
		return listable || !judged
	}
	listable := !filepath.IsLocal(Relative(a.root, dir)) || a.lists(filepath.Dir(dir))
	if listable && isFolder(dir) {
		listable = a.require(dir, mayRead|maySearch, LosesData, "It may not list this folder, and would start as if the folder were empty.")
		if listable {
			a.require(dir, mayWrite, LosesData, "It starts, but fails when it next needs a new file here.")
		}
	}
	a.listable[dir] = listable
	return listable
}

// opens checks a file that the broker opens for reading and writing, and cannot start without.
func (a *accessCheck) opens(path string) {
	if isFolder(path) {
		a.checker.add(a.root, path, 0, problem(kindStray, BlocksStart, Leave, remedyMoveOut, "This is a folder where the broker opens a file.%s", refusesToStart))
		return
	}
	a.require(path, mayRead|mayWrite, BlocksStart, mayNotOpen+refusesToStart)
}

// opensOrMakes checks a file that the broker makes at its start, unless it exists.
func (a *accessCheck) opensOrMakes(path string) {
	wanted := maySearch
	if !exists(path) {
		wanted |= mayWrite
	}
	if a.require(filepath.Dir(path), wanted, BlocksStart, "It may not open or make "+filepath.Base(path)+" here, and refuses to start.") {
		a.opens(path)
	}
}

// checkStoreFiles checks the access to the log, the queues and the small files beside them.
func (a *accessCheck) checkStoreFiles() {
	for _, name := range []string{"lock", "checkpoint", "abort", "abort.bak"} {
		a.opensOrMakes(filepath.Join(a.root, name))
	}
	a.lists(filepath.Join(a.root, "config"))
	folder := a.checker.Folder
	a.opensAll(&folder.Log)
	for _, q := range folder.Queues {
		a.opensAll(&q.Stream)
	}
}

func (a *accessCheck) opensAll(stream *ondisk.Stream) {
	if a.broker.uid == 0 {
		return // root may open anything, and a store can have a million files
	}
	a.lists(stream.Dir)
	for _, file := range loadedFiles(stream) {
		if a.lists(filepath.Dir(file.Path)) {
			a.opens(file.Path)
		}
	}
}

// nameDoubts names the access that could not be judged.
func (a *accessCheck) nameDoubts() {
	if a.unsure != "" {
		a.checker.unchecked("access to "+Relative(a.root, a.unsure)+" and its like",
			fmt.Sprintf("it depends on the groups of uid %d, or on an access control list", a.broker.uid))
	}
	if info, err := os.Stat(a.root); err == nil && a.broker.uid == 0 && ownerOf(info).uid != 0 {
		a.checker.unchecked(fmt.Sprintf("access for uid %d, who owns the store's folder", ownerOf(info).uid),
			"root owns most of what is in it, so the broker is taken to run as root")
	}
}
