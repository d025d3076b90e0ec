package main

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/txtar"
)

//go:embed bugs/*.txtar sets/*/bugs/*.txtar
var bugFiles embed.FS

// bug is a mistake, as edits to a store's source. One with no number is the control.
type bug struct {
	set    string // the blind set whose store it is in, or empty for refstore
	number int
	title  string
	note   string // how the edits differ from the title, where refstore's design forces that
	edits  []edit
}

// edit replaces the one occurrence of old in a file of the module.
type edit struct{ file, old, new string }

// isAdapted is false in a blind set, whose notes only say when a bug bites.
func (b bug) isAdapted() bool { return b.set == "" && b.note != "" }

func (b bug) name() string {
	if b.number == 0 {
		return "control"
	}
	return fmt.Sprintf("bug-%02d", b.number)
}

// blindSets lists the stores that were written, with their bugs, without sight of the campaign.
func blindSets() []string {
	entries, _ := bugFiles.ReadDir("sets") // It is embedded, so it is there.
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// loadBugs returns a set's bugs with these numbers, or all if there are none.
func loadBugs(set string, numbers []int) ([]bug, error) {
	pattern := "bugs/*"
	if set != "" {
		if !slices.Contains(blindSets(), set) {
			return nil, fmt.Errorf("--set %q is none of %s", set, strings.Join(blindSets(), ", "))
		}
		pattern = "sets/" + set + "/bugs/*"
	}
	paths, err := fs.Glob(bugFiles, pattern)
	if err != nil {
		return nil, err
	}
	var all []bug
	for _, path := range paths {
		data, err := bugFiles.ReadFile(path)
		if err != nil {
			return nil, err
		}
		b, err := parseBug(filepath.Base(path), data)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		b.set = set
		all = append(all, b)
	}
	for _, number := range numbers {
		if !slices.ContainsFunc(all, func(b bug) bool { return b.number == number }) {
			return nil, fmt.Errorf("there is no bug %d: they run from 1 to %d", number, len(all))
		}
	}
	return slices.DeleteFunc(all, func(b bug) bool { return len(numbers) > 0 && !slices.Contains(numbers, b.number) }), nil
}

// parseBug reads the format that docs/planted-bugs.md describes.
func parseBug(name string, data []byte) (bug, error) {
	prefix, _, _ := strings.Cut(name, "-")
	number, err := strconv.Atoi(prefix)
	if err != nil || number < 1 {
		return bug{}, errors.New("the name must start with the bug's number and a dash")
	}
	archive := txtar.Parse([]byte(strings.ReplaceAll(string(data), "\r\n", "\n")))
	title, note, _ := strings.Cut(strings.TrimSpace(string(archive.Comment)), "\n")
	if title == "" || len(archive.Files) == 0 {
		return bug{}, errors.New("it needs a title line and at least one edit")
	}
	b := bug{number: number, title: title, note: strings.Join(strings.Fields(note), " ")}
	for pair := range slices.Chunk(archive.Files, 2) {
		if len(pair) < 2 || pair[1].Name != "becomes" {
			return bug{}, fmt.Errorf("the text for %s is not followed by -- becomes --", pair[0].Name)
		}
		b.edits = append(b.edits, edit{pair[0].Name, strings.TrimSpace(string(pair[0].Data)), strings.TrimSpace(string(pair[1].Data))})
	}
	return b, nil
}

// apply returns the edited text of each file that the bug changes, by its path below root.
func (b bug) apply(root string) (map[string]string, error) {
	edited := map[string]string{}
	for _, e := range b.edits {
		text, begun := edited[e.file]
		if !begun {
			source, err := os.ReadFile(filepath.Join(root, e.file))
			if err != nil {
				return nil, fmt.Errorf("%s: %w", b.name(), err)
			}
			text = string(source)
		}
		if n := strings.Count(text, e.old); n != 1 {
			return nil, fmt.Errorf("%s no longer fits: %s has this text %d times, not once; update its file below internal/tools/mutants\n\t%s", b.name(), e.file, n, e.old)
		}
		edited[e.file] = strings.Replace(text, e.old, e.new, 1)
	}
	return edited, nil
}
