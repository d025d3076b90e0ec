//go:build unix

package store

import "syscall"

func closeOnExec(fd int) { syscall.CloseOnExec(fd) }
