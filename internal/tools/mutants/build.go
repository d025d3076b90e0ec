package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// moduleRoot returns the folder of the source tree that holds the working directory.
func moduleRoot(ctx context.Context) (string, error) {
	out, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "example.com/commitlab").Output()
	if err != nil {
		return "", fmt.Errorf("this needs Go, and commitlab's source folder as the working directory: go list: %w", err)
	}
	return strings.TrimSpace(string(out)), nil
}

// writeOverlay puts the bug's edited files in dir, and returns the file for go's -overlay flag.
func (b bug) writeOverlay(root, dir string) (string, error) {
	edited, err := b.apply(root)
	if err != nil {
		return "", err
	}
	overlay := struct{ Replace map[string]string }{map[string]string{}}
	for file, text := range edited {
		// Without the .go ending, tools that walk the module leave the copy alone.
		copied := filepath.Join(dir, strings.ReplaceAll(file, "/", "_")+".txt")
		if err := os.WriteFile(copied, []byte(text), 0o644); err != nil {
			return "", err
		}
		overlay.Replace[filepath.Join(root, file)] = copied
	}
	encoded, err := json.Marshal(overlay)
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "overlay.json")
	return path, os.WriteFile(path, encoded, 0o644)
}

// build makes dir, and in it a driver that has the bug.
func (b bug) build(ctx context.Context, root, dir string) (program string, err error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	overlay, err := b.writeOverlay(root, dir)
	if err != nil {
		return "", err
	}
	program = filepath.Join(dir, "driver")
	source := "./internal/tools/mutants/driver"
	if b.set != "" {
		source = "./internal/tools/mutants/sets/" + b.set
	}
	cmd := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-ldflags=-w", "-overlay", overlay, "-o", program, source)
	cmd.Dir = root
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%s does not build: %w\n%s", b.name(), err, output)
	}
	return program, nil
}
