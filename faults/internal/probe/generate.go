//go:build linux && (amd64 || arm64)

package probe

import (
	"math/rand/v2"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Profile chooses the calls that a program may have.
type Profile int

const (
	// Portable programs have one thread and one user, stay inside their folder, and
	// give the same results on tmpfs, ext4 and XFS.
	Portable Profile = iota

	// Full programs add threads, processes, signals, users, limits, bad arguments,
	// flags that only some file systems know, and files in the folder [Beside].
	Full
)

// Beside is a folder outside the program's own, which must exist for a Full program.
const Beside = "../beside"

const (
	page     = 4096
	fileSpan = 4 * page // small, so that calls often meet on one page
	nobody   = 65534
)

// A generator guesses which slots, mappings and names are in use, so that most
// calls succeed. A wrong guess only makes a call that fails.
type generator struct {
	*rand.Rand
	full    bool
	program Program
	slots   []int
	mapped  []int
	files   []string
}

// Generate returns the program of a seed.
func Generate(seed uint64, profile Profile) Program {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, uint64(profile))), full: profile == Full}
	g.add(Step{Kind: Mkdir, Path: "d", Mode: 0o777})
	if g.full && g.oneIn(5) {
		g.add(Step{Kind: SetUser, Extra: nobody})
	}
	g.add(g.create())
	makers := []func() Step{
		g.create, g.create, g.open, g.descriptor,
		g.write, g.write, g.write, g.write, g.write, g.copy,
		g.sync, g.sync, g.sync, g.mapping, g.mapping, g.mapping,
		g.resize, g.resize, g.name, g.name, g.name, g.setting,
	}
	for range 8 + g.IntN(40) {
		g.add(pick(g, makers...)())
	}
	return g.program
}

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

// rarely is true now and then in a Full program, and never in a Portable one.
func (g *generator) rarely() bool { return g.full && g.oneIn(12) }

func (g *generator) add(s Step) {
	s.Legacy = g.oneIn(3)
	s.Signals = g.rarely()
	// A child process has the descriptors, but its own changes to them would end with it.
	inheritable := []Kind{Write, Pwrite, Writev, Pwritev2, Race, Sendfile, Fsync, Ftruncate, Rename, Unlink, Mkdir}
	s.InChild = slices.Contains(inheritable, s.Kind) && g.full && g.oneIn(40)
	g.program = append(g.program, s)
}

func (g *generator) slot() int {
	if len(g.slots) == 0 || g.oneIn(30) {
		return g.IntN(Slots)
	}
	return pick(g, g.slots...)
}

func (g *generator) newSlot() int {
	slot := g.IntN(Slots)
	g.slots = append(g.slots, slot)
	return slot
}

// newName returns a name that may or may not be in use.
func (g *generator) newName() string {
	name := pick(g, "a", "b", "c", "d/a", "d/b", "a", "b", "c", "d/a", "d/b", "e/a")
	if g.rarely() {
		name = Beside + "/x"
	}
	g.files = append(g.files, name)
	return g.spell(name)
}

// oldName returns a name that is likely to be in use.
func (g *generator) oldName() string {
	if len(g.files) == 0 || g.oneIn(12) {
		return g.spell(pick(g, "a", "d", "e"))
	}
	return g.spell(pick(g, g.files...))
}

// spell returns one of the ways to write a name, or sometimes a bad name.
func (g *generator) spell(name string) string {
	switch {
	case g.rarely():
		return pick(g, name+"/", name+"/.", name+"/x", "", ".", "$AT/a", "/proc/self/fd/$FD", "/dev/fd/$FD",
			"/proc/thread-self/cwd/"+name, strings.Repeat("n", 300))
	case g.oneIn(5):
		return pick(g, "./", "$DIR/", "$DIR//") + name
	}
	return name
}

// mode always lets the owner read, since a test has to read the folder afterwards.
func (g *generator) mode() uint32 { return pick[uint32](g, 0o644, 0o644, 0o666, 0o666, 0o600, 0o444) }

func (g *generator) offset() int64 {
	if g.rarely() && g.oneIn(3) {
		return -2
	}
	return pick(g, g.Int64N(fileSpan), g.Int64N(4)*page, g.Int64N(100))
}

func (g *generator) length() int64 {
	if g.oneIn(25) {
		return 0
	}
	return pick(g, 1+g.Int64N(6000), (1+g.Int64N(2))*page, 1+g.Int64N(100))
}

// fill tells the steps' bytes apart. Zeros are data too, though a hole reads the same.
func (g *generator) fill() byte {
	if g.oneIn(6) {
		return 0
	}
	return byte(len(g.program) + 1)
}

func (g *generator) openFlags() int {
	flags := pick(g, unix.O_RDWR, unix.O_RDWR, unix.O_RDWR, unix.O_RDWR, unix.O_WRONLY)
	flags |= pick(g, 0, 0, 0, unix.O_APPEND)
	flags |= pick(g, 0, 0, 0, 0, unix.O_DSYNC, unix.O_SYNC)
	flags |= pick(g, 0, 0, 0, 0, 0, unix.O_TRUNC)
	flags |= pick(g, 0, unix.O_CLOEXEC)
	if g.full && g.oneIn(4) {
		flags |= pick(g, unix.O_DIRECT, unix.O_NOFOLLOW, unix.O_NOATIME, unix.O_DIRECTORY, unix.O_PATH, unix.O_ACCMODE)
	}
	return flags | unix.O_NONBLOCK // or the open of a FIFO would wait for ever
}

func (g *generator) create() Step {
	s := Step{Kind: Open, Source: g.slot(), Flags: g.openFlags(), Mode: g.mode()}
	s.Slot = g.newSlot()
	if g.oneIn(8) {
		s.Path = pick(g, ".", "d")
		s.Flags |= unix.O_TMPFILE
		return s
	}
	s.Path = g.newName()
	s.Flags |= unix.O_CREAT | pick(g, 0, 0, 0, unix.O_EXCL)
	s.NoDescriptor = g.rarely() && g.oneIn(2)
	if g.rarely() {
		s.Kind = Openat2
		s.Extra = pick[int64](g, 0, unix.RESOLVE_BENEATH, unix.RESOLVE_NO_SYMLINKS, unix.RESOLVE_IN_ROOT, unix.RESOLVE_NO_MAGICLINKS)
	}
	return s
}

func (g *generator) open() Step {
	s := Step{Kind: Open, Source: g.slot(), Path: g.oldName(), Flags: g.openFlags()}
	switch g.IntN(4) {
	case 0:
		// A folder's descriptor is kept out of the slots that are likely to be written to.
		s.Path, s.Flags = pick(g, ".", "d"), unix.O_RDONLY|unix.O_DIRECTORY
		s.Slot = g.IntN(Slots)
		g.slots = slices.DeleteFunc(g.slots, func(slot int) bool { return slot == s.Slot })
		g.add(s)
		return Step{Kind: Fsync, Slot: s.Slot}
	case 1:
		s.Flags = unix.O_RDONLY | unix.O_NONBLOCK
	}
	s.Slot = g.newSlot()
	return s
}

func (g *generator) descriptor() Step {
	s := Step{Kind: pick(g, Close, Dup, Dup, Seek, Seek, SetFL), Slot: g.slot()}
	switch s.Kind {
	case Close:
		g.slots = slices.DeleteFunc(g.slots, func(slot int) bool { return slot == s.Slot })
	case Dup:
		s.Source = s.Slot
		s.Slot = g.newSlot()
	case Seek:
		s.Offset = g.offset()
	case SetFL:
		s.Flags = unix.O_NONBLOCK | pick(g, 0, unix.O_APPEND)
	}
	return s
}

func (g *generator) write() Step {
	s := Step{Kind: pick(g, Write, Write, Pwrite, Pwrite, Writev, Pwritev, Pwritev2), Slot: g.slot(), Length: g.length(), Fill: g.fill()}
	if g.rarely() {
		s.Kind = Race
		s.Length = 1 + g.Int64N(600)
		return s
	}
	s.BadBuffer = g.rarely() && g.oneIn(3)
	switch s.Kind {
	case Pwrite, Pwritev:
		s.Offset = g.offset()
	case Pwritev2:
		s.Offset = pick(g, -1, g.offset())
		s.Flags = pick(g, 0, unix.RWF_DSYNC, unix.RWF_SYNC) | pick(g, 0, 0, unix.RWF_APPEND)
		if g.full && g.oneIn(4) {
			s.Flags |= pick(g, unix.RWF_NOAPPEND, unix.RWF_HIPRI, 1<<30)
		}
	}
	return s
}

func (g *generator) copy() Step {
	s := Step{Kind: pick(g, Sendfile, Splice, CopyFileRange), Slot: g.slot(), Source: g.slot(), Length: g.length(), Fill: g.fill()}
	s.Extra = pick(g, 0, g.Int64N(page))
	s.Offset = pick(g, -1, g.offset())
	if !g.full && s.Kind == CopyFileRange {
		s.Kind = Sendfile // XFS shares blocks instead of copying them
	}
	return s
}

func (g *generator) sync() Step {
	s := Step{Kind: pick(g, Fsync, Fsync, Fsync, Fdatasync, Fdatasync, Fdatasync, SyncFileRange), Slot: g.slot()}
	if g.oneIn(15) {
		s.Kind = Syncfs
	}
	if s.Kind == SyncFileRange {
		s.Offset, s.Length = g.offset(), pick(g, 0, g.length())
		s.Flags = pick(g, unix.SYNC_FILE_RANGE_WRITE_AND_WAIT, g.IntN(8))
		if g.rarely() {
			s.Flags |= 8
		}
	}
	return s
}

func (g *generator) protection() uint32 {
	return pick[uint32](g, unix.PROT_READ|unix.PROT_WRITE, unix.PROT_READ|unix.PROT_WRITE, unix.PROT_READ)
}

func (g *generator) mapping() Step {
	if len(g.mapped) == 0 || g.oneIn(5) {
		s := Step{Kind: Mmap, Slot: g.slot(), Mapping: g.IntN(Mappings), Mode: g.protection()}
		s.Offset, s.Length = pick[int64](g, 0, 0, page), (1+g.Int64N(4))*page
		s.Flags = pick(g, unix.MAP_SHARED, unix.MAP_SHARED, unix.MAP_SHARED, unix.MAP_SHARED_VALIDATE, unix.MAP_PRIVATE)
		g.mapped = append(g.mapped, s.Mapping)
		return s
	}
	s := Step{Kind: pick(g, Store, Store, Store, Store, Msync, Msync, Msync, Mprotect, Munmap), Mapping: pick(g, g.mapped...)}
	if g.rarely() {
		s.Kind = Madvise
	}
	switch s.Kind {
	case Store:
		s.Offset, s.Length, s.Fill = pick(g, 0, g.Int64N(2*page)), g.length(), g.fill()
	case Msync:
		s.Offset, s.Length = pick[int64](g, 0, 0, page), pick(g, fileSpan, g.length())
		s.Flags = pick(g, unix.MS_SYNC, unix.MS_SYNC, unix.MS_SYNC|unix.MS_INVALIDATE, unix.MS_ASYNC)
		if g.rarely() {
			s.Flags |= pick(g, unix.MS_ASYNC, 8)
		}
	case Madvise:
		s.Offset, s.Length = pick[int64](g, 0, page), page
		s.Flags = pick(g, unix.MADV_REMOVE, unix.MADV_REMOVE, unix.MADV_DONTNEED)
	case Mprotect:
		s.Mode = g.protection()
	case Munmap:
		g.mapped = slices.DeleteFunc(g.mapped, func(mapping int) bool { return mapping == s.Mapping })
	}
	return s
}

func (g *generator) resize() Step {
	s := Step{Kind: pick(g, Ftruncate, Ftruncate, Truncate, Fallocate, Fallocate), Slot: g.slot(), Source: g.slot(), Length: pick(g, 0, g.offset(), g.offset())}
	switch s.Kind {
	case Truncate:
		s.Path = g.oldName()
	case Fallocate:
		s.Offset, s.Length = g.offset(), g.length()
		s.Flags = pick(g, 0, 0, unix.FALLOC_FL_KEEP_SIZE, unix.FALLOC_FL_KEEP_SIZE|unix.FALLOC_FL_PUNCH_HOLE)
		if g.rarely() {
			s.Flags = pick(g, unix.FALLOC_FL_ZERO_RANGE, unix.FALLOC_FL_PUNCH_HOLE, unix.FALLOC_FL_UNSHARE_RANGE)
		}
	}
	return s
}

func (g *generator) name() Step {
	s := Step{Kind: pick(g, Rename, Rename, Rename, Link, Link, Unlink, Unlink, Mkdir, Symlink, Mknod), Source: g.slot()}
	switch s.Kind {
	case Rename:
		s.Path, s.To = g.oldName(), g.newName()
		s.Flags = pick(g, 0, 0, 0, 0, unix.RENAME_NOREPLACE, unix.RENAME_EXCHANGE)
		if g.oneIn(10) {
			s.Path, s.To = pick(g, "d", "e"), pick(g, "d", "e", "d/e")
		}
	case Link:
		s.Path, s.To = g.oldName(), g.newName()
		if g.oneIn(2) { // this is how a file opened with O_TMPFILE gets its name
			s.Path, s.Flags = "/proc/self/fd/$FD", unix.AT_SYMLINK_FOLLOW
		}
	case Unlink:
		s.Path = g.oldName()
		if g.oneIn(6) {
			s.Path, s.Flags = g.spell(pick(g, "d", "e")), unix.AT_REMOVEDIR
		}
	case Mkdir:
		s.Path, s.Mode = g.spell(pick(g, "d", "e", "e")), pick[uint32](g, 0o777, 0o700)
	case Symlink:
		s.Path, s.To = g.newName(), pick(g, "a", "b", "d/b", "none")
	case Mknod:
		s.Path, s.Mode = g.newName(), unix.S_IFREG|g.mode()
		if g.full && g.oneIn(2) {
			s.Mode = pick[uint32](g, unix.S_IFIFO, unix.S_IFSOCK) | g.mode()
		}
	}
	return s
}

func (g *generator) setting() Step {
	kinds := []Kind{Fchmod, Chmod, Umask}
	if g.full {
		kinds = append(kinds, SetUser, LimitSize)
	}
	s := Step{Kind: pick(g, kinds...), Slot: g.slot(), Source: g.slot()}
	switch s.Kind {
	case Fchmod:
		s.Mode = g.mode() | 0o100 // a folder must stay searchable
	case Chmod:
		s.Path, s.Mode = g.oldName(), g.mode()|0o100
	case Umask:
		s.Mode = pick[uint32](g, 0, 0o022, 0o077)
	case SetUser:
		s.Extra = pick[int64](g, 0, nobody)
	case LimitSize:
		s.Length = page + g.Int64N(fileSpan)
	}
	return s
}
