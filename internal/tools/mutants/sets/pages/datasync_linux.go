package main

import (
	"os"
	"syscall"
)

func datasync(file *os.File) error {
	return os.NewSyscallError("fdatasync", syscall.Fdatasync(int(file.Fd())))
}
