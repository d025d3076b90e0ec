package verify

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"example.com/commitlab/internal/rocketmq/ondisk"
)

const remedyMoveAside = "Run `crashtest repair`, which moves it out of the store."

func topicDir(f *ondisk.Folder, kind ondisk.Kind, topic string) string {
	return filepath.Join(f.Dir, kind.Tree(), topic)
}

// checkLayout checks the names and lengths of files, as the broker does at load.
func (c *checker) checkLayout() error {
	if err := cmp.Or(c.checkLogLengths(), c.checkStrays(&c.Folder.Log, nil)); err != nil {
		return err
	}
	for _, s := range c.queues {
		if s.discarded {
			continue
		}
		c.checkTree(s)
		if err := cmp.Or(c.checkQueueFiles(s), c.checkStrays(&s.Stream, s)); err != nil {
			return err
		}
	}
	for _, path := range c.Folder.Ignored {
		p := problem(kindStray, Harmless, Leave, "None.", "This belongs to no queue, and the broker ignores it.")
		if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() {
			p.Fix, p.Remedy = MoveAside, remedyMoveAside
		}
		p.Topic = filepath.Base(path) // it may stand where that topic's folder belongs
		if parent := filepath.Dir(path); filepath.Dir(parent) != filepath.Clean(c.Folder.Dir) {
			p.Topic = filepath.Base(parent)
		}
		c.add(c.Folder.Dir, path, 0, p)
	}
	return nil
}

// sortsLast reports whether the broker would come to this name last in its stream.
func sortsLast(stream *ondisk.Stream, path string) bool {
	later := func(other string) bool { return filepath.Base(other) > filepath.Base(path) }
	return !slices.ContainsFunc(stream.Strays, later) && (len(stream.Files) == 0 || !later(stream.Files[len(stream.Files)-1].Path))
}

func (c *checker) wrongLength(stream *ondisk.Stream, file ondisk.File) Problem {
	if file.Length == 0 && c.refstoreCrashed() {
		return problem(kindWrongLength, SelfHeals, Leave, "",
			"This file is empty, as a crash leaves a new one. refstore takes it for absent.")
	}
	if file.Length == 0 && sortsLast(stream, file.Path) {
		return problem(kindWrongLength, SelfHeals, Leave, "",
			"This last file is empty. RocketMQ deletes it at start from 5.1.3 on; earlier releases refuse to start.")
	}
	return problem(kindWrongLength, BlocksStart, Leave, "",
		"This file has %d bytes and should have %d. The broker refuses to start.", file.Length, stream.FileSize)
}

func (c *checker) checkLogLengths() error {
	log := &c.Folder.Log
	for _, file := range log.Files {
		if file.Length == log.FileSize {
			continue
		}
		p := c.wrongLength(log, file)
		if file.Length > log.FileSize {
			remedy, err := remedyForLongLogFile(file, log.FileSize)
			if err != nil {
				return err
			}
			p.Fix, p.Remedy = Stop, remedy
		} else {
			c.offerToExtend(&p)
		}
		c.add(c.Folder.Dir, file.Path, min(file.Length, log.FileSize), p)
	}
	return nil
}

func (c *checker) offerToExtend(p *Problem) {
	p.Fix = Extend
	p.Remedy = "If no other finding says that records were cut off, `crashtest repair` restores the length. Do not extend it by hand, which would hide such a loss."
	switch size := c.Folder.LogSize; {
	case c.isBorneOut(size):
	case p.Effect == SelfHeals:
		p.Fix, p.Remedy = Leave, "None, unless the broker is older than 5.1.3. Then run `crashtest repair` with --log-file-size and --cut-short."
	case size.Given == 0:
		p.withhold("No file tells the broker's mappedFileSizeCommitLog, and the default is only assumed. " +
			"Run `crashtest repair` with the broker's size as --log-file-size, and --cut-short.")
	default:
		logSizeSetting.withholdExtension(p, size)
	}
}

func remedyForLongLogFile(file ondisk.File, size int64) (string, error) {
	const checkSetting = "If %d is not the broker's mappedFileSizeCommitLog, give --log-file-size or --config. "
	hasData, err := file.HasDataFrom(size)
	if hasData {
		return fmt.Sprintf(checkSetting+"Do not cut the file: it has data beyond that length, which may be records. "+
			"Move it out of the store and keep it, once a replica's copy can take its place.", size), err
	}
	return fmt.Sprintf(checkSetting+"If it is, cut the file to that length, beyond which it has only zeros.", size), err
}

func (c *checker) checkQueueFiles(s *queueState) error {
	for i, file := range s.Files {
		if file.Length != s.FileSize {
			length := c.wrongLength(&s.Stream, file)
			p := s.rebuild(length.Kind, length.Effect, "%s", length.Message)
			if file.Length > s.FileSize {
				if err := c.keepIfSoleEnd(s, file.Path, file.Start/s.Kind.EntrySize(), &p); err != nil {
					return err
				}
			}
			c.add(c.Folder.Dir, file.Path, min(file.Length, s.FileSize), p)
		}
		if i > 0 && file.Start != s.Files[i-1].Start+s.FileSize && s.fault(kindGap) == nil {
			c.addAt(&s.Stream, s.Files[i-1].Start+s.FileSize, s.rebuild(kindGap, Harmless, "%s lacks a file, which no record in the log needs.", s.name()))
		}
	}
	return nil
}

// checkTree follows the broker's queueTypeShouldBe, which refuses a queue in the wrong tree for its topic.
func (c *checker) checkTree(s *queueState) {
	should := c.Folder.KindOf(s.Topic)
	if s.Kind == should {
		return
	}
	why := "config/topics.json does not give it queue.type BatchCQ"
	if c.config.topics == nil {
		why = "its other queues are in " + should.Tree()
	} else if should == ondisk.Batch {
		why = "config/topics.json gives it queue.type BatchCQ"
	}
	p := problem(kindQueueType, BlocksStart, Stop, "", "%s is in %s, but %s. The broker refuses to start.", s.name(), s.Kind.Tree(), why)
	p.Topic = s.Topic
	p.Remedy = "If the topic is missing from the topic list or has the wrong queue.type there, correct the list. "
	hasRival := s.Queue != c.Folder.Queue(s.Topic, s.ID)
	// Of two folders with files, only the broker's own list tells which one counts.
	isSpare := hasRival && (len(s.Files) == 0 || c.topicList == currentTopicList && !c.isUnlisted(s.Topic))
	switch {
	case isSpare:
		p.Fix, p.Remedy = MoveAside, remedyMoveAside
	case s.source.Expired.Valid() && !s.hasRecords():
		p.Remedy += "Do not move this folder away otherwise, unless the topic was deleted: it alone tells the queue's max offset."
	default:
		p.Remedy += "If the list is right, move this folder out of the store and keep it. Then run `crashtest repair`, before any start."
	}
	c.add(c.Folder.Dir, s.Dir, 0, p)
}

// checkStrays takes the stream's queue, or nil for the log.
func (c *checker) checkStrays(stream *ondisk.Stream, s *queueState) error {
	lastName := ""
	for _, path := range stream.Strays {
		lastName = max(lastName, filepath.Base(path))
	}
	for _, path := range stream.Strays {
		var length int64 // Java's answer for a dangling link
		info, err := os.Stat(path)
		if err == nil {
			length = info.Size()
		} else if ignoreAbsent(err) != nil {
			return err
		}
		p := problem(kindStray, BlocksStart, MoveAside, remedyMoveAside,
			"This is not one of the numbered files of %d bytes that belong here. The broker refuses to start.", stream.FileSize)
		_, nameErr := strconv.ParseInt(filepath.Base(path), 10, 64)
		switch {
		case err == nil && info.IsDir():
			p = problem(kindStray, Harmless, Leave, "If the broker is 4.9, which refuses to start, move it out of the store and keep it.",
				"This is a folder among the numbered files. RocketMQ 5 ignores it.")
		case length == 0 && filepath.Base(path) == lastName && sortsLast(stream, path):
			p.Effect, p.Message = SelfHeals, "This empty file does not belong here. RocketMQ deletes it at start from 5.1.3 on; earlier releases refuse to start."
		case length == stream.FileSize && nameErr == nil:
			p.Kind, p.Effect = kindFileName, LosesData
			p.Message = "This file's name is not a 20-digit multiple of the file size, or is used twice. The broker would load it in the wrong place."
		}
		if s != nil {
			p.Topic = s.Topic
		}
		if p.Fix == MoveAside && isNumberedLink(path) && info == nil {
			p.Fix = Stop
			p.Remedy = "It is a link to a numbered file that cannot be reached. Mount the disk, or put the file back, before any start."
		}
		if s == nil && p.Fix == MoveAside {
			c.keepIfSoleCopy(path, length, &p)
		} else if p.Fix == MoveAside && length > 0 {
			if err := c.keepIfSoleEnd(s, path, unknownSlot, &p); err != nil {
				return err
			}
		}
		c.add(c.Folder.Dir, path, 0, p)
	}
	return nil
}

// fileNameLength is the number of digits in the name of a log or queue file.
const fileNameLength = 20

// numberIn returns the position that a path's name starts with, if it starts like a numbered file's.
func numberIn(path string) (position int64, found bool) {
	name := filepath.Base(path)
	if len(name) < fileNameLength {
		return 0, false
	}
	number, err := strconv.ParseUint(name[:fileNameLength], 10, 62)
	return int64(number), err == nil
}

func isNumberedLink(path string) bool {
	_, numbered := numberIn(path)
	return numbered && len(filepath.Base(path)) == fileNameLength && isLink(path)
}

// unknownSlot stands for the first slot of a file whose name cannot be trusted.
const unknownSlot = math.MinInt64

// keepIfSoleEnd stops repair from cutting or moving a file with entries beyond
// the end that a rebuild would give. Once a queue's records have all expired,
// nothing else tells its max offset.
func (c *checker) keepIfSoleEnd(s *queueState, path string, firstSlot int64, p *Problem) error {
	if s.hasRecords() {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	entries := bufio.NewReader(io.LimitReader(file, math.MaxInt32))
	entry := make([]byte, s.Kind.EntrySize())
	last := s.source.Expired
	for slot := firstSlot; ; slot++ {
		if _, err := io.ReadFull(entries, entry); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return nil
		} else if err != nil {
			return err
		}
		position, size := int64(be.Uint64(entry)), int32(be.Uint32(entry[8:]))
		expired := size > 0 && position >= 0 && position < c.Log.Start
		beyondEnd := !last.Valid() || position > last.Position || slot > s.source.ExpiredSlot
		if expired && beyondEnd {
			p.Fix = Stop
			p.Remedy = "It alone tells the max offset of a queue whose messages have expired. Check --queue-file-size and --batch-file-size " +
				"against the broker's settings. If they are right, keep a copy of the queue's folder, and give the file its proper name and length without replacing another."
			return nil
		}
	}
}

// keepIfSoleCopy stops repair from moving aside what may be a file of the log: one
// that merely has the wrong name, was compressed, or is one of two that claim a name.
func (c *checker) keepIfSoleCopy(path string, length int64, p *Problem) {
	position, found := numberIn(path)
	holdsRecords := false
	head, _ := readHead(path, 36) // what cannot be read cannot be saved and moved either
	if len(head) == 36 && be.Uint32(head[4:])>>8 == 0xDAA320 {
		position = int64(be.Uint64(head[28:]))
		holdsRecords = true
	}
	if !holdsRecords && (!found || length == 0) || position < 0 {
		return
	}
	proper, _ := c.Folder.Log.Locate(position)
	claimsSameName := holdsRecords && filepath.Base(proper) == filepath.Base(path)
	if claimsSameName || c.Folder.RecordAt(position).Flaw != ondisk.Sound {
		p.Fix = Stop
		p.Remedy = fmt.Sprintf("It may hold the log's records from position %d. See that the log has exactly one file named %s, "+
			"uncompressed and the most complete one. Move any other out of the store and keep it; overwrite none.", position, filepath.Base(proper))
	}
}
