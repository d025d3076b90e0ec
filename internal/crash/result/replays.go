package result

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path"
)

// replayFolder keeps a merged result's replay files apart from its reports.
const replayFolder = "replays"

// copyReplays copies each example's replay file into out, and renames it in the
// example. The names come from result files, so none may lead out of its folder.
func copyReplays(sums []*shardSum, out string) error {
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(out)
	if err != nil {
		return err
	}
	defer root.Close()

	taken := map[string]bool{}
	for _, sum := range sums {
		for i := range sum.examples {
			e := &sum.examples[i]
			if e.Replay == "" {
				continue
			}
			name := path.Join(replayFolder, path.Base(e.Replay))
			for n := 2; taken[name]; n++ {
				name = path.Join(replayFolder, fmt.Sprintf("%d-%s", n, path.Base(e.Replay)))
			}
			if err := e.copyReplay(root, name); err != nil {
				return fmt.Errorf("%s: copying the replay file %q: %w", e.dir, e.Replay, err)
			}
			taken[name], e.Replay = true, name
		}
	}
	return nil
}

func (e example) copyReplay(to *os.Root, name string) error {
	from, err := os.OpenRoot(e.dir)
	if err != nil {
		return err
	}
	defer from.Close()
	info, err := from.Stat(e.Replay)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return errors.New("not a regular file")
	}
	source, err := from.Open(e.Replay)
	if err != nil {
		return err
	}
	defer source.Close()

	// Renaming keeps the source whole even if the target is the same file.
	if err := to.MkdirAll(replayFolder, 0o755); err != nil {
		return err
	}
	partial := name + ".partial"
	target, err := to.Create(partial)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	if err = errors.Join(err, target.Close()); err != nil {
		return errors.Join(err, to.Remove(partial))
	}
	return to.Rename(partial, name)
}
