package storetest_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"example.com/commitlab/faults/supervisor"
	"example.com/commitlab/internal/driver"
	"example.com/commitlab/store"
	"example.com/commitlab/store/ref"
	"example.com/commitlab/storetest"
)

func TestMain(m *testing.M) { storetest.Main(m) }

func TestEachRunInATestGetsItsOwnStore(t *testing.T) {
	options := storetest.Options{Promises: []store.Promise{store.Kill}, Faults: []string{"kill"}, States: 10}
	storetest.Run(t, ref.Driver().Open, options)

	options.Promises = []store.Promise{store.None} // which the first run's driver would refuse
	storetest.Run(t, func(c store.Config) (store.Store, error) {
		c.Promise = store.Power
		return ref.Driver().Open(c)
	}, options)
}

func TestAnOutsideModuleFindsItsBugAndConfirmsTheFix(t *testing.T) {
	if err := supervisor.Check(); err != nil || testing.Short() {
		t.Skip("too slow for -short, or no supervisor: ", err)
	}
	dir := outsideModule(t)
	source := filepath.Join(dir, "filelog.go")
	correct, err := os.ReadFile(source)
	if err != nil {
		t.Fatal(err)
	}
	goTest := func(code []byte, wantPass bool, want string) {
		t.Helper()
		if err := os.WriteFile(source, code, 0o644); err != nil {
			t.Fatal(err)
		}
		cmd := exec.CommandContext(t.Context(), "go", "test", "-mod=mod", "-count=1", "-v", ".")
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOPROXY=off", "GOWORK=off")
		output, err := cmd.CombinedOutput()
		if (err == nil) != wantPass || !strings.Contains(string(output), want) {
			t.Fatalf("want passing %v and %q; got %v:\n%s", wantPass, want, err, output)
		}
	}
	neverSyncs := bytes.Replace(correct, []byte("file.Sync(), "), nil, 1)
	goTest(neverSyncs, false, "which this test now replays first")
	if saved, _ := filepath.Glob(filepath.Join(dir, "testdata", "commitlab", "*", "*.json")); len(saved) == 0 {
		t.Fatal("no failure was saved")
	}
	goTest(neverSyncs, false, "The saved crash state fails")
	goTest(correct, true, "The saved operations hold")
}

// outsideModule makes a module that requires this one, and whatever this one does.
func outsideModule(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	root, rootErr := filepath.Abs("..")
	mod, modErr := os.ReadFile(filepath.Join(root, "go.mod"))
	sum, sumErr := os.ReadFile(filepath.Join(root, "go.sum"))
	mod = bytes.Replace(mod, []byte("module example.com/commitlab"), []byte("module example.org/filelog"), 1)
	mod = fmt.Appendf(mod, "\nrequire example.com/commitlab v0.0.0\nreplace example.com/commitlab => %q\n", root)
	if err := errors.Join(rootErr, modErr, sumErr, os.CopyFS(dir, os.DirFS("testdata/filelog")),
		os.WriteFile(filepath.Join(dir, "go.mod"), mod, 0o644), os.WriteFile(filepath.Join(dir, "go.sum"), sum, 0o644)); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestAKnownViolationLeavesItsCommittedReplayFileAlone(t *testing.T) {
	if driver.AskedToServe() == "" { // The store's processes are started in the test's folder.
		t.Chdir(t.TempDir())
	}
	// This is the name that the campaign would give to a file of its own.
	committed := filepath.Join("testdata", "commitlab", t.Name(), t.Name()[len(t.Name())-40:]+"-kill-opens-cannot-recover.replay.json")
	content := `{"format":1,"kind":"replay","promise":"kill","faults":["kill"],"disk":"linux","violation":{"signature":"opens/cannot-recover"},
		"operations":{"topics":[{"name":"t","queues":1}],"sessions":[{}]},"folder":{}}`
	if driver.AskedToServe() == "" {
		if err := errors.Join(os.MkdirAll(filepath.Dir(committed), 0o755), os.WriteFile(committed, []byte(content), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	storetest.Run(t, func(c store.Config) (store.Store, error) {
		if entries, _ := os.ReadDir(c.Dir); len(entries) > 0 {
			return nil, errors.New("cannot recover")
		}
		return ref.Driver().Open(c)
	}, storetest.Options{Promises: []store.Promise{store.Kill}, Faults: []string{"kill"}, States: 30, Known: []string{"opens/cannot-recover"}})

	files, _ := os.ReadDir(filepath.Dir(committed))
	if kept, err := os.ReadFile(committed); string(kept) != content || len(files) != 1 {
		t.Errorf("there are %d files, and the committed one reads %.40q, %v", len(files), kept, err)
	}
}
