package supervisor

import "golang.org/x/sys/unix"

const (
	auditArch   = unix.AUDIT_ARCH_X86_64
	lastOwnCall = unix.SYS_UPROBE
)

// legacyTraps are the calls that later architectures have only in their *at form.
var legacyTraps = []trap{
	{number: unix.SYS_OPEN, name: "open", when: hasBit(1, openingFlags), whenReading: anyOpen, handle: func(r *request) reply {
		return r.open(r.path(0), r.int(1), r.mode(2))
	}},
	{number: unix.SYS_CREAT, name: "creat", handle: func(r *request) reply {
		return r.open(r.path(0), unix.O_CREAT|unix.O_WRONLY|unix.O_TRUNC, r.mode(1))
	}},
	{number: unix.SYS_MKDIR, name: "mkdir", handle: func(r *request) reply { return r.mkdir(r.path(0), r.mode(1)) }},
	{number: unix.SYS_MKNOD, name: "mknod", handle: func(r *request) reply { return r.mknod(r.path(0), r.mode(1), r.int(2)) }},
	{number: unix.SYS_SYMLINK, name: "symlink", handle: func(r *request) reply { return r.symlink(r.args[0], r.path(1)) }},
	{number: unix.SYS_RMDIR, name: "rmdir", handle: func(r *request) reply { return r.remove(r.path(0), unix.AT_REMOVEDIR) }},
	{number: unix.SYS_UNLINK, name: "unlink", handle: func(r *request) reply { return r.remove(r.path(0), 0) }},
	{number: unix.SYS_RENAME, name: "rename", handle: func(r *request) reply { return r.rename(r.path(0), r.path(1), 0) }},
	{number: unix.SYS_LINK, name: "link", handle: func(r *request) reply { return r.link(r.path(0), r.path(1), 0) }},
	{number: unix.SYS_CHMOD, name: "chmod", handle: func(r *request) reply { return r.chmod(r.fileAt(r.path(0), 0), r.mode(1)) }},
}
