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
// An example whose file could not be copied is left with no name.
func copyReplays(sums []*shardSum, out string) error {
	failures := []error{os.MkdirAll(out, 0o755)}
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
			taken[name] = true
			if err := e.copyReplay(out, name); err != nil {
				failures = append(failures, fmt.Errorf("%s: copying the replay file %q: %w", e.dir, e.Replay, err))
				name = ""
			}
			e.Replay = name
		}
	}
	return errors.Join(failures...)
}

func (e example) copyReplay(out, name string) error {
	to, err := os.OpenRoot(out)
	if err != nil {
		return err
	}
	defer to.Close()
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
	if err := errors.Join(err, target.Close()); err != nil {
		return errors.Join(err, to.Remove(partial))
	}
	return to.Rename(partial, name)
}
