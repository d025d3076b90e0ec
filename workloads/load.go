package workloads

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const maxFileBytes = 256 << 10

//go:embed builtin/*.yaml
var builtin embed.FS

// Builtins returns the names of the built-in workloads, sorted.
func Builtins() []string {
	entries, _ := builtin.ReadDir("builtin") // the compiler has checked that it exists
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = strings.TrimSuffix(entry.Name(), ".yaml")
	}
	slices.Sort(names)
	return names
}

// Source returns the file of a built-in workload, for copying.
func Source(name string) ([]byte, error) {
	if !slices.Contains(Builtins(), name) {
		return nil, fmt.Errorf("there is no built-in workload %q; there are %s", name, strings.Join(Builtins(), ", "))
	}
	return builtin.ReadFile("builtin/" + name + ".yaml")
}

// Load returns the built-in workload of this name, or else reads the file.
func Load(nameOrFile string) (Workload, error) {
	text, err := Source(nameOrFile)
	if err != nil {
		text, err = readAtMost(nameOrFile, maxFileBytes)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return Workload{}, fmt.Errorf("workload %q is neither a file nor one of %s", nameOrFile, strings.Join(Builtins(), ", "))
	} else if err != nil {
		return Workload{}, err
	}
	return parse(nameOrFile, text)
}

func readAtMost(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, limit+1))
	if int64(len(content)) > limit {
		return nil, fmt.Errorf("%s: larger than the limit of %d KiB", path, limit>>10)
	}
	return content, err
}

func parse(path string, text []byte) (Workload, error) {
	root, err := mapping(text)
	if err != nil {
		return Workload{}, fmt.Errorf("%s: %w", path, err)
	}
	f := newFile(path)
	err = f.read(root)
	if err == nil {
		err = f.finish()
	}
	if err == nil {
		return f.Workload, nil
	}
	if fault, ok := errors.AsType[*keyError](err); ok && f.lines[fault.key] > 0 {
		return Workload{}, fmt.Errorf("%s:%d: %w", path, f.lines[fault.key], err)
	}
	return Workload{}, fmt.Errorf("%s: %w", path, err)
}

// mapping returns the keys and values of a file's only document.
func mapping(text []byte) (*yaml.Node, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	var root *yaml.Node
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, errors.New("the file is empty")
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, err
		}
		switch content := document.Content[0]; {
		case isNull(content):
		case root != nil:
			return nil, fmt.Errorf("line %d: a second document; a file holds one workload", content.Line)
		case content.Kind != yaml.MappingNode:
			return nil, fmt.Errorf("line %d: a workload is made of lines like `topics: 1`", content.Line)
		default:
			root = content
		}
	}
}

// findPayload looks beside the workload file and then in the working folder,
// which is where the OpenMessaging Benchmark looks.
func findPayload(workloadPath, name string) ([]byte, error) {
	if !filepath.IsAbs(name) {
		content, err := readAtMost(filepath.Join(filepath.Dir(workloadPath), name), maxMessageBytes)
		if !errors.Is(err, fs.ErrNotExist) {
			return content, err
		}
	}
	return readAtMost(name, maxMessageBytes)
}
