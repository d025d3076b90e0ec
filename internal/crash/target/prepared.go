package target

import (
	"fmt"
	"os"
	"path/filepath"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/internal/scratch"
	"example.com/commitlab/internal/text/units"
)

// ReadPrepared reads the folder that --from names. It returns nil if none is named.
func ReadPrepared(dir string) (*disk.Folder, error) {
	if dir == "" {
		return nil, nil
	}
	resolved, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return nil, fmt.Errorf("--from: %w", err)
	}
	if info, err := os.Stat(resolved); err == nil && !info.IsDir() {
		return nil, fmt.Errorf("--from: %s is not a folder", dir)
	}
	// Every crash state is a whole copy, and several are in memory at once.
	const mostBytes = 1 << 30
	if used := scratch.Used(resolved).Bytes; used > mostBytes {
		return nil, fmt.Errorf("--from: %s takes %s, and the limit is %s", dir, units.Bytes(float64(used)), units.Bytes(mostBytes))
	}
	folder, err := disk.ReadFolder(resolved)
	if err != nil {
		return nil, fmt.Errorf("--from: %w", err)
	}
	return folder, nil
}
