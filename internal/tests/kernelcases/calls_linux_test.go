package kernelcases

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// The steps here write and sync the log.

// Syncs.

func fsync(l *logFile) error      { return unix.Fsync(l.fd) }
func fdatasync(l *logFile) error  { return unix.Fdatasync(l.fd) }
func syncfs(l *logFile) error     { return unix.Syncfs(l.fd) }
func syncFolder(l *logFile) error { return syncPath(l.dir.root) }

func syncAll(*logFile) error {
	unix.Sync()
	return nil
}

func evict(l *logFile) error { return unix.Fadvise(l.fd, 0, 0, unix.FADV_DONTNEED) }

// mendFrom reads the log through a descriptor with these flags, and writes it again if it differs.
func mendFrom(flags int) step {
	return func(l *logFile) error {
		blocks, err := unix.Mmap(-1, 0, int(pageStart(l.end()))+pageBytes, readWrite, unix.MAP_PRIVATE|unix.MAP_ANON)
		if err != nil {
			return err
		}
		err = withFile(l.path(), unix.O_RDONLY|flags, func(fd int) error {
			_, err := unix.Pread(fd, blocks, 0)
			return err
		})
		if err != nil || !bytes.HasPrefix(blocks, l.contents) {
			err = writeAt(l.fd, l.contents, 0)
		}
		return errors.Join(err, unix.Munmap(blocks))
	}
}

// writeBack starts the writeback of the whole file, and waits for it.
func writeBack(l *logFile) error {
	return unix.SyncFileRange(l.fd, 0, 0, unix.SYNC_FILE_RANGE_WRITE_AND_WAIT)
}

// syncInChild has sync(1) call fsync on a name in the folder.
func syncInChild(name string) step {
	return func(l *logFile) error { return exec.Command("sync", l.dir.path(name)).Run() }
}

// Writes.

func pwrite(l *logFile) error { return writeAt(l.fd, l.record, l.offset) }

func write(l *logFile) error { return writeAtPosition(l.fd, l.record) }

func writeAtPosition(fd int, data []byte) error {
	n, err := unix.Write(fd, data)
	return whole(n, len(data), err)
}

// writeAmongThreads writes the record while another thread writes more than a page of
// padding through the same descriptor, so that a wrong position is on a wrong page.
func writeAmongThreads(l *logFile) error {
	var threads errgroup.Group
	for _, record := range [][]byte{l.record, padding(pageBytes + 100)} {
		threads.Go(func() error { return writeAtPosition(l.fd, record) })
	}
	return threads.Wait()
}

func checkPosition(l *logFile) error {
	position, err := unix.Seek(l.fd, 0, io.SeekCurrent)
	if err == nil && position != l.end() {
		return fmt.Errorf("the position is %d after a write that ended at %d", position, l.end())
	}
	return err
}

func pwritev2(flags int) step {
	return func(l *logFile) error {
		offset := l.offset
		if flags&unix.RWF_APPEND != 0 {
			offset = 0 // The kernel ignores it.
		}
		n, err := unix.Pwritev2(l.fd, [][]byte{l.record[:headerBytes], l.record[headerBytes:]}, offset, flags)
		return whole(n, len(l.record), err)
	}
}

// syncLastByte writes the record's last byte again with RWF_DSYNC, which covers only that byte's page.
func syncLastByte(l *logFile) error {
	n, err := unix.Pwritev2(l.fd, [][]byte{l.contents[l.end()-1:]}, l.end()-1, unix.RWF_DSYNC)
	return whole(n, 1, err)
}

// writeBlocks writes the pages that the record lies in from aligned memory, as O_DIRECT needs.
func writeBlocks(l *logFile) error {
	start := pageStart(l.offset)
	length := pageStart(l.end()+int64(pageBytes)-1) - start
	blocks, err := unix.Mmap(-1, 0, int(length), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return err
	}
	copy(blocks, l.contents[start:])
	return errors.Join(writeAt(l.fd, blocks, start), unix.Munmap(blocks))
}

// Copies within the kernel. Each takes the record from the second descriptor.

func openStage(l *logFile) (err error) {
	l.second, err = l.dir.own(openFile(l.dir.path("stage"), unix.O_RDWR|unix.O_CREAT))
	return err
}

func stage(l *logFile) error { return writeAt(l.second, l.record, 0) }

func sendfile(l *logFile) error {
	n, err := unix.Sendfile(l.fd, l.second, new(int64), len(l.record))
	return whole(n, len(l.record), err)
}

func copyFileRange(l *logFile) error {
	n, err := unix.CopyFileRange(l.second, new(int64), l.fd, new(l.offset), len(l.record), 0)
	return whole(n, len(l.record), err)
}

// splice passes the record through a pipe, in pieces that the smallest pipe can hold.
func splice(l *logFile) error {
	var pipe [2]int
	if err := unix.Pipe2(pipe[:], unix.O_CLOEXEC); err != nil {
		return err
	}
	defer unix.Close(pipe[0])
	defer unix.Close(pipe[1])
	offset := l.offset
	for piece := range slices.Chunk(l.record, pageBytes) {
		if err := writeAtPosition(pipe[1], piece); err != nil {
			return err
		}
		n, err := unix.Splice(pipe[0], nil, l.fd, new(offset), len(piece), 0)
		if err := whole(int(n), len(piece), err); err != nil {
			return err
		}
		offset += n
	}
	return nil
}

// Lengths and allocations.

const segmentBytes = 32 << 10

func truncateToEnd(l *logFile) error { return unix.Ftruncate(l.fd, l.end()) }

// prefilled fills a segment under another name, syncs it and renames it.
func prefilled(filler byte) step {
	return func(l *logFile) error {
		fresh := l.dir.path("log.new")
		if err := withFile(fresh, createOrEmpty, writing(bytes.Repeat([]byte{filler}, segmentBytes)), unix.Fsync); err != nil {
			return err
		}
		return unix.Rename(fresh, l.path())
	}
}

// allocateAhead allocates up to the end of the segment that the record ends in.
func allocateAhead(mode uint32) step {
	return func(l *logFile) error {
		return unix.Fallocate(l.fd, mode, 0, (l.end()/segmentBytes+1)*segmentBytes)
	}
}

// zeroTail makes all that follows the last record read as zeros, and keeps the length.
func zeroTail(mode uint32) step {
	return func(l *logFile) error {
		return unix.Fallocate(l.fd, mode|unix.FALLOC_FL_KEEP_SIZE, l.end(), mappedBytes)
	}
}

// Mappings.

// mappedBytes is more than any scenario writes, so a mapping never has to grow.
const mappedBytes = 16 << 20

var pageBytes = os.Getpagesize()

func pageStart(offset int64) int64 { return offset - offset%int64(pageBytes) }

// mapLog maps the log through a descriptor of its own, which it then closes.
func mapLog(openFlags, protection, sharing int) step {
	return func(l *logFile) error {
		return withFile(l.path(), openFlags, func(fd int) (err error) {
			l.mapping, err = unix.Mmap(fd, 0, mappedBytes, protection, sharing)
			if err == nil {
				l.dir.atClose(func() error { return unix.Munmap(l.mapping) })
			}
			return err
		})
	}
}

var mapWritable = mapLog(unix.O_RDWR, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)

func protect(protection int) step {
	return func(l *logFile) error { return unix.Mprotect(l.mapping, protection) }
}

func copyToMapping(l *logFile) error {
	copy(l.mapping[l.offset:], l.record)
	return nil
}

func msync(flags int) step {
	return func(l *logFile) error { return unix.Msync(l.mapping[pageStart(l.offset):l.end()], flags) }
}

// msyncTooLittle rounds the start down and forgets to add the difference to the length.
func msyncTooLittle(l *logFile) error {
	return unix.Msync(l.mapping[pageStart(l.offset):][:len(l.record)], unix.MS_SYNC)
}
