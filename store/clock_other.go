//go:build !linux

package store

import "time"

// alarm sleeps. The runtime's timers are precise on macOS, where they use kqueue.
type alarm struct{}

func (alarm) sleep(d time.Duration) { time.Sleep(d) }

func (alarm) close() {}

func yieldCore() {}
