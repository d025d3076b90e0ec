package result

import (
	"bufio"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
)

var signaturePattern = regexp.MustCompile(`^[a-z0-9-]+/[a-z0-9-]+(/[a-z]+)?$`)

// causePattern fits two or more parts with colons between them, which no signature has.
var causePattern = regexp.MustCompile(`^[a-z-]+(:[A-Za-z0-9./_+-]+)+$`)

// IsCause tells the causes in a list of known findings from the signatures.
func IsCause(entry string) bool { return causePattern.MatchString(entry) }

// ReadKnown reads a file of accepted findings: one cause or signature a line, and comments
// from # onwards. It returns them sorted, each once.
func ReadKnown(path string) ([]string, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()

	var known []string
	lines := bufio.NewScanner(file)
	number := 1
	for ; lines.Scan(); number++ {
		entry, _, _ := strings.Cut(strings.TrimPrefix(lines.Text(), "\uFEFF"), "#")
		entry = strings.TrimSpace(entry)
		if entry == "" {
			continue
		}
		if !signaturePattern.MatchString(entry) && !IsCause(entry) {
			return nil, fmt.Errorf("%s:%d: %.80q is not a signature or a cause: want one as a violation prints it, such as never-synced:log/N:acknowledged or dense/hole", path, number, entry)
		}
		known = append(known, entry)
	}
	if err := lines.Err(); err != nil {
		return nil, fmt.Errorf("%s:%d: %w", path, number, err)
	}
	slices.Sort(known)
	return slices.Compact(known), nil
}
