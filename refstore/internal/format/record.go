// Package format encodes and decodes the bytes that RocketMQ defines: log
// records, their properties, batch items and queue entries. All integers are
// big-endian.
//
// A record, with the width of each field in bytes:
//
//	size 4 | magic 4 | body CRC 4 | queue id 4 | flag 4 | queue offset 8 |
//	log position 8 | system flags 4 | born time 8 | born host 8 or 20 |
//	store time 8 | store host 8 or 20 | reconsume count 4 | transaction 8 |
//	body length 4 | body | topic length 1 (V1) or 2 (V2) | topic |
//	properties length 2 | properties
//
// The body CRC covers only the body. The last property, __CRC32#, covers every
// byte before it.
package format

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math"
	"net/netip"
)

var be = binary.BigEndian

const (
	magicV1    = 0xDAA320A7
	magicV2    = 0xDAA320AB
	magicBlank = 0xCBD43194

	// BlankSize is the length of the marker that closes a log file. Every
	// record leaves room for one.
	BlankSize = 8
	// MinRecordSize is the length of a V1 record's fixed fields.
	MinRecordSize = 91
	// MaxProperties is the most bytes of properties that a record can hold.
	MaxProperties = 32767
	// PositionEnd is how much of a record [ClaimsPosition] looks at.
	PositionEnd = 36
	// MaxHeaderSize is how much comes before the body when both hosts are IPv6.
	MaxHeaderSize = 112

	maxTopicV1 = 127
)

// System flags.
const (
	flagTransaction = 0x0C
	flagPrepared    = 0x04
	flagRollback    = 0x0C
	flagBornIPv6    = 0x10
	flagStoreIPv6   = 0x20
	flagUnwrap      = 0x40
	flagInnerBatch  = 0x80
)

// The ways in which bytes fail to be a record.
var (
	ErrZeros     = errors.New("zeros in place of a record")
	ErrMagic     = errors.New("no record starts here")
	ErrLength    = errors.New("the record's lengths do not add up")
	ErrPosition  = errors.New("the record belongs at another position")
	ErrChecksum  = errors.New("the record's checksum does not match")
	ErrNoSum     = errors.New("the record lacks its checksum")
	ErrBadNumber = errors.New("a numeric property is malformed")
)

// A Record is a decoded record. Its slices point into the bytes it came from.
type Record struct {
	Size        int32
	QueueID     int32
	Flag        int32
	SysFlag     int32
	QueueOffset int64
	Position    int64
	BornTime    int64
	StoreTime   int64
	BornHost    netip.AddrPort
	StoreHost   netip.AddrPort
	Body        []byte
	Topic       []byte
	Properties  []byte

	bodyCRC uint32
}

// Checksum is RocketMQ's CRC: IEEE, without its top bit.
func Checksum(p []byte) uint32 { return crc32.ChecksumIEEE(p) & checksumMask }

const checksumMask = 0x7FFFFFFF

// AppendBlank appends the marker that closes a file with room bytes left.
func AppendBlank(dst []byte, room int64) []byte {
	return be.AppendUint32(be.AppendUint32(dst, uint32(room)), magicBlank)
}

// Peek reads the first [BlankSize] bytes at a position with room bytes left in
// its file. It returns the length of the record or blank that starts there.
func Peek(head []byte, room int64) (size int64, blank bool, err error) {
	if room < BlankSize {
		return 0, false, ErrLength
	}
	size = int64(be.Uint32(head))
	switch magic := be.Uint32(head[4:]); {
	case magic == 0 && size == 0:
		return 0, false, ErrZeros
	case magic == magicBlank && size == room:
		return size, true, nil
	case magic != magicV1 && magic != magicV2:
		return 0, false, ErrMagic
	case size < MinRecordSize || size+BlankSize > room:
		return 0, false, ErrLength
	}
	return size, false, nil
}

// ClaimsPosition reports whether the [PositionEnd] bytes at head look like the
// start of a record that was written at pos.
func ClaimsPosition(head []byte, pos int64) bool {
	magic := be.Uint32(head[4:])
	return (magic == magicV1 || magic == magicV2) && int64(be.Uint64(head[28:])) == pos
}

// BodyFills reports whether the body's length, in the [MaxHeaderSize] bytes at head,
// leaves no more of a record's size than a topic and properties can take.
func BodyFills(head []byte, size int64) bool {
	const sysFlagAt, shortestHeader, longestTail = 36, 88, 2 * (2 + math.MaxInt16)
	headerSize := int64(shortestHeader)
	for _, ipv6 := range [...]uint32{flagBornIPv6, flagStoreIPv6} {
		if be.Uint32(head[sysFlagAt:])&ipv6 != 0 {
			headerSize += longHost - shortHost
		}
	}
	tail := size - headerSize - int64(be.Uint32(head[headerSize-4:]))
	return 0 < tail && tail <= longestTail
}

// FindRecord searches raw, of more than [BlankSize] bytes, for a record's magic.
// It returns where that record would start, or else how many bytes can be skipped.
func FindRecord(raw []byte) (skip int, found bool) {
	const sharedByV1AndV2 = "\xDA\xA3\x20"
	if i := bytes.Index(raw[4:], []byte(sharedByV1AndV2)); i >= 0 {
		return i, true
	}
	return len(raw) - BlankSize, false
}

// Parse splits raw, which must be exactly one record, into its fields.
func (r *Record) Parse(raw []byte) error {
	c := cursor{rest: raw}
	r.Size = c.int32()
	magic := uint32(c.int32())
	if magic != magicV1 && magic != magicV2 {
		return ErrMagic
	}
	r.bodyCRC = uint32(c.int32())
	r.QueueID, r.Flag = c.int32(), c.int32()
	r.QueueOffset, r.Position = c.int64(), c.int64()
	r.SysFlag = c.int32()
	r.BornTime, r.BornHost = c.int64(), c.host(r.SysFlag&flagBornIPv6 != 0)
	r.StoreTime, r.StoreHost = c.int64(), c.host(r.SysFlag&flagStoreIPv6 != 0)
	c.take(4 + 8) // the reconsume count and the transaction
	r.Body = c.take(int(c.int32()))
	if magic == magicV1 {
		r.Topic = c.take(int(int8(c.fixed(1)[0])))
	} else {
		r.Topic = c.take(int(c.int16()))
	}
	r.Properties = c.take(int(c.int16()))
	if c.overrun || len(c.rest) != 0 || int(r.Size) != len(raw) {
		return ErrLength
	}
	return nil
}

// Decode parses raw and verifies that it is the record written at pos. The
// whole-record checksum is verified if present, and demanded with needSum.
func (r *Record) Decode(raw []byte, pos int64, needSum bool) error {
	if err := r.Parse(raw); err != nil {
		return err
	}
	if r.Position != pos {
		return ErrPosition
	}
	sum, present := storedSum(r.Properties)
	switch {
	case present && sum != uint64(Checksum(raw[:len(raw)-sumPairSize])):
		return ErrChecksum
	case !present && needSum:
		return ErrNoSum
	case !present && len(r.Body) > 0 && r.bodyCRC != Checksum(r.Body):
		return ErrChecksum
	}
	return nil
}

// storedSum reads the digits of a final __CRC32# pair, least significant first.
func storedSum(properties []byte) (sum uint64, present bool) {
	if len(properties) < sumPairSize {
		return 0, false
	}
	digits, named := bytes.CutPrefix(properties[len(properties)-sumPairSize:], []byte(sumPrefix))
	if !named || digits[sumDigits] != pairEnd {
		return 0, false
	}
	for i := sumDigits - 1; i >= 0; i-- {
		if digits[i] < '0' || digits[i] > '9' {
			return 0, false
		}
		sum = sum*10 + uint64(digits[i]-'0')
	}
	return sum, true
}

// InnerBatch reports whether the body is a run of items.
func (r *Record) InnerBatch() bool { return r.SysFlag&flagInnerBatch != 0 }

// Indexed reports whether the record takes a queue offset. The prepared and
// rolled-back halves of a transaction do not.
func (r *Record) Indexed() bool {
	kind := r.SysFlag & flagTransaction
	return kind != flagPrepared && kind != flagRollback
}

// A cursor reads fields in turn. Past the end it reads zeros and says so.
type cursor struct {
	rest    []byte
	overrun bool
}

var padding [16]byte

func (c *cursor) take(n int) []byte {
	if n < 0 || n > len(c.rest) {
		c.overrun = true
		return nil
	}
	field := c.rest[:n:n]
	c.rest = c.rest[n:]
	return field
}

func (c *cursor) fixed(n int) []byte {
	if field := c.take(n); field != nil {
		return field
	}
	return padding[:n]
}

func (c *cursor) int16() int16 { return int16(be.Uint16(c.fixed(2))) }
func (c *cursor) int32() int32 { return int32(be.Uint32(c.fixed(4))) }
func (c *cursor) int64() int64 { return int64(be.Uint64(c.fixed(8))) }

func (c *cursor) host(ipv6 bool) netip.AddrPort {
	width := 4
	if ipv6 {
		width = 16
	}
	addr, _ := netip.AddrFromSlice(c.fixed(width))
	return netip.AddrPortFrom(addr, uint16(c.int32()))
}
