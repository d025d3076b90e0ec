package layout

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const root = "../../.."

func TestInternalShowsTheProductsAndLittleElse(t *testing.T) {
	entries, err := os.ReadDir(root + "/internal")
	if err != nil {
		t.Fatal(err)
	}
	page, err := os.ReadFile(root + "/docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	const most = 15
	if len(entries) > most {
		t.Errorf("internal/ has %d entries, and may have %d", len(entries), most)
	}
	for _, entry := range entries {
		name := entry.Name()
		if !strings.Contains(string(page), "`"+name+"/`") && !strings.Contains(string(page), "`internal/"+name+"`") {
			t.Errorf("docs/architecture.md does not say what internal/%s is for", name)
		}
	}
}

// The table of imports sees only one step. These rules hold for all that a package links.
func TestWhatAPackageLinks(t *testing.T) {
	runners := []string{module + "faults/supervisor", module + "internal/driver"}
	crash, bench, rocketmq := module+"internal/crash", module+"internal/bench", module+"internal/rocketmq"
	for packages, banned := range map[string][]string{
		"./storetest": {"net/http", "github.com/pingcap/failpoint", module + "refstore"},
		"./refstore":  {"github.com/pingcap/failpoint", rocketmq},

		"./internal/crash/result ./internal/crash/render ./internal/report":        runners,
		"./internal/bench/result ./internal/bench/render ./internal/bench/compare": runners,

		// The judge compares queue files through the decoder, so a campaign links that much.
		"./internal/crash/...": {bench, rocketmq + "/verify", rocketmq + "/repair", rocketmq + "/dump"},
		"./internal/bench/...": {crash, rocketmq},
		"./internal/rocketmq/verify ./internal/rocketmq/repair ./internal/rocketmq/dump": {crash, bench, module + "refstore"},
	} {
		cmd := exec.CommandContext(t.Context(), "go", append([]string{"list", "-deps"}, strings.Fields(packages)...)...)
		cmd.Dir = root
		output, err := cmd.Output()
		if err != nil {
			t.Fatalf("go list %s: %v", packages, err)
		}
		for linked := range strings.FieldsSeq(string(output)) {
			if slices.ContainsFunc(banned, func(folder string) bool { return within(linked, folder) }) {
				t.Errorf("%s links %s", packages, linked)
			}
		}
	}
}

func TestTheRootModuleRequiresNoBrowser(t *testing.T) {
	mod, err := os.ReadFile(root + "/go.mod")
	if err != nil || strings.Contains(string(mod), "chromedp") {
		t.Errorf("go.mod names chromedp, which belongs in internal/tests/browser (%v)", err)
	}
}
