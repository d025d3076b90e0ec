package format

import (
	"hash/crc32"
	"math"
	"net/netip"
	"strconv"
)

// A Draft is a record before the log has placed it.
type Draft struct {
	Topic      string
	QueueID    int32
	Flag       int32
	BornTime   int64
	BornHost   Host
	StoreHost  Host
	Tag, Keys  string
	Properties []byte // further pairs, already encoded
	InnerCount int    // above 0 for an inner batch

	body    []byte
	bodyCRC uint32 // all 32 bits
}

// SetBody sets the body and checksums it.
func (d *Draft) SetBody(body []byte) { d.body, d.bodyCRC = body, crc32.ChecksumIEEE(body) }

// A Host is an address and port as a record holds them.
type Host struct {
	raw  [longHost]byte
	ipv6 bool
}

const shortHost, longHost = 8, 20

// Localhost is 127.0.0.1:0.
var Localhost = Host{raw: [longHost]byte{127, 0, 0, 1}}

// HostOf encodes a host. With no address, that is 127.0.0.1.
func HostOf(host netip.AddrPort) Host {
	h, addr := Localhost, host.Addr()
	h.ipv6 = addr.Is6()
	copy(h.raw[:], addr.AsSlice())
	be.PutUint32(h.raw[h.size()-4:], uint32(host.Port()))
	return h
}

func (h *Host) size() int {
	if h.ipv6 {
		return longHost
	}
	return shortHost
}

// A Place is what the log assigns to a record.
type Place struct {
	Position, QueueOffset, StoreTime int64
}

// PropertiesSize is the length of the record's properties at a queue offset.
func (d *Draft) PropertiesSize(queueOffset int64) int {
	size := PairSize(Keys, d.Keys) + PairSize(Tags, d.Tag) + len(d.Properties) + sumPairSize
	if d.InnerCount > 0 {
		size += numberPairSize(innerCount, int64(d.InnerCount)) + numberPairSize(innerBase, queueOffset)
	}
	return size
}

// Size is the length of the record at a queue offset.
func (d *Draft) Size(queueOffset int64) int {
	return d.sizeBeforeProperties() + d.PropertiesSize(queueOffset)
}

func (d *Draft) sizeBeforeProperties() int {
	size := MinRecordSize - 2*shortHost + d.BornHost.size() + d.StoreHost.size() + len(d.body) + len(d.Topic)
	if len(d.Topic) > maxTopicV1 {
		size++
	}
	return size
}

func (d *Draft) sysFlag() (flags uint32) {
	if d.BornHost.ipv6 {
		flags |= flagBornIPv6
	}
	if d.StoreHost.ipv6 {
		flags |= flagStoreIPv6
	}
	if d.InnerCount > 0 {
		flags |= flagInnerBatch | flagUnwrap
	}
	return flags
}

// crcBlock is how many bytes the processor's CRC takes at once. The odd bytes at
// the end of a short record would cost as much as all its blocks.
const crcBlock = 16

// An Encoder turns drafts into records. The zero value is ready to use.
type Encoder struct {
	buffer []byte // crcBlock zeros, and then the record
}

// Encode returns the record, which is valid until the next call.
func (e *Encoder) Encode(d *Draft, at Place) []byte {
	magic := uint32(magicV1)
	if len(d.Topic) > maxTopicV1 {
		magic = magicV2
	}
	properties := d.PropertiesSize(at.QueueOffset)
	size := d.sizeBeforeProperties() + properties
	if len(e.buffer) < crcBlock+size {
		e.buffer = make([]byte, max(crcBlock+size, 2*len(e.buffer)))
	}
	b := e.buffer[crcBlock:][:MinRecordSize]
	be.PutUint32(b, ^uint32(size)) // until it has been checksummed; see crcOfFirst
	be.PutUint32(b[4:], magic)
	be.PutUint32(b[8:], d.bodyCRC&checksumMask)
	be.PutUint32(b[12:], uint32(d.QueueID))
	be.PutUint32(b[16:], uint32(d.Flag))
	be.PutUint64(b[20:], uint64(at.QueueOffset))
	be.PutUint64(b[28:], uint64(at.Position))
	be.PutUint32(b[36:], d.sysFlag())
	b = appendOrigin(b[:40], d.BornTime, &d.BornHost)
	b = appendOrigin(b, at.StoreTime, &d.StoreHost)
	b = be.AppendUint64(be.AppendUint32(b, 0), 0) // the reconsume count and the transaction
	b = be.AppendUint32(b, uint32(len(d.body)))
	bodyAt := len(b)
	b = append(b, d.body...)
	if magic == magicV2 {
		b = append(b, byte(len(d.Topic)>>8))
	}
	b = append(append(b, byte(len(d.Topic))), d.Topic...)
	b = be.AppendUint16(b, uint16(properties))
	b = d.appendProperties(b, at.QueueOffset)
	var crc uint32
	if len(d.body) < worthCombining {
		crc = e.crcOfFirst(len(b))
	} else {
		crc = combine(e.crcOfFirst(bodyAt), d.bodyCRC, uint32(len(d.body)))
		crc = crc32.Update(crc, crc32.IEEETable, b[bodyAt+len(d.body):])
	}
	be.PutUint32(b, uint32(size))
	return appendSum(b, crc&checksumMask)
}

// worthCombining is the length below which a body is checksummed again in less
// time than its CRC can be reused.
const worthCombining = 512

// crcOfFirst returns the CRC of the record's first n bytes, of which the first
// four are inverted. That is all that the CRC's usual start does, so it can start
// from zero instead, where leading zeros change nothing and can fill the blocks.
func (e *Encoder) crcOfFirst(n int) uint32 {
	const fromZero = math.MaxUint32 // Update inverts it
	return crc32.Update(fromZero, crc32.IEEETable, e.buffer[n%crcBlock:crcBlock+n])
}

// appendOrigin copies a host's whole array, which is faster than its exact
// length. The fields that follow leave room for that, and overwrite the excess.
func appendOrigin(b []byte, time int64, host *Host) []byte {
	b = be.AppendUint64(b, uint64(time))
	*(*[longHost]byte)(b[len(b):][:longHost]) = host.raw
	return b[:len(b)+host.size()]
}

// appendProperties keeps the order in which a Java HashMap yields these names,
// so that RocketMQ writes the same bytes for the same message.
func (d *Draft) appendProperties(b []byte, queueOffset int64) []byte {
	if d.InnerCount > 0 {
		b = appendNumberPair(b, innerBase, queueOffset)
	}
	b = AppendPair(AppendPair(b, Keys, d.Keys), Tags, d.Tag)
	if d.InnerCount > 0 {
		b = appendNumberPair(b, innerCount, int64(d.InnerCount))
	}
	return append(b, d.Properties...)
}

func appendNumberPair(b []byte, name string, n int64) []byte {
	b = append(append(b, name...), nameEnd)
	return append(strconv.AppendInt(b, n, 10), pairEnd)
}

func numberPairSize(name string, n int64) int {
	var scratch [40]byte
	return len(appendNumberPair(scratch[:0], name, n))
}

// appendSum ends a record with the checksum of all that precedes it, least
// significant digit first.
func appendSum(record []byte, sum uint32) []byte {
	const half = sumDigits / 2
	record = append(record, sumPrefix+"0000000000"+string(rune(pairEnd))...)
	digits := (*[sumDigits]byte)(record[len(record)-sumDigits-1:])
	// Each division waits for the one before, so two chains of five end sooner than one of ten.
	low, high := sum%100_000, sum/100_000
	for i := range half {
		digits[i] = '0' + byte(low%10)
		digits[half+i] = '0' + byte(high%10)
		low /= 10
		high /= 10
	}
	return record
}
