package verify

import (
	"bufio"
	"cmp"
	"errors"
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

// assumeDefaultLogSize covers the one case that inference cannot: a broker's
// only log file, cut to a length that nobody would configure.
func (c *checker) assumeDefaultLogSize() {
	const defaultSize, defaultQueueSize = 1 << 30, 6_000_000
	log, queues := &c.Folder.Log, c.Folder.Queues
	if c.Settings.LogFileSize == 0 && c.config.topics != nil && len(queues) > 0 && queues[0].FileSize == defaultQueueSize &&
		len(log.Files) == 1 && log.Start()%defaultSize == 0 && log.FileSize%(1<<20) != 0 {
		log.FileSize = defaultSize
	}
}

// checkLayout checks the names and lengths of files, as the broker does at load.
func (c *checker) checkLayout() error {
	c.checkLogLengths()
	if err := c.checkStrays(&c.Folder.Log, nil); err != nil {
		return err
	}
	for _, s := range c.queues {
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
		return problem(kindWrongLength, SelfHeals, Leave, "", "This file is empty, as a crash leaves a new one. refstore takes it for absent.")
	}
	if file.Length == 0 && sortsLast(stream, file.Path) {
		return problem(kindWrongLength, SelfHeals, Leave, "", "This last file is empty. RocketMQ deletes it at start from 5.1.3 on; earlier releases refuse to start.")
	}
	return problem(kindWrongLength, BlocksStart, Leave, "", "This file has %d bytes and should have %d. The broker refuses to start.", file.Length, stream.FileSize)
}

func (c *checker) checkLogLengths() {
	log := &c.Folder.Log
	for _, file := range log.Files {
		if file.Length == log.FileSize {
			continue
		}
		p := c.wrongLength(log, file)
		p.Fix, p.Remedy = Extend, "If no record was cut off, `crashtest repair` restores the length. If one was, restore the file from a replica."
		if file.Length > log.FileSize {
			p.Fix, p.Remedy = Stop, "Keep a copy, then cut it to "+strconv.FormatInt(log.FileSize, 10)+" bytes. If that is not the broker's mappedFileSizeCommitLog, give --log-file-size."
		}
		c.add(c.Folder.Dir, file.Path, min(file.Length, log.FileSize), p)
	}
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

// checkTree is the broker's queueTypeShouldBe.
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
	p := problem(kindQueueType, BlocksStart, Stop,
		"If the topic's queue.type is wrong, correct it. If it is right, move this folder out of the store and run `crashtest repair`.",
		"%s is in %s, but %s. The broker refuses to start.", s.name(), s.Kind.Tree(), why)
	p.Topic = s.Topic
	if s.Queue != c.Folder.Queue(s.Topic, s.ID) {
		p.Fix, p.Remedy = MoveAside, remedyMoveAside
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
		p := problem(kindStray, BlocksStart, MoveAside, remedyMoveAside, "This is not one of the numbered files of %d bytes that belong here. The broker refuses to start.", stream.FileSize)
		_, nameErr := strconv.ParseInt(filepath.Base(path), 10, 64)
		switch {
		case err == nil && info.IsDir():
			p = problem(kindStray, Harmless, Leave, "Move it away if the broker is 4.9, which refuses to start.", "This is a folder among the numbered files. RocketMQ 5 ignores it.")
		case length == 0 && filepath.Base(path) == lastName && sortsLast(stream, path):
			p.Effect, p.Message = SelfHeals, "This empty file does not belong here. RocketMQ deletes it at start from 5.1.3 on; earlier releases refuse to start."
		case length == stream.FileSize && nameErr == nil:
			p.Kind, p.Effect = kindFileName, LosesData
			p.Message = "This file's name is not a 20-digit multiple of the file size, or is used twice. The broker would load it in the wrong place."
		}
		if s != nil {
			p.Topic = s.Topic
		}
		if s == nil && p.Fix == MoveAside {
			c.keepIfSoleCopy(path, &p)
		} else if p.Fix == MoveAside && length > 0 {
			if err := c.keepIfSoleEnd(s, path, unknownSlot, &p); err != nil {
				return err
			}
		}
		c.add(c.Folder.Dir, path, 0, p)
	}
	return nil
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
	entries, entry, last := bufio.NewReader(io.LimitReader(file, math.MaxInt32)), make([]byte, s.Kind.EntrySize()), s.source.Expired
	for slot := firstSlot; ; slot++ {
		if _, err := io.ReadFull(entries, entry); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return nil
		} else if err != nil {
			return err
		}
		position, size := int64(be.Uint64(entry)), int32(be.Uint32(entry[8:]))
		if size > 0 && position >= 0 && position < c.Log.Start && (!last.Valid() || position > last.Position || slot > s.source.ExpiredSlot) {
			p.Fix = Stop
			p.Remedy = "It alone tells the max offset of a queue whose messages have expired. Check --queue-file-size and --batch-file-size " +
				"against the broker's settings. If they are right, give the file its proper name and length."
			return nil
		}
	}
}

// keepIfSoleCopy stops repair from moving aside a log file that merely has the
// wrong name, or one of two that claim the same name.
func (c *checker) keepIfSoleCopy(path string, p *Problem) {
	head, _ := readHead(path, 36) // what cannot be read cannot be saved and moved either
	if len(head) < 36 || be.Uint32(head[4:])>>8 != 0xDAA320 {
		return
	}
	position := int64(be.Uint64(head[28:]))
	if position < 0 {
		return
	}
	proper, _ := c.Folder.Log.Locate(position)
	if filepath.Base(proper) == filepath.Base(path) || c.Folder.RecordAt(position).Flaw != ondisk.Sound {
		p.Fix = Stop
		p.Remedy = "It holds records from position " + strconv.FormatInt(position, 10) + ". See that the log has exactly one file named " +
			filepath.Base(proper) + ", the most complete one, and move any other away."
	}
}
