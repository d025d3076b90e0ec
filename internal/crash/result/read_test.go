package result

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/commitlab/internal/resultfile"
)

func saved(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

func TestReadNamesWhatIsWrong(t *testing.T) {
	for text, want := range map[string]string{
		"":                            "file:1:",
		"{\n\n\"format\": 1,,":        "file:3:",
		strings.Repeat("{", 5<<20):    "limit of 4194304 JSON objects",
		`{"kind":"crash"}`:            "not written by commitlab",
		`{"format":2,"kind":"crash"}`: "format 2 is newer",
		`{"format":1,"kind":"bench"}`: `a "crash" file is needed`,
		"{\"format\":1,\"kind\":\"crash\",\n\"stores\":7}": "file:2:",
	} {
		if _, err := resultfile.Read[Crash](saved(t, text), KindCrash); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q: got %v, want an error with %q", text, err, want)
		}
	}
	got, err := resultfile.Read[Crash](saved(t, "\uFEFF{\"format\":1,\r\n\"kind\":\"crash\",\"partial\":\"yes\",\"later\":0}"), KindCrash)
	if err != nil || got.Partial != "yes" || got.Verdict() != Undecided {
		t.Errorf("with a BOM and an unknown key: got %+v, %v", got, err)
	}
}

func TestReadKnown(t *testing.T) {
	got, err := ReadKnown(saved(t, "\uFEFFdurable/lost/power\r\n\r\n# old\n  dense/hole # since 2.1\ndense/hole"))
	if want := []string{"dense/hole", "durable/lost/power"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
	for _, line := range []string{"durable", "Dense/hole", "dense/*", "a/b/c/d", "a/b c/d", "\x1b[2J", strings.Repeat("a", 1<<20)} {
		_, err := ReadKnown(saved(t, "dense/hole\n\n"+line+"\n"))
		if err == nil || !strings.Contains(err.Error(), "file:3:") || strings.Contains(err.Error(), "\x1b") {
			t.Errorf("%.20q: got %v, want an error that names line 3", line, err)
		}
	}
}

func FuzzReadKnown(f *testing.F) {
	f.Add("dense/hole # why\r\n\ndurable/lost/kill")
	f.Fuzz(func(t *testing.T, text string) {
		known, err := ReadKnown(saved(t, text))
		if err != nil {
			return
		}
		if again, err := ReadKnown(saved(t, strings.Join(known, "\n"))); err != nil || !slices.Equal(again, known) {
			t.Errorf("%q became %q, %v", known, again, err)
		}
	})
}
