package probe

import "golang.org/x/sys/unix"

var legacy = &legacyCalls{
	open: unix.SYS_OPEN, mkdir: unix.SYS_MKDIR, mknod: unix.SYS_MKNOD, unlink: unix.SYS_UNLINK, rmdir: unix.SYS_RMDIR,
	rename: unix.SYS_RENAME, link: unix.SYS_LINK, symlink: unix.SYS_SYMLINK, chmod: unix.SYS_CHMOD,
}
