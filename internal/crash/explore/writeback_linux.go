package explore

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"example.com/commitlab/faults/disk"
)

// writeBackSome does to the folder what the kernel may do by itself at any time: it
// writes some dirty pages back, and it may commit the file system's log.
//
// Left alone, the kernel waits seconds before either, and a session is over in
// milliseconds. Every cut would then lose all that was unsynced, and never a part of it.
func writeBackSome(dir string, seed uint64) error {
	rng := rand.New(rand.NewPCG(seed, 2))
	if rng.IntN(3) == 0 {
		return nil
	}
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		return writeBackFile(path, rng)
	})
	if err != nil || rng.IntN(4) == 0 {
		return err
	}
	// Syncing a new file commits the log, and with it every earlier change to a name.
	beside, err := os.CreateTemp(filepath.Dir(dir), "commit")
	if err != nil {
		return err
	}
	return errors.Join(beside.Sync(), beside.Close(), os.Remove(beside.Name()))
}

// writeBackFile writes back none of a file, all of it, or a random half of its first pages.
func writeBackFile(path string, rng *rand.Rand) error {
	const mostPages = 256
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	writeBack := func(offset, length int64) error {
		const andWait = unix.SYNC_FILE_RANGE_WAIT_BEFORE | unix.SYNC_FILE_RANGE_WRITE | unix.SYNC_FILE_RANGE_WAIT_AFTER
		return unix.SyncFileRange(int(file.Fd()), offset, length, andWait)
	}
	switch rng.IntN(3) {
	case 0:
		return nil
	case 1:
		return writeBack(0, info.Size())
	}
	for offset := int64(0); offset < min(info.Size(), mostPages*disk.PageSize); offset += disk.PageSize {
		if rng.IntN(2) == 0 {
			continue
		}
		if err := writeBack(offset, disk.PageSize); err != nil {
			return err
		}
	}
	return nil
}
