package verify

// Kind names the cause of a finding. Its value is the "kind" of the JSON report.
type Kind string

// What goes wrong with the log.
const (
	kindBadChecksum   Kind = "bad-checksum"
	kindDamagedRecord Kind = "damaged-record"
	kindMisplaced     Kind = "misplaced-record"
	kindNoLog         Kind = "no-log"
	kindTornTail      Kind = "torn-tail"
	kindStaleRecords  Kind = "stale-records"
	kindOrder         Kind = "offset-order"
)

// What goes wrong with a queue's entries. A gap and leftover bytes occur in the log too.
const (
	kindNoQueue        Kind = "missing-queue"
	kindGap            Kind = "file-gap"
	kindMissing        Kind = "missing-entries"
	kindShifted        Kind = "shifted-entries"
	kindTorn           Kind = "torn-entries"
	kindWrongField     Kind = "wrong-field"
	kindStale          Kind = "stale-entries"
	kindPastLog        Kind = "entries-past-log"
	kindExtra          Kind = "extra-entries"
	kindRepeated       Kind = "repeated-entries"
	kindExt            Kind = "lost-ext-units"
	kindLeftover       Kind = "leftover-bytes"
	kindPhantom        Kind = "phantom-entry"
	kindHole           Kind = "queue-hole"
	kindRestarted      Kind = "restarted-queue"
	kindDeletedTopic   Kind = "deleted-topic"
	kindDeletedEntries Kind = "deleted-entries"
	kindUnconfirmed    Kind = "unconfirmed-records"
	kindDelayLevels    Kind = "delay-levels"
)

// What goes wrong with the names and lengths of files, and with config/.
const (
	kindWrongLength    Kind = "wrong-length"
	kindFileSize       Kind = "file-size"
	kindStray          Kind = "stray-file"
	kindFileName       Kind = "file-name"
	kindQueueType      Kind = "queue-type"
	kindBadConfig      Kind = "bad-config"
	kindConsumerOffset Kind = "consumer-offset"
)
