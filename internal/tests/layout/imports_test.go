// Package layout tests the import rules that docs/architecture.md states.
package layout

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"
)

const module = "example.com/commitlab/"

var everything = []string{"refstore", "store", "workloads", "faults", "property", "internal"}

// mayImport lists, for each folder, what its code may import beside what lies
// below the folder itself. The longest folder that fits applies.
var mayImport = map[string][]string{
	"refstore":                 {"internal/iohook"},
	"store":                    {},
	"store/ref":                {"store", "refstore"},
	"workloads":                {"store", "internal/keyed", "internal/text/units"},
	"faults":                   {"internal/iohook", "internal/iohook/feed", "internal/keyed"},
	"property":                 {"store", "internal/keyed", "internal/text/gist", "internal/text/queuename"},
	"property/replay":          {"internal/rocketmq/ondisk"},
	"internal":                 everything,
	"internal/iohook":          {},
	"internal/iohook/feed":     {"internal/iohook"},
	"internal/keyed":           {},
	"internal/text/gist":       {},
	"internal/text/queuename":  {"store"},
	"internal/rocketmq/ondisk": {},
	"internal/bench/result":    {"internal/resultfile"},
	"internal/bench/figure":    {"internal/bench/result", "internal/text"},
	"internal/bench/render":    {"internal/bench/result", "internal/bench/figure", "internal/text"},
	"internal/bench/compare":   {"internal/bench/result", "internal/bench/figure", "internal/bench/render", "internal/text"},
	"internal/report": {
		"internal/bench/result", "internal/bench/figure", "internal/crash/result", "internal/crash/render",
		"internal/resultfile", "internal/text", "faults/disk", "store",
	},
	"storetest": everything,
	"cmd":       everything,
	"peers":     {"store"},
	"examples":  {"store", "storetest"},
}

func within(dir, folder string) bool { return dir == folder || strings.HasPrefix(dir, folder+"/") }

func allowed(dir, imported string) bool {
	owner := ""
	for folder := range mayImport {
		if within(dir, folder) && len(folder) > len(owner) {
			owner = folder
		}
	}
	if within(imported, "store/ref") && owner != "internal" && owner != "cmd" {
		return false // it would bring refstore in
	}
	return owner != "" && (within(imported, owner) ||
		slices.ContainsFunc(mayImport[owner], func(folder string) bool { return within(imported, folder) }))
}

func offences(t *testing.T, tree fs.FS) (found []string, files int) {
	t.Helper()
	err := fs.WalkDir(tree, ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") || strings.Contains(name, "testdata/") {
			return err
		}
		source, err := fs.ReadFile(tree, name)
		if err != nil {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.ImportsOnly)
		if err != nil {
			return err
		}
		files++
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value) // the parser has checked it
			if imported, ours := strings.CutPrefix(imported, module); ours && !allowed(path.Dir(name), imported) {
				found = append(found, name+" imports "+imported)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return found, files
}

func TestImportsFollowTheFlowOfData(t *testing.T) {
	found, files := offences(t, os.DirFS(root))
	if len(found) > 0 || files == 0 {
		t.Errorf("of %d files:\n%s", files, strings.Join(found, "\n"))
	}
}

func TestAReplayThatBorrowsRefstoresDecoderIsCaught(t *testing.T) {
	for _, test := range []struct{ dir, imported string }{
		{"property/replay", "refstore"},
		{"property/replay", "internal/rocketmq/verify"},
		{"internal/rocketmq/ondisk", "refstore"},
		{"internal/rocketmq/ondisk", "store/ref"},
		{"internal/rocketmq/ondisk", "internal/driver/builtin"},
		{"refstore", "internal/rocketmq/ondisk"},
	} {
		tree := fstest.MapFS{test.dir + "/x.go": {Data: []byte(`package x; import _ "` + module + test.imported + `"`)}}
		if found, _ := offences(t, tree); len(found) != 1 {
			t.Errorf("%s importing %s: found %q", test.dir, test.imported, found)
		}
	}
}
