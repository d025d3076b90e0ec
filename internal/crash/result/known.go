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

// ReadKnown reads a file of accepted findings: one signature a line, and comments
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
		signature, _, _ := strings.Cut(strings.TrimPrefix(lines.Text(), "\uFEFF"), "#")
		signature = strings.TrimSpace(signature)
		if signature == "" {
			continue
		}
		if !signaturePattern.MatchString(signature) {
			return nil, fmt.Errorf("%s:%d: %.80q is not a signature: want one as a violation prints it, such as dense/hole or durable/acknowledged-lost/power", path, number, signature)
		}
		known = append(known, signature)
	}
	if err := lines.Err(); err != nil {
		return nil, fmt.Errorf("%s:%d: %w", path, number, err)
	}
	slices.Sort(known)
	return slices.Compact(known), nil
}
