package iohook

// Point names a failpoint as "area/step". The area says when it can be reached:
// "recover" inside Open, "close" inside Close, "expire" inside Expire, and any
// other while messages are appended, dispatched and synced.
type Point string

// The failpoints of refstore.
const (
	AppendMidRecord   Point = "append/mid-record"   // half a record is in the log
	AppendAfterRecord Point = "append/after-record" // the record is whole, and has no entry

	RollFileCreated   Point = "roll/file-created"    // the next log file exists, with length 0
	RollBeforeDirSync Point = "roll/before-dir-sync" // it has its length, and its name is not synced
	RollAfterBlank    Point = "roll/after-blank"     // the old file is closed off, and the new one is empty

	PrepareAllocated Point = "prepare/allocated" // blocks ahead of the writer are allocated

	FlushBeforeSync Point = "flush/before-sync" // before the sync of one log file
	FlushAfterSync  Point = "flush/after-sync"  // after it, before anyone is told

	DispatchFileCreated Point = "dispatch/file-created" // a queue file exists, with length 0
	DispatchBeforeEntry Point = "dispatch/before-entry" // the entry's slot is allocated and empty
	DispatchMidEntry    Point = "dispatch/mid-entry"    // half an entry is in the queue

	CheckpointBeforeSync Point = "checkpoint/before-sync" // before the sync of one queue
	CheckpointAfterSync  Point = "checkpoint/after-sync"  // every queue is synced, and the marks are old

	MetaTableWritten Point = "meta/table-written" // a new queue table is written, and not synced
	MetaMidSlot      Point = "meta/mid-slot"      // half a slot is written
	MetaBeforeSync   Point = "meta/before-sync"   // a slot is written, and not synced
	MetaAfterSync    Point = "meta/after-sync"    // a slot is synced

	ExpireMarked           Point = "expire/marked"             // the log's new start is saved, and nothing removed
	ExpireLogFileRemoved   Point = "expire/log-file-removed"   // after each log file
	ExpireQueueFileRemoved Point = "expire/queue-file-removed" // after each queue file

	CloseFlushed      Point = "close/flushed"       // the log is synced, and the queues may lag
	CloseCheckpointed Point = "close/checkpointed"  // everything is synced, and abort still exists
	CloseAbortRemoved Point = "close/abort-removed" // abort is removed, and the folder not synced

	RecoverBegun          Point = "recover/begun"           // the folder is marked as in use, and not yet repaired
	RecoverLogZeroed      Point = "recover/log-zeroed"      // what lay past the log's end is erased
	RecoverLogRewritten   Point = "recover/log-rewritten"   // the unsynced tail is written again
	RecoverLogSynced      Point = "recover/log-synced"      // the log is durable
	RecoverQueueRewritten Point = "recover/queue-rewritten" // one queue has its entries, and perhaps stale ones
	RecoverQueueTrimmed   Point = "recover/queue-trimmed"   // what lay past one queue's end is erased
	RecoverBeforeMarks    Point = "recover/before-marks"    // all is repaired, and the marks are old
)

// Points lists every failpoint.
func Points() []Point {
	return []Point{
		AppendMidRecord, AppendAfterRecord,
		RollFileCreated, RollBeforeDirSync, RollAfterBlank,
		PrepareAllocated,
		FlushBeforeSync, FlushAfterSync,
		DispatchFileCreated, DispatchBeforeEntry, DispatchMidEntry,
		CheckpointBeforeSync, CheckpointAfterSync,
		MetaTableWritten, MetaMidSlot, MetaBeforeSync, MetaAfterSync,
		ExpireMarked, ExpireLogFileRemoved, ExpireQueueFileRemoved,
		CloseFlushed, CloseCheckpointed, CloseAbortRemoved,
		RecoverBegun, RecoverLogZeroed, RecoverLogRewritten, RecoverLogSynced,
		RecoverQueueRewritten, RecoverQueueTrimmed, RecoverBeforeMarks,
	}
}
