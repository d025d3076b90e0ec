package verify

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"example.com/commitlab/internal/rocketmq/brokerconf"
)

// Recognize returns an error if dir is no store's folder, and a reason if it is
// one in a format that this package does not read.
func Recognize(dir string, logDirs []string, broker *brokerconf.Settings) (reason string, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return "", fmt.Errorf("%w; %s", err, expectation)
	}
	if err := checkLogDirs(logDirs); err != nil {
		return "", err
	}
	if reason := broker.OtherFormat(); reason != "" {
		return reason, nil
	}
	has := func(name string) bool { return exists(filepath.Join(dir, name)) }
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "dledger-") && has(filepath.Join(entry.Name(), "data")) {
			return fmt.Sprintf("%s is a DLedger log, whose framing this tool does not read", entry.Name()), nil
		}
	}
	if len(logDirs) == 0 {
		hasStreams := has("commitlog") || has("consumequeue") || has("batchconsumequeue")
		wasOpened := has("lock") && (has("checkpoint") || has("refstore.meta"))
		if !hasStreams && !wasOpened {
			return "", notAStore(dir)
		}
		logDirs = []string{filepath.Join(dir, "commitlog")}
	}
	if i := slices.IndexFunc(logDirs, holdsDLedgerLog); i >= 0 {
		return fmt.Sprintf("%s holds a DLedger log, whose framing this tool does not read", Relative(dir, logDirs[i])), nil
	}
	for _, tree := range []string{"consumequeue", "consumequeue_rocksdb"} {
		if holdsRocksDB(filepath.Join(dir, tree)) {
			return fmt.Sprintf("%s is a RocksDB database, and this tool reads only queues that are kept in plain files", tree), nil
		}
	}
	return "", nil
}

const expectation = "expected the broker's storePathRootDir, which holds commitlog/ and consumequeue/"

func notAStore(dir string) error {
	message := fmt.Sprintf("%s is not a store folder: %s", dir, expectation)
	for _, near := range []string{"store", "..", "../..", "../../.."} {
		if candidate := filepath.Join(dir, near); exists(filepath.Join(candidate, "commitlog")) {
			return fmt.Errorf("%s; did you mean %s?", message, candidate)
		}
	}
	return errors.New(message)
}

func checkLogDirs(logDirs []string) error {
	var seen []os.FileInfo
	for _, dir := range logDirs {
		info, err := os.Stat(dir)
		switch {
		case err != nil:
			return fmt.Errorf("--commitlog: %w", err)
		case !info.IsDir():
			return fmt.Errorf("--commitlog: %s is not a folder", dir)
		case slices.ContainsFunc(seen, func(other os.FileInfo) bool { return os.SameFile(info, other) }):
			return fmt.Errorf("--commitlog: %s is given twice", dir)
		}
		seen = append(seen, info)
	}
	return nil
}

// holdsRocksDB goes by any of a database's files, so that one which has lost
// some of them is not taken for a tree of queues with strays in it.
func holdsRocksDB(dir string) bool {
	entries, _ := os.ReadDir(dir) // the check proper reports a folder that it cannot read
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		name := entry.Name()
		isDatabaseFile := name == "CURRENT" || name == "IDENTITY" || strings.HasPrefix(name, "MANIFEST-") || strings.HasSuffix(name, ".sst")
		return isDatabaseFile && !entry.IsDir()
	})
}

// holdsDLedgerLog looks for DLedger's 48-byte header, whose magic number is 1,
// in front of the first record.
func holdsDLedgerLog(dir string) bool {
	entries, _ := os.ReadDir(dir) // the check proper reports a folder that it cannot read
	if len(entries) == 0 {
		return false
	}
	head, _ := readHead(filepath.Join(dir, entries[0].Name()), 56)
	return len(head) == 56 && be.Uint32(head) == 1 && be.Uint32(head[52:])>>8 == 0xDAA320
}

// readHead returns up to limit bytes of a regular file.
func readHead(path string, limit int64) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // a FIFO must not block
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, cmp.Or(err, fmt.Errorf("%s is not a regular file", path))
	}
	return io.ReadAll(io.LimitReader(file, limit))
}

// lockContent returns the word that the last store to start wrote in the lock file.
func (c *checker) lockContent() (string, error) {
	const length = 4
	if c.HeldLock == nil {
		word, err := readHead(filepath.Join(c.Folder.Dir, "lock"), length)
		return string(word), err
	}
	word, err := io.ReadAll(io.NewSectionReader(c.HeldLock, 0, length))
	return string(word), err
}

// inUse asks, without taking it, whether anyone holds the lock that a broker takes.
func (c *checker) inUse(dir string) (bool, error) {
	if c.HeldLock != nil {
		return false, nil
	}
	file, err := os.OpenFile(filepath.Join(dir, "lock"), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return false, ignoreAbsent(err)
	}
	defer file.Close()
	lock := unix.Flock_t{Type: unix.F_WRLCK, Len: 1}
	if err := unix.FcntlFlock(file.Fd(), unix.F_GETLK, &lock); err != nil {
		return false, fmt.Errorf("testing the lock on %s: %w", file.Name(), err)
	}
	return lock.Type != unix.F_UNLCK, nil
}
