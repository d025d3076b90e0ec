// Package plain keeps the text of users and drivers from being acted on by
// whatever displays it.
//
// Two readers act on text. A terminal obeys control characters, which can clear the
// screen or overwrite a verdict. A CI runner obeys commands in a job's output:
// GitHub's takes "::name::" at the start of a line, even after white space, and the
// older "##[name]" anywhere in a line. Such a command can forge an annotation or
// hide the rest of the log. Both kinds are written as Go escapes here, so the text
// stays readable, and escaping it a second time changes nothing.
package plain

import (
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// Line returns text as one line that is safe to show. Line breaks are escaped too,
// so it suits names and whatever else should not span lines.
func Line(text string) string { return disarm(escapeControls(text, "")) }

// Text is [Line] for text that keeps its line breaks and tabs.
func Text(text string) string {
	lines := strings.Split(escapeControls(text, "\n\t"), "\n")
	for i, line := range lines {
		lines[i] = disarm(line)
	}
	return strings.Join(lines, "\n")
}

// Indented is [Text] with indent before each line but the first, so that the rest
// of a message cannot pass for a line of the command's own. It has no final line break.
func Indented(text, indent string) string {
	lines := strings.Split(Text(strings.TrimRight(text, "\n")), "\n")
	for i, line := range lines {
		if i > 0 && line != "" {
			lines[i] = indent + line
		}
	}
	return strings.Join(lines, "\n")
}

// Printf writes one formatted line and a line break. It escapes the whole line,
// because pieces that are each harmless can add up to a command.
func Printf(out io.Writer, format string, args ...any) {
	fmt.Fprintln(out, Line(fmt.Sprintf(format, args...)))
}

func escapeControls(text, kept string) string {
	var line strings.Builder
	for _, r := range text {
		if strconv.IsGraphic(r) || strings.ContainsRune(kept, r) {
			line.WriteRune(r)
		} else {
			line.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return line.String()
}

// bracketCommand matches the start of "##[name]", and of its relatives in other CI
// systems, which put a word before the bracket.
var bracketCommand = regexp.MustCompile(`(##\w*)\[`)

// disarm escapes one character of anything in a line that a CI runner would obey.
func disarm(line string) string {
	if strings.HasPrefix(strings.TrimLeftFunc(line, unicode.IsSpace), "::") {
		line = strings.Replace(line, ":", `\x3a`, 1)
	}
	return bracketCommand.ReplaceAllString(line, `${1}\x5b`)
}
