// Package replay derives what the queue files of a RocketMQ-format store must
// hold from its CommitLog alone. It only reads, and its memory does not grow
// with the log.
//
// Its decoder shares no code with any store: a mistake shared with the code
// under test would hide itself.
package replay
