package refstore

import (
	"errors"

	"example.com/commitlab/refstore/internal/format"
)

// Each header that a search finds costs a read of the record that it claims to start.
// Real records do not overlap, so those reads add up to about the bytes in the file,
// but crafted headers can each claim all the rest of it. A search therefore gives up
// once its false starts pass a multiple of the bytes that it has to search.
const (
	falseStartFactor = 4
	falseStartFloor  = 16 << 20
)

var errFalseStarts = errors.New("the file is full of headers that start no record")

type byteRange struct{ from, to int64 }

// search visits the valid records from a position to the end of its file, until visit
// returns false. Unlike scan, it goes on behind bytes that are no record.
func (sc *scanner) search(from int64, visit func(*format.Record) bool) error {
	data, err := sc.dataRanges(from)
	if err != nil {
		return err
	}
	budget := int64(falseStartFloor)
	for _, r := range data {
		budget += falseStartFactor * (r.to - r.from)
	}
	var record format.Record
	pos := from
	for _, r := range data {
		// A record's first bytes may be zeros, and so lie in the hole before.
		pos = max(pos, r.from-format.BlankSize)
		for {
			start, size, err := sc.nextHeader(pos, r.to)
			if err != nil {
				return err
			}
			if size == 0 {
				break
			}
			if size > budget {
				return damageAt(sc.log, start, errFalseStarts)
			}
			_, _, invalid, err := sc.next(start, &record, true)
			switch {
			case err != nil:
				return err
			case invalid != nil:
				budget -= size
				pos = start + 1
			case !visit(&record):
				return nil
			default:
				pos = start + size
			}
		}
	}
	return nil
}

// dataRanges lists the parts of a file, from a position on, that are not holes.
func (sc *scanner) dataRanges(from int64) (data []byteRange, err error) {
	f, err := openWritten(sc.log, from)
	if errors.Is(err, errNoFile) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	base := sc.log.Base(from)
	err = f.EachData(from-base, func(start, end int64) error {
		data = append(data, byteRange{base + start, base + end})
		return nil
	})
	return data, err
}

// nextHeader finds the first header in [pos, end) that claims its own position and a
// size that fits. The size is 0 if there is none.
func (sc *scanner) nextHeader(pos, end int64) (start, size int64, err error) {
	for end-pos > format.BlankSize {
		raw, err := sc.bytes(pos, min(end-pos, firstWindow))
		if err != nil {
			return 0, 0, err
		}
		skip, found := format.FindRecord(raw)
		pos += int64(skip)
		if !found {
			continue
		}
		size, blank, invalid, err := sc.header(pos)
		if err != nil {
			return 0, 0, err
		}
		if invalid == nil && !blank {
			return pos, size, nil
		}
		pos++
	}
	return 0, 0, nil
}
