//go:build !linux

package driver

import (
	"os/exec"
	"syscall"
)

// Only Linux has subreapers. Elsewhere a driver's children must stay in its process group.

func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func addReaper(*exec.Cmd, Launch) bool { return false }

func descendants(int) []int { return nil }
