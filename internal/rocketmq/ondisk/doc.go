// Package ondisk reads the folder of a RocketMQ-format store: its records, its
// queue entries, and the entries that each record calls for. It only reads, and
// its memory does not grow with the log. The replay, verify, dump and repair are
// built on it.
//
// It shares no code with refstore, and imports nothing of this module: a mistake
// shared with the code under test would hide itself.
package ondisk
