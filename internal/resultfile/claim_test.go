package resultfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestOneRunAtATimeClaimsAFolder(t *testing.T) {
	top := filepath.Join(t.TempDir(), "new")
	dir := filepath.Join(top, "out")
	release, err := Claim(dir, "crash")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := Claim(dir, "bench"); err == nil || !strings.Contains(err.Error(), "another run") {
		t.Errorf("a second claim gave %v", err)
	}
	release()
	if _, err := os.Stat(top); err == nil {
		t.Error("a run with no result left its folders behind")
	}
}

func TestAClaimKeepsWhatIsNotItsOwnKindOfResult(t *testing.T) {
	for content, refusal := range map[string]string{
		`{"format":1,"kind":"crash"}`: "",
		`{"format":1,"kind":"bench"}`: `is a "bench" result`,
		`{"format":9,"kind":"crash"}`: "format 9 is newer",
		`{"tests":12}`:                "not written by commitlab",
	} {
		path := filepath.Join(t.TempDir(), FileName)
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
		release, err := Claim(filepath.Dir(path), "crash")
		if err == nil {
			release()
		}
		if (err == nil) != (refusal == "") || err != nil && !strings.Contains(err.Error(), refusal) {
			t.Errorf("%s: got %v, want %q", content, err, refusal)
		}
		if kept, _ := os.ReadFile(path); string(kept) != content {
			t.Errorf("%s became %q", content, kept)
		}
	}
}
