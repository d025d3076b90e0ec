package machine

import (
	"hash/crc32"
	"strconv"
	"time"
)

const calibrationTime = 30 * time.Millisecond

// ComputeTime returns how many nanoseconds a fixed piece of work takes just now.
// A shared machine's speed drifts by tens of percent, with nothing to show for it
// in the kernel's accounts. The work is a store's: formatting, checksums and copies.
// Results of different releases are compared by it, so it must not change.
func ComputeTime() float64 {
	const perReading = 256
	var body [256]byte
	log, record := make([]byte, 256<<10), make([]byte, 0, 512)
	pieces, at := 0, 0
	began := time.Now()
	for time.Since(began) < calibrationTime {
		for range perReading {
			record = strconv.AppendUint(append(record[:0], body[:]...), uint64(at)+1e9, 10)
			record = strconv.AppendUint(record, uint64(crc32.ChecksumIEEE(record))+1e10, 10)
			at += copy(log[at:], record)
			if at == len(log) {
				at = 0
			}
		}
		pieces += perReading
	}
	return float64(time.Since(began)) / float64(pieces)
}
