// Package result is what a benchmark leaves in result.json. It imports no runner.
package result

import (
	"strconv"
	"time"

	"example.com/commitlab/internal/resultfile"
)

// KindBench is the kind of a benchmark's result file.
const KindBench = "bench"

// RawStore names the store that only copies and syncs, and so shows the machine's limit.
const RawStore = "raw"

// Bench is the result.json of `bench run`. Names and reasons in it come from
// users and drivers, so they are untrusted text.
type Bench struct {
	resultfile.Header
	Version string    `json:"commitlab"`
	Command []string  `json:"command"`
	Started time.Time `json:"started"`
	Seconds float64   `json:"seconds"`
	Seed    uint64    `json:"seed"`

	// Partial says why not every planned repetition finished; it is empty if all did.
	Partial string `json:"partial,omitempty"`

	Machine Machine `json:"machine"`

	// Summaries has one row for each case, in the order run: by workload, then
	// promise, then sweep value, then store.
	Summaries []BenchSummary `json:"summaries"`

	// Runs has one row for each repetition of each case, in the order run.
	Runs []BenchRun `json:"runs"`
}

// Machine is what a benchmark ran on. What could not be learnt is empty or 0.
type Machine struct {
	OS           string `json:"os"` // such as linux/amd64
	Kernel       string `json:"kernel"`
	CPU          string `json:"cpu"`
	Cores        int    `json:"cores"`
	MemoryBytes  int64  `json:"memory_bytes"`
	FileSystem   string `json:"file_system"` // of --dir, as are the next three
	MountOptions string `json:"mount_options"`
	FreeBytes    int64  `json:"free_bytes"`
	SyncNS       int64  `json:"sync_ns"`  // median time to overwrite one page and sync it
	TimerNS      int64  `json:"timer_ns"` // cost of reading the clock, which every latency includes once
}

// BenchCase names what is measured. It is comparable, and joins runs to summaries.
type BenchCase struct {
	Store    string `json:"store"`
	Workload string `json:"workload"` // unique within a result
	Promise  string `json:"promise"`  // as asked for; see BenchSummary.RanUnder

	// Knob is the swept setting, if any, and Value is its value here. The knobs
	// are rate, producers, in-flight, queues, size, batch and history; size and history are in bytes.
	Knob  string  `json:"knob,omitempty"`
	Value float64 `json:"value,omitempty"`
}

// Load returns the case without its store: what the stores of one table share.
func (c BenchCase) Load() BenchCase {
	c.Store = ""
	return c
}

// Point returns the sweep's point as "knob=value", or "" outside a sweep.
func (c BenchCase) Point() string {
	if c.Knob == "" {
		return ""
	}
	return c.Knob + "=" + strconv.FormatFloat(c.Value, 'f', -1, 64)
}

// BenchVerdict says whether a measurement can be trusted.
type BenchVerdict string

// The verdicts. Only the first two come with a score.
const (
	BenchHeld      BenchVerdict = "held"      // every message was read back intact
	BenchUnchecked BenchVerdict = "unchecked" // the store is write-only, as raw is
	BenchViolated  BenchVerdict = "violated"  // messages were lost or changed
	BenchUndecided BenchVerdict = "undecided" // interrupted, timed out, or the driver or disk failed
)

// Scored reports whether the verdict comes with a throughput.
func (v BenchVerdict) Scored() bool { return v == BenchHeld || v == BenchUnchecked }

// BenchRun is one repetition of one case. An unscored run keeps whatever
// latencies were recorded before it failed, and zeros otherwise.
type BenchRun struct {
	BenchCase
	Repetition int          `json:"repetition"` // from 1
	Rate       float64      `json:"rate"`       // offered messages a second; 0 is flat out
	Verdict    BenchVerdict `json:"verdict"`
	Reason     string       `json:"reason,omitempty"`  // why there is no score
	Partial    bool         `json:"partial,omitempty"` // the figures cover only the start of the run

	// MessagesPerSecond is nil if unscored. Its clock stops once all is readable.
	MessagesPerSecond *float64 `json:"messages_per_second"`
	Messages          int64    `json:"messages"`
	PayloadBytes      int64    `json:"payload_bytes"` // of the bodies; compare with Machine.MemoryBytes
	Seconds           float64  `json:"seconds"`

	// Unsent counts appends that were due but never started, because the store had
	// fallen behind. AppendNS includes each with the time that it had waited.
	Unsent int64 `json:"unsent,omitempty"`

	AppendNS   Latency  `json:"append_ns"`               // from the scheduled send to the acknowledgement
	ServiceNS  Latency  `json:"service_ns"`              // from the actual send
	EndToEndNS *Latency `json:"end_to_end_ns,omitempty"` // from the scheduled send to a consumer

	// PacerLateNS is the instrument's error at a fixed rate: how long after they
	// were due the appends of an idle producer started.
	PacerLateNS *Latency `json:"pacer_late_ns,omitempty"`

	// The driver's own use of the machine during the run; 0 where unknown.
	AnonRSSBytes int64   `json:"anon_rss_bytes"` // peak
	CPUSeconds   float64 `json:"cpu_seconds"`    // at a fixed rate this includes the pacer's spinning
	WrittenBytes int64   `json:"written_bytes"`  // dirtied in files, without the driver's timings

	// DeviceBytes is what the disk counted as written, from the run's start until all was
	// written back. It is 0 if the file system has no device of its own.
	DeviceBytes int64 `json:"device_bytes,omitempty"`

	// Interference is the share of the machine's CPU that other programs and the
	// hypervisor took during the run.
	Interference float64 `json:"interference"`

	// CalibrationNS is how long the machine took for a fixed piece of work, just before
	// and after the run: a sync if it ran under power, and otherwise computing. It
	// tells a slower machine from a slower store.
	CalibrationNS float64 `json:"yardstick_ns,omitempty"`

	Sustained *Sustained `json:"sustained,omitempty"`
	Backlog   *Backlog   `json:"backlog,omitempty"`
	ColdRead  *ColdRead  `json:"cold_read,omitempty"`

	// CreateNS is the time, before the run, to open the empty folder and put one
	// message in each queue.
	CreateNS int64 `json:"create_ns,omitempty"`

	// The times to open the run's folder in a new process; 0 if not measured.
	OpenAfterKillNS  int64 `json:"open_after_kill_ns,omitempty"`
	OpenAfterCloseNS int64 `json:"open_after_close_ns,omitempty"`

	Timeline []Interval `json:"timeline,omitempty"`

	// Histogram is an HdrHistogram log of nanoseconds, with one entry for the whole
	// run of each of: append (untagged), and the tags service, end_to_end and pacer_late.
	Histogram string `json:"histogram"`
}

// Speed is the rate by which a scored run is ranked: the settled one, if it has one.
func (r *BenchRun) Speed() float64 {
	if r.Sustained != nil {
		return r.Sustained.MessagesPerSecond
	}
	return *r.MessagesPerSecond
}

// Latency summarises a histogram of nanoseconds, to three significant digits.
type Latency struct {
	P50   int64 `json:"p50"`
	P90   int64 `json:"p90"`
	P99   int64 `json:"p99"`
	P999  int64 `json:"p999"`
	P9999 int64 `json:"p9999"`
	Max   int64 `json:"max"`
	Count int64 `json:"count"`

	// Clamped counts values outside the histogram's range, recorded as its nearest end.
	Clamped int64 `json:"clamped,omitempty"`
}

// Interval is one step of a run's timeline, and holds the appends acknowledged
// in it. Steps last a second; those of a short run are finer and those of a very
// long one coarser, and the last may be cut short.
type Interval struct {
	StartSeconds      float64 `json:"start_seconds"`
	Seconds           float64 `json:"seconds"`
	MessagesPerSecond float64 `json:"messages_per_second"`
	AppendNS          Latency `json:"append_ns"` // zero if nothing was acknowledged
}

// Sustained is how a run with retention began, and how it went on.
type Sustained struct {
	BurstMessagesPerSecond float64 `json:"burst_messages_per_second"` // written in the first second

	// MessagesPerSecond is of the second half: what was written, or read by each group if that is less.
	MessagesPerSecond float64 `json:"messages_per_second"`

	// Unsettled says why that rate may not last. It is empty if the run had settled.
	Unsettled string `json:"unsettled,omitempty"`

	Expired int64 `json:"expired"` // messages that were gone at the end; 0 for a write-only store
	Missed  int64 `json:"missed"`  // expired before a consumer read them, over all groups
}

// Backlog is how consumers caught up while writing went on.
type Backlog struct {
	Messages          int64   `json:"messages"` // unread at the start, over all groups
	Seconds           float64 `json:"seconds"`  // until it counted as cleared
	MessagesPerSecond float64 `json:"messages_per_second"`
	WhileWriting      bool    `json:"while_writing"` // false if it cleared only after the writers stopped
}

// ColdRead is a read of every message after the store's files left the page cache.
type ColdRead struct {
	MessagesPerSecond float64 `json:"messages_per_second"`
	Seconds           float64 `json:"seconds"`
	DiskBytes         int64   `json:"disk_bytes"` // really fetched from the disk
}

// BenchSummary is one case over all its repetitions. Its figures are nil or
// empty unless its verdict is scored.
type BenchSummary struct {
	BenchCase
	Verdict BenchVerdict `json:"verdict"` // violated if any run was; else undecided if none was scored, or one failed
	Reason  string       `json:"reason,omitempty"`
	Runs    int          `json:"runs"` // scored repetitions

	LabelOf      string            `json:"label_of,omitempty"` // the store that Store names, if that is a label
	StoreVersion string            `json:"store_version"`
	RanUnder     string            `json:"ran_under"`          // Promise, or the store's next stronger one
	Options      map[string]string `json:"options,omitempty"`  // from --opt
	Settings     map[string]string `json:"settings,omitempty"` // effective, as the driver reports them
	Claims       []string          `json:"claims,omitempty"`

	Shape Shape `json:"shape"`

	// Notes say what was scaled or replaced, and what a comparison leaves out.
	Notes []string `json:"notes,omitempty"`

	Rate      float64     `json:"rate"`                // offered, perhaps found by Search; 0 is flat out
	Search    []RateTrial `json:"search,omitempty"`    // in the order tried
	Saturated bool        `json:"saturated,omitempty"` // the store did not keep up with Rate

	MessagesPerSecond *Estimate `json:"messages_per_second"`

	// These two are set for a workload with retention; see [Sustained].
	SettledMessagesPerSecond *Estimate `json:"settled_messages_per_second,omitempty"`
	BurstMessagesPerSecond   *Estimate `json:"burst_messages_per_second,omitempty"`

	// RatioToRaw pairs each repetition's [BenchRun.Speed] with raw's in the same round.
	// It is set only for flat-out runs beside raw.
	RatioToRaw *Estimate `json:"ratio_to_raw,omitempty"`

	AppendNS    *LatencySummary `json:"append_ns,omitempty"`
	ServiceNS   *LatencySummary `json:"service_ns,omitempty"`
	EndToEndNS  *LatencySummary `json:"end_to_end_ns,omitempty"`
	PacerLateNS *LatencySummary `json:"pacer_late_ns,omitempty"`

	PayloadBytes          *Estimate `json:"payload_bytes,omitempty"`
	AnonRSSBytes          *Estimate `json:"anon_rss_bytes,omitempty"`
	CPUNSPerMessage       *Estimate `json:"cpu_ns_per_message,omitempty"`
	WrittenPerPayloadByte *Estimate `json:"written_per_payload_byte,omitempty"`

	// SyncsPerMessage is counted by the kernel, in one short pass apart from the timed runs.
	SyncsPerMessage *float64 `json:"syncs_per_message,omitempty"`

	DrainMessagesPerSecond    *Estimate `json:"drain_messages_per_second,omitempty"`
	ColdReadMessagesPerSecond *Estimate `json:"cold_read_messages_per_second,omitempty"`
	CreateNS                  *Estimate `json:"create_ns,omitempty"`
	OpenAfterKillNS           *Estimate `json:"open_after_kill_ns,omitempty"`
	OpenAfterCloseNS          *Estimate `json:"open_after_close_ns,omitempty"`

	// Distribution is a .hgrm file: append latency over all repetitions, in microseconds.
	Distribution string `json:"distribution,omitempty"`
}

// Clamped counts the case's latencies that were outside their histogram's range.
func (s *BenchSummary) Clamped() int64 {
	var clamped int64
	for _, l := range []*LatencySummary{s.AppendNS, s.ServiceNS, s.EndToEndNS, s.PacerLateNS} {
		if l != nil {
			clamped += l.Clamped
		}
	}
	return clamped
}

// Shape is a workload as it was run, after flags and sweeps. Results are
// comparable only if their shapes are equal.
type Shape struct {
	Topics         int     `json:"topics"`
	Queues         int     `json:"queues"`    // in all
	Producers      int     `json:"producers"` // threads
	Consumers      int     `json:"consumers"` // threads
	MeanBodyBytes  float64 `json:"mean_body_bytes"`
	MeanBatch      float64 `json:"mean_batch"`
	Rate           float64 `json:"rate"` // 0 is flat out, or searched for
	FindRate       bool    `json:"find_rate,omitempty"`
	Seconds        float64 `json:"seconds"`
	HistoryBytes   int64   `json:"history_bytes,omitempty"`
	BacklogBytes   int64   `json:"backlog_bytes,omitempty"`
	LogFileBytes   int64   `json:"log_file_bytes"`
	RetentionBytes int64   `json:"retention_bytes,omitempty"`
	InFlight       int     `json:"in_flight,omitempty"` // as asked for, if above 1
}

// RateTrial is one step in the search for the highest sustainable rate.
type RateTrial struct {
	Rate              float64 `json:"rate"` // 0 is flat out
	MessagesPerSecond float64 `json:"messages_per_second"`
	AppendP99NS       int64   `json:"append_p99_ns"`
	Sustained         bool    `json:"sustained"`
}

// LatencySummary is a latency over all repetitions, in nanoseconds.
type LatencySummary struct {
	P50  Estimate `json:"p50"`
	P99  Estimate `json:"p99"`
	P999 Estimate `json:"p999"`

	// The rest describes the repetitions' histograms added together.
	Max     int64 `json:"max"`
	Count   int64 `json:"count"`
	Clamped int64 `json:"clamped,omitempty"`

	// Curve rises from percentile 0 to 99.999, evenly in log(1/(1-p)). It stops
	// early where there are too few samples to tell a percentile from the maximum.
	Curve []Percentile `json:"curve"`
	Bins  []Bin        `json:"bins"`
}

// Bin counts the latencies below BelowNS that no earlier bin holds. The edges go
// 1, 2, 5, 10 and so on.
type Bin struct {
	BelowNS int64 `json:"below_ns"`
	Count   int64 `json:"count"`
}

// Percentile is a point of a latency curve.
type Percentile struct {
	Percent float64 `json:"percent"`
	NS      int64   `json:"ns"`
}
