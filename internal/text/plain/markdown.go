package plain

import "strings"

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

// MarkdownHeader returns the two lines that start a Markdown table.
func MarkdownHeader(cells ...string) string {
	return MarkdownRow(cells...) + strings.Repeat("|---", len(cells)) + "|\n"
}

// MarkdownBlock returns lines as a code block that nothing in them can close.
func MarkdownBlock(lines string) string {
	longest, run := 2, 0
	for _, r := range lines {
		if r == '`' {
			run++
		} else {
			run = 0
		}
		longest = max(longest, run)
	}
	fence := strings.Repeat("`", longest+1)
	return fence + "text\n" + strings.TrimSuffix(lines, "\n") + "\n" + fence + "\n"
}
