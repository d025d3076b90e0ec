package verify

import (
	"fmt"
	"slices"
	"strconv"

	"example.com/commitlab/internal/rocketmq/ondisk"
)

// sizeSetting is one of the broker's three file sizes.
type sizeSetting struct{ key, flag string }

var (
	logSizeSetting    = sizeSetting{"mappedFileSizeCommitLog", "--log-file-size"}
	queueSizeSettings = map[ondisk.Kind]sizeSetting{
		ondisk.Simple: {"mappedFileSizeConsumeQueue", "--queue-file-size"},
		ondisk.Batch:  {"mapperFileSizeBatchConsumeQueue", "--batch-file-size"},
	}
)

func (s sizeSetting) reading(text string, bytes int64) Reading {
	return reading(text, s.flag, strconv.FormatInt(bytes, 10))
}

// refuted describes a size that was given and that no file has.
func (s sizeSetting) refuted(size ondisk.FileSize) Problem {
	remedy := fmt.Sprintf("Set %s=%d in the broker's settings, and give the same here. Do not move, cut or extend the files: "+
		"the size cannot be changed once a store has been written.", s.key, size.Bytes)
	return problem(kindFileSize, BlocksStart, Stop, remedy,
		"The setting %s (%s) is %d, which differs from every file: they were written with %d. A broker with that setting refuses to start.",
		s.key, s.flag, size.Given, size.Bytes)
}

// unusual describes a size that rests on files which may have been cut from a longer one.
func (s sizeSetting) unusual(bytes, longer int64, why string) Problem {
	return uncertain(kindFileSize,
		s.reading(fmt.Sprintf("The broker has %s=%d, and this length is right.", s.key, bytes), bytes),
		Reading{fmt.Sprintf("The file was cut short of the broker's size, which is likely %d, and the broker refuses to start.", longer), s.cutFrom(longer)},
		"This file has %d bytes, %s. --config with the broker's broker.conf also settles it.", bytes, why)
}

// hasUnusualLogSize reports whether the log's size rests on a single file of a whole
// broker, with a length that few would configure and that a cut could leave.
func (c *checker) hasUnusualLogSize() bool {
	size, log := c.Folder.LogSize, &c.Folder.Log
	if size.Given != 0 || len(log.Files) != 1 || c.topicList == noTopicList {
		return false
	}
	// Beside queue files of the default size, we expect whole mebibytes. Beside others, small files are no surprise.
	roundTo := int64(1 << 20)
	if queues := c.Folder.QueueSize(ondisk.Simple); queues.Witnesses == 0 || queues.Bytes != queues.Default {
		roundTo = 1 << 10
	}
	return log.Start()%size.Default == 0 && size.Bytes%roundTo != 0
}

// isLoneLogFileCut reports whether the records disprove such a size. RocketMQ keeps the
// last 8 bytes of a file free for the blank that closes it, so no record reaches into them.
func (c *checker) isLoneLogFileCut() bool {
	if !c.hasUnusualLogSize() || c.isLogFileClosed() {
		return false
	}
	const blankBytes = 8
	lastRecordEnd := c.Folder.Log.Start() + c.Folder.Log.FileSize - blankBytes
	tail := c.log.tail()
	return tail.indexedTo > lastRecordEnd || tail.hasBytes() && tail.end > lastRecordEnd
}

// isLogFileClosed reports whether the last file ends in a blank, which states how many bytes were left in it.
func (c *checker) isLogFileClosed() bool { return c.log.tail().flaw == ondisk.MissingFile }

// checkFileSizes judges the three sizes, once every problem that repair could mend is known.
func (c *checker) checkFileSizes() {
	log := &c.Folder.Log
	switch size := c.Folder.LogSize; {
	case size.Refuted():
		c.addAt(log, log.Start(), logSizeSetting.refuted(size))
	case c.hasUnusualLogSize() && !c.isLogFileClosed():
		p := logSizeSetting.unusual(size.Bytes, size.Default, "which is an unusual size, and there is no other log file to compare it with")
		c.add(c.Folder.Dir, log.Files[0].Path, size.Bytes, p)
	}
	c.checkQueueFileSize(ondisk.Simple)
	c.checkQueueFileSize(ondisk.Batch)
}

func (c *checker) checkQueueFileSize(kind ondisk.Kind) {
	size, setting := c.Folder.QueueSize(kind), queueSizeSettings[kind]
	s, file := c.fileOfLength(kind, size.Bytes)
	switch {
	case s == nil && size.Given == 0:
		hint := fmt.Sprintf("No file in %s tells the broker's %s, so new files get %d bytes. With another setting the broker would refuse them: give %s or --config.",
			kind.Tree(), setting.key, size.Bytes, setting.flag)
		c.eachRebuild(kind, func(p *Problem) { p.Hints = append(p.Hints, hint) })
		return
	case size.Refuted():
		c.add(c.Folder.Dir, file.Path, 0, setting.refuted(size))
		return
	case size.Given != 0 && !c.isBorneOut(size) && c.mayHaveWholeFile(kind):
		c.eachRebuild(kind, func(p *Problem) { setting.withholdExtension(p, size) })
		return
	case size.Given != 0 || size.Bytes == size.Default:
		return
	case size.Longer != 0:
		why := fmt.Sprintf("as most in %s do, but another has %d, which fits all their names as well", kind.Tree(), size.Longer)
		c.add(c.Folder.Dir, file.Path, size.Bytes, setting.unusual(size.Bytes, size.Longer, why))
	case size.Witnesses == 1 && !size.Stepped && c.mayBeCutFromDefault(s, file):
		why := fmt.Sprintf("which is not the default size, and no other file in %s bears it out", kind.Tree())
		c.add(c.Folder.Dir, file.Path, size.Bytes, setting.unusual(size.Bytes, size.Default, why))
	default:
		return
	}
	c.eachRebuild(kind, func(p *Problem) {
		p.withhold("Run `crashtest repair` with " + setting.flag + " or --config. It cannot rebuild the queue while the size of its files is uncertain.")
	})
}

// mayBeCutFromDefault looks for a sign that a whole broker's only queue file is not as it was
// made: the broker's log has the default size, or the queue has more records than the file has slots.
func (c *checker) mayBeCutFromDefault(s *queueState, file ondisk.File) bool {
	if c.topicList == noTopicList || file.Start%s.Kind.DefaultFileSize() != 0 {
		return false
	}
	overflows := s.nextSlot*s.Kind.EntrySize() > file.Start+file.Length
	return overflows || c.Folder.Log.FileSize == ondisk.DefaultLogFileSize
}

// fileOfLength returns the first queue file of a kind with that length, or a nil queue.
func (c *checker) fileOfLength(kind ondisk.Kind, length int64) (*queueState, ondisk.File) {
	for _, s := range c.queues {
		for _, file := range s.Files {
			if s.Kind == kind && file.Length == length {
				return s, file
			}
		}
	}
	return nil, ondisk.File{}
}

// mayHaveWholeFile reports whether some queue file of a kind has a length that could be a broker's size.
func (c *checker) mayHaveWholeFile(kind ondisk.Kind) bool {
	couldBeWhole := func(file ondisk.File) bool { return file.Length > 0 && file.Length%kind.EntrySize() == 0 }
	return slices.ContainsFunc(c.queues, func(s *queueState) bool { return s.Kind == kind && slices.ContainsFunc(s.Files, couldBeWhole) })
}

func (c *checker) eachRebuild(kind ondisk.Kind, change func(*Problem)) {
	for i := range c.Problems {
		if p := &c.Problems[i]; p.Fix == Rebuild && p.Source.Kind == kind {
			change(p)
		}
	}
}

// isBorneOut reports whether short files may be extended to a size. A setting alone is not enough: it
// may be a mere default, or come from the wrong broker.conf, and the broker would refuse the longer file.
func (c *checker) isBorneOut(size ondisk.FileSize) bool {
	return size.Witnesses > 0 || size.Stepped || slices.Contains(c.CutFrom, size.Bytes)
}

// withholdExtension is for a file that is short of a size which was given, and which no file has.
func (s sizeSetting) withholdExtension(p *Problem, size ondisk.FileSize) {
	p.Message += fmt.Sprintf(" The setting %s is %d, which differs from every file.", s.key, size.Bytes)
	p.withhold(fmt.Sprintf("If the store was written with another %s, set that, and leave the files as they are. "+
		"Only if you know that it was written with this one, and a file has been cut short since, run `crashtest repair` with %s.", s.key, s.cutFrom(size.Bytes)))
}

func (s sizeSetting) cutFrom(bytes int64) string {
	return fmt.Sprintf("%s %d --cut-short", s.flag, bytes)
}
