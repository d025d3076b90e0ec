package verify

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
)

// The broker writes JSON with one departure: integer keys have no quotes. Its
// parser also takes the comments and trailing commas that a person's edit leaves.
// Libraries for relaxed JSON take far more than that, such as a key that has lost
// a quote, and would pass files that the broker refuses.

// syntaxError is where a file stops making sense.
type syntaxError struct {
	cause  string
	offset int64
}

func (e *syntaxError) Error() string { return e.cause }

// toStrictJSON rewrites the broker's dialect as JSON, or says why it is not that dialect.
func toStrictJSON(text []byte) ([]byte, error) {
	strict, added := rewriteDialect(text)
	err := json.Unmarshal(strict, new(struct{}))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		at := max(0, int(syntax.Offset)-1) // Offset counts the byte that is at fault
		addedBefore, _ := slices.BinarySearch(added, at)
		return nil, &syntaxError{syntax.Error(), int64(at - addedBefore)}
	}
	if err != nil {
		return nil, errors.New("it does not start with {")
	}
	return strict, nil
}

// rewriteDialect quotes integer keys, and turns comments and trailing commas into
// spaces. It also returns where in the result it added bytes.
func rewriteDialect(text []byte) (strict []byte, added []int) {
	strict = make([]byte, 0, len(text))
	previous := -1 // where the last token that is not blank starts in strict
	for len(text) > 0 {
		token := text[:tokenLength(text)]
		text = text[len(token):]
		first := token[0]
		if first == '/' && len(token) > 1 {
			strict = append(strict, bytes.Repeat([]byte(" "), len(token))...)
			continue
		}
		if isBlank(first) {
			strict = append(strict, first)
			continue
		}
		switch {
		case previous < 0:
		case (first == '}' || first == ']') && strict[previous] == ',':
			strict[previous] = ' '
		case first == ':' && isInIntegers(strict[previous]):
			end := previous + tokenLength(strict[previous:])
			strict = slices.Insert(strict, end, '"')
			strict = slices.Insert(strict, previous, '"')
			added = append(added, previous, end+1)
		}
		previous = len(strict)
		strict = append(strict, token...)
	}
	return strict, added
}

func isBlank(b byte) bool { return b == ' ' || b == '\t' || b == '\r' || b == '\n' }

func isInIntegers(b byte) bool { return b == '-' || '0' <= b && b <= '9' }

// tokenLength returns the length of the string, comment or integer that text starts with, or else 1.
func tokenLength(text []byte) int {
	length := 1
	switch {
	case text[0] == '"':
		for length < len(text) && text[length] != '"' {
			if text[length] == '\\' {
				length++
			}
			length++
		}
		return min(length+1, len(text))
	case bytes.HasPrefix(text, []byte("//")):
		comment, _, _ := bytes.Cut(text, []byte("\n"))
		return len(comment)
	case bytes.HasPrefix(text, []byte("/*")):
		comment, _, _ := bytes.Cut(text[2:], []byte("*/"))
		return min(len(comment)+len("/**/"), len(text))
	case isInIntegers(text[0]):
		for length < len(text) && isInIntegers(text[length]) {
			length++
		}
	}
	return length
}
