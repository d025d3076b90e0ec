//go:build linux && (amd64 || arm64)

package supervisor

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// A pathArgument is a path as a call passes it.
type pathArgument struct {
	dirFD   int
	address uint64
}

// path returns the argument i, which is a path.
func (r *request) path(i int) pathArgument { return pathArgument{cwd, r.args[i]} }

// at returns the arguments i and i+1, which are a folder's descriptor and a path.
func (r *request) at(i int) pathArgument { return pathArgument{r.int(i), r.args[i+1]} }

// A place is a path in a form that means to the supervisor what it meant to the caller.
type place struct {
	dirFD   int // the supervisor's own
	path    string
	resolve uint64 // the limits that openat2 sets
	inProc  bool   // it begins with one of the supervisor's own links in /proc
}

func ownPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// hold opens the file behind a link in /proc until the call is answered.
func (r *request) hold(link string) (fd int, ok bool) {
	fd, err := unix.Open(link, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		r.unseen(err)
		return 0, false
	}
	r.handles = append(r.handles, fd)
	return fd, true
}

// linkToCaller matches the paths that lead somewhere else for each process.
var linkToCaller = regexp.MustCompile(`^(?:/proc/(self|thread-self|\d+)/(fd/\d+|cwd|root)|/dev/(fd/\d+))(/.*)?$`)

var standardFiles = map[string]string{"/dev/stdin": "/dev/fd/0", "/dev/stdout": "/dev/fd/1", "/dev/stderr": "/dev/fd/2"}

func leadsIntoProc(path string) bool {
	return strings.HasPrefix(path, "/proc/") || strings.HasPrefix(path, "/dev/fd/") || standardFiles[path] != ""
}

// place reads a path argument. If it is not ok, the kernel will fail the call.
func (r *request) place(argument pathArgument, resolve uint64) (p place, ok bool) {
	path, err := r.thread.readString(argument.address)
	if err != nil {
		r.unseen(err)
		return p, false
	}
	return r.placeOf(argument.dirFD, path, resolve)
}

func (r *request) placeOf(dirFD int, path string, resolve uint64) (p place, ok bool) {
	if standard, ok := standardFiles[path]; ok {
		path = standard
	}
	p = place{path: path, resolve: resolve}
	start := r.thread.fdPath(dirFD)
	if filepath.IsAbs(path) && resolve&(unix.RESOLVE_BENEATH|unix.RESOLVE_IN_ROOT) == 0 {
		if leadsIntoProc(path) && linkToCaller.MatchString(path) {
			match := linkToCaller.FindStringSubmatch(path)
			return r.placeInProc(match[1], match[2]+match[3], match[4], resolve)
		}
		// The caller's root brings the caller's mounts with it.
		start = r.thread.proc("root")
		p.path = "." + path
	}
	p.dirFD, ok = r.hold(start)
	return p, ok
}

// placeInProc puts a link of the supervisor's own in place of one of the caller's.
func (r *request) placeInProc(process, link, rest string, resolve uint64) (place, bool) {
	theirs := r.thread.proc(link)
	if pid, err := strconv.Atoi(process); err == nil {
		theirs = fmt.Sprintf("/proc/%d/%s", pid, link)
	}
	fd, ok := r.hold(theirs)
	return place{dirFD: cwd, path: ownPath(fd) + rest, resolve: resolve, inProc: true}, ok
}

// lookUp finds a place with the caller's rights, and holds what it finds.
func (r *request) lookUp(p place, flags int) (fd int, err error) {
	how := unix.OpenHow{Flags: uint64(flags | unix.O_PATH | unix.O_CLOEXEC), Resolve: p.resolve}
	if !p.inProc {
		// A symbolic link into /proc/self would lead to the supervisor's own files.
		how.Resolve |= unix.RESOLVE_NO_MAGICLINKS
	}
	err = r.asCaller(func() (err error) {
		fd, err = unix.Openat2(p.dirFD, p.path, &how)
		return err
	})
	if errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EPERM) {
		r.unseen(fmt.Errorf("openat2: %w", err)) // a security policy forbids it
	}
	if err != nil {
		return 0, r.blame(err)
	}
	r.handles = append(r.handles, fd)
	return fd, nil
}

// fileAt returns the file that a path argument leads to, given the call's AT flags.
func (r *request) fileAt(argument pathArgument, flags int) target {
	p, ok := r.place(argument, 0)
	if !ok || flags&^(unix.AT_SYMLINK_NOFOLLOW|unix.AT_EMPTY_PATH) != 0 {
		return target{}
	}
	if p.path == "" && flags&unix.AT_EMPTY_PATH != 0 {
		return r.held(p.dirFD)
	}
	openFlags := 0
	if flags&unix.AT_SYMLINK_NOFOLLOW != 0 {
		openFlags = unix.O_NOFOLLOW
	}
	fd, err := r.lookUp(p, openFlags)
	if err != nil {
		return target{}
	}
	return r.held(fd)
}

// An entry is a name in a folder, which need not exist.
type entry struct {
	dirFD   int
	base    string // with any slashes that follow it, which the kernel heeds
	name    string // relative to the watched folder, or else absolute
	watched bool
}

// reach leads to the entry, even if its folder is renamed meanwhile.
func (e entry) reach() string { return ownPath(e.dirFD) + "/" + strings.TrimRight(e.base, "/") }

func (e entry) exists() bool {
	var stat unix.Stat_t
	return unix.Lstat(e.reach(), &stat) == nil
}

// entryAt returns the name that a path argument ends in. If it is not ok, the
// kernel will fail the call.
func (r *request) entryAt(argument pathArgument) (entry, bool) {
	p, ok := r.place(argument, 0)
	if !ok {
		return entry{}, false
	}
	return r.entry(p)
}

func (r *request) entry(p place) (entry, bool) {
	// Not filepath.Dir, which would resolve ".." without following links.
	dirPath, base := filepath.Split(strings.TrimRight(p.path, "/"))
	if base == "" || base == "." || base == ".." {
		return entry{}, false
	}
	e := entry{base: p.path[len(dirPath):]}
	p.path = dirPath + "."
	var err error
	e.dirFD, err = r.lookUp(p, unix.O_DIRECTORY)
	if err != nil {
		return e, false
	}
	dir := r.held(e.dirFD)
	e.watched = dir.watched
	if !e.watched {
		dir.name, _ = os.Readlink(dir.reach) // the name is only for reports
	}
	e.name = filepath.Join(dir.name, base)
	return e, true
}
