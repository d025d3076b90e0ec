// Package gist reduces an error's text to the words that stay the same from one occurrence to the next.
package gist

import (
	"regexp"
	"slices"
	"strings"
)

var plainWord = regexp.MustCompile(`^[a-z][a-z-]*[a-z]$`)

// Words returns the plain words of the first line, in lower case. It leaves out paths,
// numbers and quoted names.
func Words(text string) (words []string) {
	line, _, _ := strings.Cut(strings.ToLower(text), "\n")
	for field := range strings.FieldsSeq(line) {
		word := strings.Trim(field, ":;,.()")
		// Short runs of these letters may be hexadecimal numbers.
		if plainWord.MatchString(word) && (strings.Trim(word, "abcdef") != "" || word == "bad") {
			words = append(words, word)
		}
	}
	return words
}

// Reason is [Words] from where the innermost error begins. Each caller that passes an error
// on puts its own words and a colon in front, and those are alike for unrelated errors. An
// error of a word or two, such as "EOF", keeps what came before it.
func Reason(text string) (words []string) {
	const enough = 3
	line, _, _ := strings.Cut(text, "\n")
	for _, clause := range slices.Backward(strings.Split(line, ": ")) {
		if len(words) < enough {
			words = append(Words(clause), words...)
		}
	}
	return words
}
