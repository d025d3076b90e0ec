package ondisk

import (
	"math"
	"math/bits"
	"path/filepath"
	"strconv"
	"strings"
)

// Fields is a set of ways in which a stored entry differs from the one that its record calls for.
type Fields uint16

// The fields. The last three stand in for the tags code of a simple queue.
const (
	FieldPosition Fields = 1 << iota
	FieldSize
	FieldTagsCode
	FieldStoreTime
	FieldOffset
	FieldCount
	FieldExtAddress // the address in consumequeue_ext leads to no unit
	FieldExtUnit    // the unit at that address belongs to another record
	FieldDelay      // delay levels other than the assumed ones would give this time of delivery
)

var fieldNames = []string{"position", "size", "tags code", "store time", "offset", "count", "ext address", "ext unit", "delay"}

// Len returns how many fields are in the set.
func (f Fields) Len() int { return bits.OnesCount16(uint16(f)) }

// String lists the fields, with commas between them.
func (f Fields) String() string {
	var names []string
	for bit, name := range fieldNames {
		if f&(1<<bit) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, ", ")
}

// Diff returns the fields in which a stored entry differs from the one that the log calls for.
func (q *Queue) Diff(got, want Entry) (fields Fields) {
	note := func(differs bool, field Fields) {
		if differs {
			fields |= field
		}
	}
	note(got.Position != want.Position, FieldPosition)
	note(got.Size != want.Size, FieldSize)
	if q.Kind == Simple {
		return fields | q.diffCode(got.TagsCode, want)
	}
	note(got.TagsCode != want.TagsCode, FieldTagsCode)
	note(got.StoreTime != want.StoreTime, FieldStoreTime)
	note(got.Offset != want.Offset, FieldOffset)
	note(got.Count != want.Count, FieldCount)
	return fields
}

// diffCode compares the last field of a simple entry. A tags code is a 32-bit
// hash or a time, so RocketMQ uses the values below that range for addresses in
// consumequeue_ext, where a unit holds the real code.
func (q *Queue) diffCode(code int64, want Entry) Fields {
	field := FieldTagsCode
	if code < math.MinInt32 {
		unit := q.extUnit(code & math.MaxInt64)
		if int16(be.Uint16(unit)) < extUnitBytes {
			return FieldExtAddress
		}
		if int64(be.Uint64(unit[10:])) != want.StoreTime {
			return FieldExtUnit
		}
		code, field = int64(be.Uint64(unit[2:])), FieldExtUnit
	}
	switch {
	case code == want.TagsCode:
		return 0
	case q.couldBeOwnDelay(code, want):
		return FieldDelay
	}
	return field
}

// couldBeOwnDelay reports whether delay levels that we were not told would give
// this time of delivery. Every level is a whole number of seconds, which a torn
// or flipped code rarely gives.
func (q *Queue) couldBeOwnDelay(code int64, want Entry) bool {
	if q.Topic != ScheduleTopic || len(q.folder.options.DelayLevels) > 0 {
		return false
	}
	return code >= want.StoreTime && (code-want.StoreTime)%1000 == 0
}

// An ext unit starts with its size (2), tags code (8), store time (8) and bitmap length (2).
const extUnitBytes = 20

func (q *Queue) extUnit(address int64) []byte {
	if q.ext == nil {
		q.ext = &Stream{Dir: filepath.Join(q.folder.Dir, "consumequeue_ext", q.Topic, strconv.Itoa(q.ID))}
		q.folder.fail(q.ext.list(q.ext.Dir))
		q.ext.setFileSize(commonFileSize([]*Stream{q.ext}, 1, defaultExtFileSize))
	}
	unit, err := q.extWindow.at(q.ext, address, extUnitBytes, q.windowEntries()*extUnitBytes)
	q.folder.fail(err)
	return unit
}
