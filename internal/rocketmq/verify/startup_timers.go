package verify

import (
	"bufio"
	"io"
	"os"
	"slices"
	"strings"

	"example.com/commitlab/internal/rocketmq/ondisk"
)

// A message with a delivery time waits in the topic rmq_sys_wheel_timer. The
// broker keeps three things to find it again when it is due:
//
//	timerlog/          numbered files with a unit for each message, chained by due second
//	timerwheel         a slot for each second, which points at that second's chain
//	config/timercheck  how far the broker has come in time, in timerlog/ and in the topic
//
// This file follows TimerMessageStore.load.

const (
	timerWheelBytes = 2 * 7 * 24 * 3600 * 32 // two weeks of seconds, and 32 bytes a slot

	// A unit starts with its own size.
	timerUnitBytes    = 52
	timerMagicAt      = 12
	timerRecordSizeAt = 36
	timerFlagBits     = 0xF        // the magic of a unit has no others
	timerBlankMagic   = 0xCBD43194 // which ends a file

	remedyRebuildTimers = "Restore it from a backup. Failing that, move timerlog/, timerwheel and config/timercheck out of the store together, and keep them. " +
		"The broker then reads every timer message that the log still has, and delivers again those that it had delivered."
)

// timerCheckpoint is the start of config/timercheck. It is all zero if that is missing.
type timerCheckpoint struct {
	readTime int64 // up to which the messages have been delivered
	flushed  int64 // the position up to which timerlog/ was synced
}

func (c *checker) checkTimers(access *accessCheck) error {
	logDir, wheel, checkpointPath := c.inStore("timerlog"), c.inStore("timerwheel"), c.inStore("config", "timercheck")
	hasTimerFiles := slices.ContainsFunc([]string{logDir, wheel, checkpointPath}, exists)
	if c.switchedOff("timerWheelEnable", true) || c.Broker == nil && !hasTimerFiles {
		return nil
	}
	access.opensOrMakes(wheel)
	access.opensOrMakes(checkpointPath)
	checkpoint, err := readTimerCheckpoint(checkpointPath)
	if err != nil {
		return err
	}
	log, err := listNumbered(logDir, access)
	if err != nil {
		return err
	}
	size := c.timerLogSize(log, checkpoint)
	recovered := recoveredTimerFiles(log.files, checkpoint.flushed-size.bytes)
	c.checkTimerWheel(wheel, len(recovered) < len(log.files))
	if !c.checkNumbered(access, log, size, BlocksStart, refusesToStart) || !access.lists(logDir) {
		return nil
	}
	end, lastUnit, err := scanTimerLog(recovered)
	if err != nil {
		return err
	}
	stream := &ondisk.Stream{Dir: logDir, FileSize: size.bytes, Files: log.files}
	switch {
	case lastUnit != nil && !c.fitsTimerBuffer(lastUnit):
		c.addAt(stream, end-timerUnitBytes, problem(kindTimers, BlocksStart, Leave, remedyRebuildTimers,
			"The last unit gives its message a size that none can have.%s", refusesToStart))
	case end < checkpoint.flushed:
		c.addAt(stream, end, problem(kindTimers, LosesData, Leave, remedyRebuildTimers,
			"The timer log ends here, at position %d, and config/timercheck says that it was synced up to %d. "+
				"The broker starts, but may drop or repeat timer messages.", end, checkpoint.flushed))
	case end > 0 && checkpoint.readTime == 0:
		c.add(c.Folder.Dir, checkpointPath, 0, problem(kindTimers, LosesData, Leave, remedyRebuildTimers,
			"This file is missing or blank, and timerlog/ is not. The broker starts, and delivers timer messages more than once."))
	}
	if end > 0 {
		c.unchecked("whether timerwheel and timerlog/ lead to every timer message", "only what could stop the start, and where the timer log ends, were checked")
	}
	return nil
}

func readTimerCheckpoint(path string) (timerCheckpoint, error) {
	if isFolder(path) {
		return timerCheckpoint{}, nil
	}
	var fields [16]byte // the broker extends a short file with zeros
	head, err := readHead(path, int64(len(fields)))
	copy(fields[:], head)
	return timerCheckpoint{readTime: int64(be.Uint64(fields[:])), flushed: int64(be.Uint64(fields[8:]))}, ignoreAbsent(err)
}

func (c *checker) timerLogSize(log numberedFiles, checkpoint timerCheckpoint) fileSize {
	const setting = "mappedFileSizeTimerLog"
	configured := c.numberSetting(setting, 100<<20)
	if len(log.files) == 1 && log.files[0].Start%configured == 0 && log.files[0].Start+log.files[0].Length < checkpoint.flushed {
		return c.settleSize(setting, configured) // the file once was longer, so its length tells nothing
	}
	return c.settleSize(setting, configured, log)
}

// recoveredTimerFiles returns the files that recovery reads: from the one that holds position on.
func recoveredTimerFiles(files []ondisk.File, position int64) []ondisk.File {
	for len(files) > 1 && files[1].Start <= position {
		files = files[1:]
	}
	return files
}

// checkTimerWheel checks the wheel's length. Recovery fills a new wheel only from
// the files of timerlog/ that it reads, so it matters whether it skips any.
func (c *checker) checkTimerWheel(path string, skipsFiles bool) {
	entries, _ := listFolder(c.Folder.Dir) // it has been listed before
	if slices.ContainsFunc(entries, isWheelSnapshot) {
		c.unchecked("timerwheel and its snapshots", "with timerWheelSnapshotFlush the broker loads a snapshot in its place")
		return
	}
	var length int64
	if info, err := os.Stat(path); err == nil {
		if info.IsDir() {
			return
		}
		length = info.Size()
	}
	switch {
	case length != 0 && length != timerWheelBytes:
		remedy := remedyMoveOut + " The broker makes it again from timerlog/."
		if skipsFiles {
			remedy = remedyRebuildTimers
		}
		c.add(c.Folder.Dir, path, min(length, timerWheelBytes), problem(kindWrongLength, BlocksStart, Leave, remedy,
			"This file has %d bytes and should have %d.%s", length, timerWheelBytes, refusesToStart))
	case length == 0 && skipsFiles:
		c.add(c.Folder.Dir, path, 0, problem(kindTimers, LosesData, Leave, remedyRebuildTimers,
			"This file is missing or empty. The broker makes it again from the last files of timerlog/ only, and forgets the timers in earlier ones."))
	}
}

func isWheelSnapshot(entry os.DirEntry) bool {
	position, found := strings.CutPrefix(entry.Name(), "timerwheel.")
	return found && isNumber(position, 64)
}

// scanTimerLog returns the position where recovery ends the timer log, and the unit just before it, if any.
func scanTimerLog(files []ondisk.File) (end int64, lastUnit []byte, err error) {
	for _, file := range files {
		var full bool
		end, lastUnit, full, err = scanTimerFile(file)
		if err != nil || !full {
			break
		}
		end, lastUnit = file.Start+file.Length, nil
	}
	return end, lastUnit, err
}

func scanTimerFile(file ondisk.File) (end int64, lastUnit []byte, full bool, err error) {
	opened, err := os.Open(file.Path)
	if err != nil {
		return 0, nil, false, err
	}
	defer opened.Close()
	units, unit := bufio.NewReaderSize(opened, 64<<10), make([]byte, timerUnitBytes)
	for end = file.Start; ; end += timerUnitBytes {
		left := file.Start + file.Length - end
		if left < timerMagicAt+4 {
			return end, lastUnit, true, nil
		}
		if _, err := io.ReadFull(units, unit[:min(left, timerUnitBytes)]); err != nil {
			return 0, nil, false, err
		}
		magic := be.Uint32(unit[timerMagicAt:])
		if magic&^timerFlagBits != 0 || be.Uint32(unit) != timerUnitBytes || left < timerUnitBytes {
			return end, lastUnit, magic == timerBlankMagic, nil
		}
		lastUnit = append(lastUnit[:0], unit...)
	}
}

// fitsTimerBuffer reports whether the broker can read a unit's message, as recovery does for the last one.
func (c *checker) fitsTimerBuffer(unit []byte) bool {
	const slackBytes = 100
	size := int64(int32(be.Uint32(unit[timerRecordSizeAt:])))
	if size >= 0 && size <= c.numberSetting("maxMessageSize", 4<<20)+slackBytes {
		return true
	}
	// Without the broker's settings, a record of that size shows that maxMessageSize was raised.
	position := int64(be.Uint64(unit[timerRecordSizeAt-8:]))
	return c.Broker == nil && size > 0 && position >= c.Log.Start && c.Folder.RecordAt(position).Size == size
}
