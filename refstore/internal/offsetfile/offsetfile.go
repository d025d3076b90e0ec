// Package offsetfile encodes and decodes RocketMQ's config/consumerOffset.json:
//
//	{"dataVersion": {...}, "offsetTable": {"orders@billing": {0: 28, 1: 17}}}
//
// A broker writes the queue ids without quotes, which JSON does not allow. It reads
// them either way, so this package writes plain JSON.
package offsetfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

const tableMember = "offsetTable"

// A Table has the next offset to read, by [Key] and then by queue id.
type Table map[string]map[int32]int64

// Key names a group's offsets in one topic.
func Key(topic, group string) string { return topic + "@" + group }

// SplitKey undoes [Key]. A topic may contain an @, and a group may not.
func SplitKey(key string) (topic, group string, ok bool) {
	at := strings.LastIndexByte(key, '@')
	if at < 0 {
		return "", "", false
	}
	return key[:at], key[at+1:], true
}

// A File is the file's content.
type File struct {
	Offsets Table

	// members are kept as they were read, so that what only a broker knows survives.
	members map[string]json.RawMessage
}

// New returns a file with no offsets.
func New() *File { return &File{Offsets: Table{}, members: map[string]json.RawMessage{}} }

// stringOrBareKey matches strings too, so that digits inside one are passed over.
var stringOrBareKey = regexp.MustCompile(`(?s)"(?:[^"\\]|\\.)*"?|-?[0-9]+\s*:`)

func quoteBareKeys(text []byte) []byte {
	return stringOrBareKey.ReplaceAllFunc(text, func(match []byte) []byte {
		if match[0] == '"' {
			return match
		}
		return fmt.Appendf(nil, `"%s":`, bytes.TrimSpace(match[:len(match)-1]))
	})
}

// Decode reads a file that a broker or [File.Encode] wrote.
func Decode(text []byte) (*File, error) {
	text = bytes.TrimPrefix(text, []byte("\uFEFF"))
	text = quoteBareKeys(text)
	f := New()
	if err := json.Unmarshal(text, &f.members); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return nil, fmt.Errorf("line %d: %w", 1+bytes.Count(text[:syntax.Offset], []byte("\n")), err)
		}
		return nil, err
	}
	if f.members == nil {
		return nil, errors.New("it holds null, and not an object")
	}
	if raw, ok := f.members[tableMember]; ok && string(raw) != "null" {
		if err := json.Unmarshal(raw, &f.Offsets); err != nil {
			return nil, fmt.Errorf("%s: %w", tableMember, err)
		}
	}
	return f, nil
}

// Encode returns the file's text.
func (f *File) Encode() ([]byte, error) {
	table, err := json.Marshal(f.Offsets)
	if err != nil {
		return nil, err
	}
	f.members[tableMember] = table
	text, err := json.MarshalIndent(f.members, "", "\t")
	return append(text, '\n'), err
}
