// Package verify checks a RocketMQ-format store folder without changing it, and
// predicts what each fault would do to a broker started on it.
package verify

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"example.com/commitlab/internal/resultfile"
	"example.com/commitlab/internal/rocketmq/ondisk"
)

// progressStepBytes is how much of the log is read between calls of Progress.
const progressStepBytes = 4 << 20

// Options adjust a [Run].
type Options struct {
	Settings ondisk.Options
	Facts
	Quick bool // read only the end of the log

	// HeldLock is the lock file, if the caller holds the store's lock. Merely
	// opening and closing that file again would release it.
	HeldLock *os.File

	// WasBeingRebuilt reports whether an earlier repair set out to create a queue's folder.
	// That repair had decided that the queue was lost. It may be nil.
	WasBeingRebuilt func(queueDir string) bool

	Progress func(doneBytes, totalBytes int64) // may be nil
}

// checker is the state of one run.
type checker struct {
	Options
	*Report
	config config
	broker broker
	marks  *marks // nil unless the folder is refstore's
	log    logState
	queues []*queueState // by ondisk.Queue.Index

	hindsight hindsight
	replica   replica
	topicList topicList
	ownQueue  *queueState // of the record being checked, whose light queues follow

	oldestServed    map[string]int64 // for each topic, the position of the first record that has its entry
	histories       map[string]topicHistory
	allQueuesLost   bool
	undecidedQueues map[queueName]bool // those that were either deleted or lost
}

// hindsight is what one reading of the log learns too late to act on. Entries are compared
// as their records go by, so that memory does not grow with the log. In the rare folder where
// a later record changes what an earlier one means, the log is read a second time.
type hindsight struct {
	restarts       map[queueName]int64 // where a queue last started again from offset 0
	hasUnconfirmed bool
	confirmedEnd   int64
	logWasCut      bool // its only file's length is not the file size
}

func newChecker(options Options, known hindsight) *checker {
	return &checker{
		Options:         options,
		Report:          &Report{Header: resultfile.NewHeader("verify"), Quick: options.Quick, Queues: []Queue{}},
		hindsight:       known,
		oldestServed:    map[string]int64{},
		undecidedQueues: map[queueName]bool{},
	}
}

// Run checks the store in dir. An error means that it could not be read, or is no store.
func Run(ctx context.Context, dir string, options Options) (*Report, error) {
	c := newChecker(options, hindsight{})
	reason, err := Recognize(dir, options.Settings.LogDirs, options.Broker)
	if err != nil {
		return nil, err
	}
	c.Reason = reason
	if reason == "" {
		if err := c.checkUnlessInUse(ctx, dir); err != nil {
			return nil, err
		}
	}
	c.conclude()
	return c.Report, nil
}

func (c *checker) checkUnlessInUse(ctx context.Context, dir string) error {
	used, err := c.inUse(dir)
	if err == nil && !used {
		checkErr := c.check(ctx, dir)
		// A broker that started meanwhile makes nonsense of what was read.
		used, err = c.inUse(dir)
		if !used {
			return errors.Join(checkErr, err)
		}
	}
	*c.Report = Report{Header: c.Header, Quick: c.Options.Quick, Queues: []Queue{}}
	c.Reason = "the folder is in use: a running broker holds its lock file. Stop the broker, or verify a snapshot of the folder"
	return err
}

func (c *checker) check(ctx context.Context, dir string) error {
	if err := c.read(ctx, dir); err != nil {
		return err
	}
	if known, changesMeaning := c.lookBack(); changesMeaning {
		*c = *newChecker(c.Options, known)
		if err := c.read(ctx, dir); err != nil {
			return err
		}
	}
	c.Log.RecordsEnd = max(c.log.from, c.log.lastEnd)
	c.reportDamage()
	c.reportUnconfirmed()
	c.readTopicHistories()
	for _, s := range c.queues {
		c.reportQueue(s)
	}
	slices.SortFunc(c.Queues, compareQueues)
	if err := c.checkLayout(); err != nil {
		return err
	}
	c.checkFileSizes()
	c.checkConsumerOffsets()
	if err := c.checkStartup(); err != nil {
		return err
	}
	c.withholdPartlyDeleted()
	c.withholdForeign()
	c.addNotes()
	return c.Folder.Err()
}

// read lists the folder, and compares the queues with the log.
func (c *checker) read(ctx context.Context, dir string) (err error) {
	if err := c.readConfig(dir); err != nil {
		return err
	}
	c.topicList = c.classifyTopicList(dir)
	settings := c.Settings
	settings.Declared = c.config.declared
	if c.hindsight.logWasCut {
		settings.LogFileSize = ondisk.DefaultLogFileSize
	}
	c.Folder, err = ondisk.Open(dir, settings)
	if err != nil {
		return err
	}
	if err := errors.Join(c.loadMarks(), c.loadBroker()); err != nil {
		return err
	}
	if err := c.scanLog(ctx); err != nil {
		return err
	}
	for i := 0; i < len(c.Folder.Queues); i++ { // a look-up may add a queue
		c.sweepTail(c.state(c.Folder.Queues[i]))
	}
	return nil
}

// lookBack gathers what the first reading has learnt, and reports whether it calls for a second.
func (c *checker) lookBack() (known hindsight, changesMeaning bool) {
	known.restarts = map[queueName]int64{}
	for _, s := range c.queues {
		if s.restarts.last > s.since {
			known.restarts[s.key()] = s.restarts.last
		}
	}
	known.confirmedEnd, known.hasUnconfirmed = c.confirmedEnd()
	known.logWasCut = c.isLoneLogFileCut()
	return known, len(known.restarts) > 0 || known.hasUnconfirmed || known.logWasCut
}

func (c *checker) scanLog(ctx context.Context) error {
	log := &c.Folder.Log
	c.log.from = log.Start()
	if c.Options.Quick {
		c.log.from = min(c.broker.scanFrom, c.broker.lastWrittenFile)
		if m := c.marks; m != nil {
			c.log.from = max(log.Start(), min(c.log.from, m.indexSynced-m.indexSynced%log.FileSize))
		}
		c.log.noteGaps(log)
	}
	c.Log = &Log{Start: log.Start(), FileSize: log.FileSize, Clean: !c.broker.aborted}
	total := c.broker.lastWrittenFile + log.FileSize - c.log.from
	reported := c.log.from - progressStepBytes
	checkEntry := c.checkEntry
	return c.Folder.Scan(ctx, c.log.from, func(r *ondisk.Record) (more bool, err error) {
		if c.Progress != nil && r.Position-reported >= progressStepBytes {
			reported = r.Position
			c.Progress(min(total, reported-c.log.from), total)
		}
		if !c.noteRecord(r) {
			return true, nil
		}
		c.Records++
		if !c.passOverUnconfirmed(r.Position, r.Size) {
			c.Folder.Dispatch(r, checkEntry)
		}
		return true, nil
	})
}

func (c *checker) addNotes() {
	if c.Options.Quick {
		c.Notes = append(c.Notes, fmt.Sprintf("This was a quick check of the structure and the tails. The log was read from position %d on; "+
			"any earlier records, and their entries, were not compared.", c.log.from))
	}
	if c.marks != nil && len(c.Problems) > 0 {
		c.Notes = append(c.Notes, fmt.Sprintf("refstore wrote this folder, and synced its log up to position %d and its queues up to %d. "+
			"Above these marks the effects are those on refstore, and below them those on a RocketMQ broker.", c.marks.logSynced, c.marks.indexSynced))
	}
}

// unchecked names something that the verdict does not cover.
func (c *checker) unchecked(what, why string) {
	c.Unchecked = append(c.Unchecked, Unchecked{What: what, Why: why})
}

// add records a problem at a byte of a file.
func (c *checker) add(dir, path string, offset int64, p Problem) {
	p.Path = path
	p.Place = Place{File: Relative(dir, path), Offset: offset}
	p.Count = max(1, p.Count)
	c.Problems = append(c.Problems, p)
}

// addAt records a problem at a position of a stream.
func (c *checker) addAt(stream *ondisk.Stream, position int64, p Problem) {
	path, offset := stream.Locate(position)
	c.add(c.Folder.Dir, path, offset, p)
}

func problem(kind Kind, effect Effect, fix Fix, remedy, format string, args ...any) Problem {
	return Problem{Finding: Finding{Kind: kind, Effect: effect, Message: fmt.Sprintf(format, args...), Remedy: remedy}, Fix: fix}
}

// Relative names path from the store in dir, unless it lies outside.
func Relative(dir, path string) string {
	absoluteDir, dirErr := filepath.Abs(dir)
	absolute, pathErr := filepath.Abs(path)
	if dirErr != nil || pathErr != nil {
		return path
	}
	if relative, err := filepath.Rel(absoluteDir, absolute); err == nil && filepath.IsLocal(relative) {
		return relative
	}
	return absolute
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func ignoreAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
