// Package raw is the machine's limit: a store that checksums, copies and syncs
// each message by the fastest means that keeps the promise, and does nothing
// else. It has no index and cannot be read.
package raw

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"

	"example.com/commitlab/internal/version"
	"example.com/commitlab/store"
)

// The log is a stream of records across files named by their number:
//
//	length (4) | CRC-32 of the rest (4) | body | tag | key
const headerBytes = 8

var errWriteOnly = errors.New("raw cannot be read")

// Driver describes raw to the harness.
func Driver() store.Driver {
	return store.Driver{
		Name: "raw", Version: version.String(),
		Note:     "This is the machine's limit: it keeps no index, and nothing is read back.",
		Promises: []store.Promise{store.Power, store.Kill},
		Describe: describe,
		Open:     open,
	}
}

func describe(config store.Config) (store.Offer, error) {
	if len(config.Options) > 0 {
		return store.Offer{}, fmt.Errorf("unknown option %q: raw has none", slices.Sorted(maps.Keys(config.Options))[0])
	}
	settings := map[string]string{"write": "mmap of allocated blocks", "sync": "never"}
	claims := []store.Claim{store.WriteOnly, store.Overlap}
	if config.Promise == store.Power {
		claims = append(claims, store.Pipelining)
		settings = map[string]string{"write": "pwrite over written blocks, direct where possible", "sync": "fdatasync for each group"}
	}
	return store.Offer{Settings: settings, Claims: claims}, nil
}

func open(config store.Config) (store.Store, error) {
	if config.Promise == store.Power {
		return openSynced(config)
	}
	return openMapped(config), nil
}

// writeOnly is the reading half of a store that has none.
type writeOnly struct{}

func (writeOnly) Read(int, int64, func(int64, store.Message)) error { return errWriteOnly }

// offsets counts messages. Its owner's lock guards it.
type offsets struct {
	ends  []int64 // each queue's next offset
	total int64
}

func (o *offsets) take(queue, messages int) (first int64) {
	first = o.ends[queue]
	o.ends[queue] += int64(messages)
	o.total += int64(messages)
	return first
}

// header packs a message's length and checksum, little end first.
func header(m *store.Message) uint64 {
	sum := crc32.ChecksumIEEE(m.Body)
	if len(m.Tag)+len(m.Key) > 0 {
		sum = crc32.Update(crc32.Update(sum, crc32.IEEETable, m.Tag), crc32.IEEETable, m.Key)
	}
	return uint64(sum)<<32 | uint64(len(m.Body)+len(m.Tag)+len(m.Key))
}

func appendRecord(to []byte, header uint64, m *store.Message) []byte {
	to = binary.LittleEndian.AppendUint64(to, header)
	to = append(to, m.Body...)
	to = append(to, m.Tag...)
	return append(to, m.Key...)
}
