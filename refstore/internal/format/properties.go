package format

import (
	"bytes"
	"iter"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Properties are pairs of text: name, 0x01, value, 0x02.
const (
	nameEnd = 0x01
	pairEnd = 0x02
)

// The properties that the store interprets.
const (
	Tags = "TAGS"
	Keys = "KEYS"

	delayLevel   = "DELAY"
	innerCount   = "INNER_NUM"
	innerBase    = "INNER_BASE"
	lightQueues  = "INNER_MULTI_DISPATCH"
	lightOffsets = "INNER_MULTI_QUEUE_OFFSET"
	recordSum    = "__CRC32#"

	sumPrefix   = recordSum + "\x01"
	sumDigits   = 10
	sumPairSize = len(sumPrefix) + sumDigits + 1
)

// Reserved reports whether a property is one that only the store may write.
func Reserved(name string) bool {
	switch name {
	case Tags, Keys, innerCount, innerBase, lightOffsets, recordSum:
		return true
	}
	return false
}

// Storable reports whether text can be a property's name or value. There is no
// escaping, and RocketMQ reads properties as UTF-8.
func Storable(text string) bool {
	return text == "" || strings.IndexByte(text, nameEnd) < 0 && strings.IndexByte(text, pairEnd) < 0 && utf8.ValidString(text)
}

// PairSize is the length of what [AppendPair] appends.
func PairSize(name, value string) int {
	if value == "" {
		return 0
	}
	return len(name) + len(value) + 2
}

// AppendPair appends a property. An empty value means the same as none.
func AppendPair(dst []byte, name, value string) []byte {
	if value == "" {
		return dst
	}
	dst = append(append(dst, name...), nameEnd)
	return append(append(dst, value...), pairEnd)
}

// nextPair skips malformed pieces, as RocketMQ does. At the end, name is nil.
func nextPair(properties []byte) (name, value, rest []byte) {
	for rest = properties; len(rest) > 0; {
		var piece []byte
		piece, rest, _ = bytes.Cut(rest, []byte{pairEnd})
		name, value, _ = bytes.Cut(piece, []byte{nameEnd})
		if len(name) > 0 && len(value) > 0 {
			return name, value, rest
		}
	}
	return nil, nil, nil
}

// Pairs yields each property's name and value.
func Pairs(properties []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		name, value, rest := nextPair(properties)
		for name != nil && yield(name, value) {
			name, value, rest = nextPair(rest)
		}
	}
}

// Lookup returns a property's value, or nil. Of duplicates, the last counts.
func Lookup(properties []byte, wanted string) (found []byte) {
	for name, value := range Pairs(properties) {
		if string(name) == wanted {
			found = value
		}
	}
	return found
}

// TagCode is Java's String.hashCode of a tag, which runs over UTF-16 units.
func TagCode(tag string) int64 {
	var hash int32
	for _, r := range tag {
		if r > 0xFFFF {
			high, low := utf16.EncodeRune(r)
			hash = 31*hash + high
			r = low
		}
		hash = 31*hash + r
	}
	return int64(hash)
}
