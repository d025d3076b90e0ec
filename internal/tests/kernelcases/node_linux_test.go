package kernelcases

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"example.com/commitlab/internal/driver"
)

// Node 24 sets up io_uring as it starts, whatever the script does, and goes without if it is refused.
func TestADriverForNodeGetsAVerdict(t *testing.T) {
	node := os.Getenv("COMMITLAB_NODE")
	if node == "" || testing.Short() {
		t.Skip("it needs COMMITLAB_NODE to name a node program, and is not short")
	}
	needSupervisor(t)
	script, err := filepath.Abs("testdata/driver.js")
	if err != nil {
		t.Fatal(err)
	}
	note := "io_uring"
	if major := majorVersion(t, node); major < 24 {
		t.Logf("Node %d may not ask for io_uring, so no note is expected", major)
		note = ""
	}
	for _, c := range []storeCase{
		{name: "synced", slow: true, note: note},
		{name: "unsynced", breaks: lostInACut, note: note},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			c.check(t, run(t, c.campaign(t, driver.Spec{Name: "node", Argv: []string{node, script, c.name}})))
		})
	}
}

func majorVersion(t *testing.T, node string) int {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), node, "--print", "process.versions.node").Output()
	if err != nil {
		t.Fatal(err)
	}
	first, _, _ := strings.Cut(string(output), ".")
	major, err := strconv.Atoi(first)
	if err != nil {
		t.Fatal(err)
	}
	return major
}
