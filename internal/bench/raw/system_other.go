//go:build !linux

package raw

import "os"

// allocate writes the blocks, so that a full disk is an error and not a SIGBUS.
func allocate(file *os.File, size int64) error {
	_, err := file.Write(make([]byte, size))
	return err
}

func prefault([]byte) {}

func useHugePages([]byte) {}

func bypassCache(*os.File) {}

func syncData(file *os.File) error { return file.Sync() }
