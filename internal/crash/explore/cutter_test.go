package explore

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/commitlab/faults/disk"
	"example.com/commitlab/internal/crash/session"
	"example.com/commitlab/property"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// unsyncedFiles places an empty folder, makes these empty files in it, and takes a moment.
func unsyncedFiles(t *testing.T, cutter PowerCutter, names ...string) (dir string, moment session.Moment) {
	t.Helper()
	dir, err := cutter.Place(&disk.Folder{})
	must(t, err)
	recorder, err := disk.NewRecorder(dir)
	must(t, err)
	defer recorder.Close()
	moment.Disk, err = recorder.Observe()
	must(t, err)
	for _, name := range names {
		must(t, os.WriteFile(filepath.Join(dir, name), nil, 0o644))
		moment.Disk, err = recorder.Observe()
		must(t, err)
	}
	return dir, moment
}

func TestTheModelCutterLeavesWhatItsModelAllows(t *testing.T) {
	for _, c := range []struct {
		model disk.Model
		made  []string
		want  []string // The files of each state.
	}{
		{disk.Linux, nil, []string{""}},
		{disk.Linux, []string{"a", "b"}, []string{"", "a", "ab"}},
		{disk.Posix, []string{"a", "b"}, []string{"", "a", "ab", "b"}},
	} {
		cutter := &modelCutter{model: c.model, paths: paths{parent: t.TempDir()}}
		dir, moment := unsyncedFiles(t, cutter, c.made...)
		var branched, picked []string
		for state := range cutter.States(moment, 1) {
			branched = append(branched, strings.Join(state.Folder().Files(), ""))
		}
		for seed := range uint64(50) {
			state, err := cutter.Cut(dir, session.Outcome{Moments: []session.Moment{moment}}, seed)
			must(t, err)
			if !state.History.Has(property.PowerCut) {
				t.Fatalf("the cut is not in the history %+v", state.History)
			}
			picked = append(picked, strings.Join(state.Folder.Files(), ""))
		}
		slices.Sort(branched)
		slices.Sort(picked)
		if !slices.Equal(branched, c.want) || !slices.Equal(slices.Compact(picked), c.want) {
			t.Errorf("%s after making %q: the branches have %q and the chains %q, want %q", c.model, c.made, branched, picked, c.want)
		}
	}
}
