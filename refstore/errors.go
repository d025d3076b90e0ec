package refstore

import (
	"errors"
	"fmt"

	"example.com/commitlab/refstore/internal/disk"
	"example.com/commitlab/refstore/internal/meta"
	"example.com/commitlab/refstore/internal/stream"
)

// The causes of failure, for use with [errors.Is]. The errors that wrap them
// say which file, topic or limit is concerned.
var (
	// ErrTooLarge refuses a message, a batch or properties past a limit.
	ErrTooLarge = errors.New("message is too large")
	// ErrTopicName refuses a topic whose name is not a safe folder name.
	ErrTopicName = errors.New("topic name is not a safe folder name")
	// ErrInvalid refuses any other argument or option.
	ErrInvalid = errors.New("invalid argument")
	// ErrQueueType reports a topic that is used as the other [QueueType].
	ErrQueueType = errors.New("wrong queue type")
	// ErrOutOfRange reports a read below a queue's min or above its max.
	ErrOutOfRange = errors.New("offset is out of range")

	// ErrLocked reports that another store, or RocketMQ, has the folder open.
	ErrLocked = disk.ErrLocked
	// ErrFileSize reports a log or queue file of the wrong length.
	ErrFileSize = errors.New("file has the wrong size")
	// ErrNewerFormat reports a refstore.meta from a later release.
	ErrNewerFormat = meta.ErrNewer
	// ErrUnsupported refuses a folder that RocketMQ wrote in a way that refstore
	// does not support, such as with its queues in RocksDB.
	ErrUnsupported = errors.New("folder is not supported")
	// ErrDamaged is matched by every [DamageError].
	ErrDamaged = errors.New("store is damaged")

	// ErrDiskFull reports a lack of space. Unless the error also matches
	// [ErrFailed], the store goes on by itself once there is room.
	ErrDiskFull = disk.ErrFull
	// ErrFailed reports that a sync or a mapped write has failed. The store
	// accepts no more changes; close it and open it again.
	ErrFailed = disk.ErrFailed
	// ErrClosed reports a call after Close or Abandon.
	ErrClosed = stream.ErrClosed
)

// isFull reports whether err is a lack of space, and the store can go on.
func isFull(err error) bool { return errors.Is(err, ErrDiskFull) && !errors.Is(err, ErrFailed) }

// unlessFull is for work that can wait until there is room.
func unlessFull(err error) error {
	if isFull(err) {
		return nil
	}
	return err
}

// A DamageError reports bytes that no crash can explain.
type DamageError struct {
	File   string // the path of the file
	Offset int64  // within the file
	Cause  error
}

// Error names the place and the cause.
func (e *DamageError) Error() string {
	return fmt.Sprintf("%v: %s at byte %d: %v", ErrDamaged, e.File, e.Offset, e.Cause)
}

// Unwrap returns [ErrDamaged] and the cause.
func (e *DamageError) Unwrap() []error { return []error{ErrDamaged, e.Cause} }

func damageAt(s *stream.Stream, pos int64, cause error) error {
	return &DamageError{File: s.Path(pos), Offset: pos - s.Base(pos), Cause: cause}
}
