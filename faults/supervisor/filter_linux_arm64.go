package supervisor

import "golang.org/x/sys/unix"

const (
	auditArch   = unix.AUDIT_ARCH_AARCH64
	lastOwnCall = unix.SYS_KEXEC_FILE_LOAD
)

var legacyTraps []trap
