package plain

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
)

// Lines collects text for a terminal, making each line safe as [Line] does.
type Lines struct{ text strings.Builder }

// Add appends one formatted line.
func (l *Lines) Add(format string, args ...any) {
	l.text.WriteString(Line(fmt.Sprintf(format, args...)) + "\n")
}

// String returns the lines so far.
func (l *Lines) String() string { return l.text.String() }

// JSON escapes the invisible characters that encoding/json leaves in strings,
// such as C1 controls and changes of direction, and a CI runner's commands. The value stays the same.
func JSON(encoded []byte) []byte {
	safe := make([]byte, 0, len(encoded))
	for _, r := range string(encoded) {
		switch {
		case r < 0x7F:
			safe = append(safe, byte(r))
		case strconv.IsGraphic(r):
			safe = append(safe, string(r)...)
		default:
			for _, unit := range utf16.AppendRune(nil, r) {
				safe = fmt.Appendf(safe, `\u%04x`, unit)
			}
		}
	}
	// In JSON a "#" can only be inside a string, where an escape means the same.
	return bracketCommand.ReplaceAll(safe, []byte(`${1}\u005b`))
}
