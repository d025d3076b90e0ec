// Package plain keeps the text of users and drivers from being acted on by
// whatever displays it.
package plain

import (
	"strconv"
	"strings"
)

// Line returns text as one line that is safe for a terminal: control characters
// and other invisible ones are written as Go escapes.
func Line(text string) string { return escape(text, "") }

// Text is [Line] for text that keeps its line breaks and tabs.
func Text(text string) string { return escape(text, "\n\t") }

func escape(text, kept string) string {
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

// Markdown returns text for the inside of a Markdown line or table cell.
func Markdown(text string) string {
	var escaped strings.Builder
	for _, r := range Line(text) {
		if strings.ContainsRune("\\`*_[]<>|~&$#", r) {
			escaped.WriteByte('\\')
		}
		escaped.WriteRune(r)
	}
	return escaped.String()
}

// MarkdownRow returns one line of a Markdown table.
func MarkdownRow(cells ...string) string {
	row := "|"
	for _, cell := range cells {
		row += " " + Markdown(cell) + " |"
	}
	return row + "\n"
}

// MarkdownBlock returns lines as a code block that nothing in them can close.
func MarkdownBlock(lines string) string {
	longest, run := 2, 0
	for _, r := range lines {
		if run++; r != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	fence := strings.Repeat("`", longest+1)
	return fence + "text\n" + strings.TrimSuffix(lines, "\n") + "\n" + fence + "\n"
}
