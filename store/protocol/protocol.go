// Package protocol defines the messages and binary files of the driver
// protocol, which docs/driver-protocol.md specifies. A store written in Go needs
// only package store.
package protocol

// Version is the version of the protocol.
const Version = 1

// The descriptors on which a driver reads requests and writes replies.
const (
	RequestFD = 3
	ReplyFD   = 4
)

// Op names a request.
type Op string

// The requests.
const (
	OpHello   Op = "hello"
	OpOpen    Op = "open"
	OpRun     Op = "run"
	OpSync    Op = "sync"
	OpQuiesce Op = "quiesce"
	OpScan    Op = "scan"
	OpExpire  Op = "expire"
	OpClose   Op = "close"
	OpAbandon Op = "abandon"

	// OpTruncate is sent only to a store that claims "truncate".
	OpTruncate Op = "truncate"
)

// Request is one line from the harness. Its Op says which parts are set.
type Request struct {
	Op       Op  `json:"op"`
	Protocol int `json:"protocol,omitempty"`
	Open
	Run
	Out    string  `json:"out,omitempty"`
	Digest bool    `json:"digest,omitempty"`
	Before []int64 `json:"before,omitempty"`
	Queue  int     `json:"queue,omitempty"`
	End    int64   `json:"end,omitempty"`
}

// Open holds the arguments of OpOpen. OpHello carries the options and sizes too.
type Open struct {
	Dir              string            `json:"dir,omitempty"`
	Promise          string            `json:"promise,omitempty"`
	Topics           []Topic           `json:"topics,omitempty"`
	Options          map[string]string `json:"options,omitempty"`
	LogFileBytes     int64             `json:"log_file_bytes,omitempty"`
	QueueFileEntries int               `json:"queue_file_entries,omitempty"`
}

// Topic is a named group of queues.
type Topic struct {
	Name   string `json:"name"`
	Queues int    `json:"queues"`
	Batch  bool   `json:"batch,omitempty"`
}

// Run holds the arguments of OpRun. OpScan carries Stamp too.
type Run struct {
	Ops        string     `json:"ops,omitempty"`
	Data       string     `json:"data,omitempty"`
	Producers  []Producer `json:"producers,omitempty"`
	Consumers  []Consumer `json:"consumers,omitempty"`
	DurationNS int64      `json:"duration_ns,omitempty"`
	SpinNS     int64      `json:"spin_ns,omitempty"`
	Stream     bool       `json:"stream,omitempty"`
	Stamp      bool       `json:"stamp,omitempty"`
	Lag        bool       `json:"lag,omitempty"` // the run need not wait for dispatch at its end

	// These two are given only to a store that claims "overlap", and never together.
	Maintenance []Task     `json:"maintenance,omitempty"`
	Retention   *Retention `json:"retention,omitempty"`
}

// Retention has a run expire old messages again and again, while its producers go on.
type Retention struct {
	Keep    []int64 `json:"keep"`     // for each queue, how many of its newest messages must stay
	PauseNS int64   `json:"pause_ns"` // between one expiry's end and the next one's start
}

// Task is a sync or an expiry that is made while a run's producers and consumers go on.
type Task struct {
	Op     Op      `json:"op"`               // OpSync or OpExpire
	After  int64   `json:"after,omitempty"`  // how many of the run's appends must have been answered first
	Before []int64 `json:"before,omitempty"` // as for OpExpire
}

// Producer is one appending thread.
type Producer struct {
	First      int     `json:"first"`
	Records    int     `json:"records"`
	Appends    int64   `json:"appends"`
	DelayNS    int64   `json:"delay_ns,omitempty"`
	IntervalNS float64 `json:"interval_ns,omitempty"`
	Timings    string  `json:"timings,omitempty"`

	// InFlight is how many appends may await their answers at once, where 0 means 1.
	// It is given only to a store that claims "pipelining".
	InFlight int `json:"in_flight,omitempty"`
}

// Consumer is one reading thread.
type Consumer struct {
	Queues  []int   `json:"queues"`
	From    []int64 `json:"from"`
	Timings string  `json:"timings,omitempty"`
}

// Reply is the driver's answer to a request.
type Reply struct {
	Error string `json:"error,omitempty"`
	Hello
	OpenNS  int64   `json:"open_ns,omitempty"`
	StartNS int64   `json:"start_ns,omitempty"`
	EndNS   int64   `json:"end_ns,omitempty"`
	Queues  []Queue `json:"queues,omitempty"`
}

// Hello describes a store.
type Hello struct {
	Protocol   int              `json:"protocol,omitempty"`
	Name       string           `json:"name,omitempty"`
	Version    string           `json:"version,omitempty"`
	Promises   map[string]Offer `json:"promises,omitempty"`
	Note       string           `json:"note,omitempty"`
	MaxOpens   int              `json:"max_opens,omitempty"`
	Failpoints []string         `json:"failpoints,omitempty"`
}

// Offer is how a store keeps one promise.
type Offer struct {
	Settings map[string]string `json:"settings,omitempty"`
	Claims   []string          `json:"claims,omitempty"`
}

// Queue is what a scan found of one queue. Max is exclusive.
type Queue struct {
	Min   int64  `json:"min"`
	Max   int64  `json:"max"`
	Error string `json:"error,omitempty"`
}

// EventKind names a line that a streaming run writes before its reply.
type EventKind string

// The events.
const (
	EventAck  EventKind = "ack"
	EventSeen EventKind = "seen"

	// These two bracket a [Task].
	EventBegin EventKind = "begin"
	EventEnd   EventKind = "end"
)

// Event reports an answered append, a message that a consumer read, or a task's progress.
type Event struct {
	Kind     EventKind `json:"event"`
	Producer int       `json:"producer,omitempty"`
	Task     int       `json:"task,omitempty"`
	Queue    int       `json:"queue,omitempty"`
	Offset   int64     `json:"offset,omitempty"`
	CRC      uint32    `json:"crc,omitempty"`
	Error    string    `json:"error,omitempty"`
}
