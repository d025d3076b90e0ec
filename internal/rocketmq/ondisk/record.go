package ondisk

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"iter"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// A record, big-endian, with two IPv4 hosts. Each IPv6 host adds 12 bytes.
//
//	 0 size       4 magic       8 body CRC    12 queue     16 flag
//	20 queue offset            28 position    36 sysFlag   40 born time
//	48 born host 56 store time 64 store host  72 retries   76 transaction
//	84 body length, body, topic length (1; V2: 2), topic, properties length (2), properties
const (
	magicV1    = 0xDAA320A7
	magicV2    = 0xDAA320AB
	magicBlank = 0xCBD43194

	blankBytes     = 8
	minRecordBytes = 91
	maxHeaderBytes = 88 + 2*ipv6Extra
	maxTrailer     = 2 * (2 + 1<<15) // topic and properties, with their lengths
	ipv6Extra      = 12

	flagBornV6      = 0x10
	flagStoreV6     = 0x20
	flagTransaction = 0x0C
	typePrepared    = 0x04
	typeRollback    = 0x0C

	crcMask       = 0x7FFFFFFF
	crcPairPrefix = "__CRC32#\x01"
	crcPairBytes  = 20

	// ScheduleTopic holds delayed messages until they are due, in one queue for each delay level.
	ScheduleTopic = "SCHEDULE_TOPIC_XXXX"

	// MaxQueueOffset keeps an entry's byte position within an int64.
	MaxQueueOffset = 1 << 56
)

var be = binary.BigEndian

// Flaw says why a stretch of the log is not a sound record.
type Flaw uint8

// RocketMQ's recovery ends the log at the flaws up to BadNumber, and passes
// over the others.
const (
	Sound          Flaw = iota
	Unwritten           // zeros, up to the next record or the end of the files
	BadFrame            // no magic number, or lengths that do not add up
	BadBodyCRC          // the body fails its checksum
	BadNumber           // DELAY, INNER_BASE or INNER_NUM is no number
	MissingFile         // the previous file is finished and the next is absent
	BadRecordCRC        // the record fails its __CRC32# property
	TornProperties      // the properties run into zeros
	Misplaced           // the record states a position other than its own
	BadAddress          // the topic or queue offset can name no queue entry
)

// String describes the flaw.
func (f Flaw) String() string {
	return [...]string{
		Sound:          "a sound record",
		Unwritten:      "zeros where a record should start",
		BadFrame:       "bytes that do not form a record",
		BadBodyCRC:     "a record whose body fails its checksum",
		BadNumber:      "a record whose DELAY, INNER_BASE or INNER_NUM is no number",
		MissingFile:    "a missing log file",
		BadRecordCRC:   "a record that fails its __CRC32# checksum",
		TornProperties: "a record whose properties run into zeros",
		Misplaced:      "a record that states a position other than its own",
		BadAddress:     "a record whose topic or queue offset is impossible",
	}[f]
}

// Record is a stretch of the log: a message, or damage if Flaw is set. Where
// no record could be framed, only Position, Size and Flaw are filled in.
type Record struct {
	Position, Size int64
	Offset         int64 // in its queue
	StoreTime      int64 // Unix milliseconds
	Queue          int32
	Count          int16 // of queue offsets that it takes
	Flaw           Flaw
	Batch          bool // an inner batch, which only a batch queue can index

	raw                      []byte
	tagsCode                 int32
	delayLevel               int32
	bodyAt, topicAt, propsAt int32
	topicLength              int16
	indexed, multiDispatch   bool
}

// Body returns the body as stored.
func (r *Record) Body() []byte {
	if r.raw == nil {
		return nil
	}
	return r.raw[r.bodyAt:][:be.Uint32(r.raw[r.bodyAt-4:])]
}

// Topic returns the topic's name.
func (r *Record) Topic() []byte { return r.raw[r.topicAt:][:r.topicLength] }

// Properties yields the names and values in stored order, without the pairs
// that RocketMQ drops. Of two with one name, the later counts.
func (r *Record) Properties() iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		for rest := r.raw[r.propsAt:]; len(rest) > 0; {
			pair := rest
			if end := bytes.IndexByte(rest, 2); end >= 0 {
				pair, rest = rest[:end], rest[end+1:]
			} else {
				rest = nil
			}
			if cut := bytes.IndexByte(pair, 1); cut > 0 && cut < len(pair)-1 && !yield(pair[:cut], pair[cut+1:]) {
				return
			}
		}
	}
}

// headerLength returns where the body starts, given the first 40 bytes.
func headerLength(data []byte) int {
	length, flags := 88, be.Uint32(data[36:])
	if flags&flagBornV6 != 0 {
		length += ipv6Extra
	}
	if flags&flagStoreV6 != 0 {
		length += ipv6Extra
	}
	return length
}

// statedSize returns the size of the record whose header starts data, or 0 if
// that is no header. It needs maxHeaderBytes, so that no size is believed
// before the body length has confirmed it.
func statedSize(data []byte) int64 {
	if magic := be.Uint32(data[4:]); magic != magicV1 && magic != magicV2 {
		return 0
	}
	size, bodyAt := int64(int32(be.Uint32(data))), headerLength(data)
	trailer := size - int64(bodyAt) - int64(be.Uint32(data[bodyAt-4:]))
	if size < minRecordBytes || trailer < 3 || trailer > maxTrailer {
		return 0
	}
	return size
}

// frame finds the parts of raw, whose length statedSize gave, and reports
// whether they add up.
func (r *Record) frame(raw []byte, position int64) bool {
	bodyAt := headerLength(raw)
	topicAt := bodyAt + int(be.Uint32(raw[bodyAt-4:])) + 1
	topicLength := int(int8(raw[topicAt-1]))
	if be.Uint32(raw[4:]) == magicV2 {
		topicLength = int(int16(be.Uint16(raw[topicAt-1:])))
		topicAt++
	}
	propsAt := topicAt + topicLength + 2
	if topicLength < 0 || propsAt > len(raw) || propsAt+int(int16(be.Uint16(raw[propsAt-2:]))) != len(raw) {
		return false
	}
	*r = Record{
		Position: position, Size: int64(len(raw)), raw: raw,
		bodyAt: int32(bodyAt), topicAt: int32(topicAt), propsAt: int32(propsAt), topicLength: int16(topicLength),
	}
	// No checksum covers the properties, so a write that was torn within them shows
	// only as zeros. A value may end in a zero byte too, so we also ask for zeros
	// where the next record or blank would start.
	if propsAt < len(raw) && raw[len(raw)-1] == 0 && be.Uint64(raw[len(raw):cap(raw)]) == 0 {
		r.Flaw = TornProperties
	}
	return true
}

// inspect decodes and checks a framed record.
func (r *Record) inspect() {
	raw, flags := r.raw, be.Uint32(r.raw[36:])
	timeAt := 56
	if flags&flagBornV6 != 0 {
		timeAt += ipv6Extra
	}
	r.Queue = int32(be.Uint32(raw[12:]))
	r.Offset = int64(be.Uint64(raw[20:]))
	r.Count = 1
	r.StoreTime = int64(be.Uint64(raw[timeAt:]))
	r.indexed = flags&flagTransaction != typePrepared && flags&flagTransaction != typeRollback
	numbersParse := r.readProperties()

	switch body := r.Body(); {
	case len(body) > 0 && crc32.ChecksumIEEE(body)&crcMask != be.Uint32(raw[8:]):
		r.Flaw = BadBodyCRC
	case !numbersParse:
		r.Flaw = BadNumber
	case !r.passesRecordCRC():
		r.Flaw = BadRecordCRC
	case int64(be.Uint64(raw[28:])) != r.Position:
		r.Flaw = Misplaced
	case r.indexed && (!isFolderName(r.Topic()) || r.Offset < 0 || r.Offset > MaxQueueOffset || r.Count < 1):
		r.Flaw = BadAddress
	}
}

// readProperties takes in the properties that shape a queue entry, and reports
// whether their numbers parse.
func (r *Record) readProperties() bool {
	var tag, delay, base, count []byte
	for name, value := range r.Properties() {
		switch string(name) {
		case "TAGS":
			tag = value
		case "DELAY":
			delay = value
		case "INNER_BASE":
			base = value
		case "INNER_NUM":
			count = value
		case "INNER_MULTI_QUEUE_OFFSET":
			r.multiDispatch = true
		}
	}
	r.tagsCode = javaHash(tag)
	if delay != nil && string(r.Topic()) == ScheduleTopic {
		level, err := strconv.ParseInt(string(delay), 10, 32)
		if err != nil {
			return false
		}
		r.delayLevel = int32(level)
	}
	if base != nil && count != nil {
		offset, baseErr := strconv.ParseInt(string(base), 10, 64)
		taken, countErr := strconv.ParseInt(string(count), 10, 16)
		if baseErr != nil || countErr != nil {
			return false
		}
		r.Offset, r.Count, r.Batch = offset, int16(taken), true
	}
	return true
}

// passesRecordCRC checks the closing __CRC32# pair, if there is one. Its ten
// digits come least significant first.
func (r *Record) passesRecordCRC() bool {
	pairAt := len(r.raw) - crcPairBytes
	if pairAt < int(r.propsAt) || string(r.raw[pairAt:][:len(crcPairPrefix)]) != crcPairPrefix {
		return true
	}
	sum := crc32.ChecksumIEEE(r.raw[:pairAt]) & crcMask
	for _, digit := range r.raw[pairAt+len(crcPairPrefix) : len(r.raw)-1] {
		if digit != '0'+byte(sum%10) {
			return false
		}
		sum /= 10
	}
	return r.raw[len(r.raw)-1] == 2
}

// javaHash is String.hashCode, which runs over UTF-16 code units.
func javaHash(text []byte) (hash int32) {
	for _, char := range string(text) {
		if char > 0xFFFF {
			high, low := utf16.EncodeRune(char)
			hash, char = 31*hash+high, low
		}
		hash = 31*hash + char
	}
	return hash
}

// isFolderName reports whether a topic names exactly one folder below its tree.
func isFolderName(name []byte) bool {
	var seen byte
	for _, char := range name {
		if char == '/' || char == 0 {
			return false
		}
		seen |= char
	}
	return len(name) > 0 && len(name) <= 255 && string(name) != "." && string(name) != ".." &&
		(seen < utf8.RuneSelf || utf8.Valid(name))
}
