package doctor

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func install(t *testing.T, dir, name, text string) string {
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), 0o755); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestJavaMustBeRecent(t *testing.T) {
	for script, usable := range map[string]bool{
		"echo openjdk 17.0.9 2023-10-17": true, "echo java 25 2025-09-16 LTS": true,
		"echo openjdk 11.0.2 2019-01-15": false, "echo nonsense": false, "exit 1": false,
	} {
		dir := t.TempDir()
		t.Setenv("PATH", dir)
		install(t, dir, "java", "#!/bin/sh\n"+script)
		if f := checkJava(t.Context()); (f.Remedy == "") != usable {
			t.Errorf("%s: %+v", script, f)
		}
	}
}

func TestOnlyInstalledPeersAreFound(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	install(t, dir, "commitlab-driver-pebble", "")
	for _, f := range append(checkPeers(), checkMaven(), checkRedis()) {
		if (f.Remedy == "") != (f.Subject == "store pebble") {
			t.Errorf("%+v", f)
		}
	}
}

func TestShortcomingsComeWithARemedy(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the limit on mappings is Linux's")
	}
	dir := t.TempDir()
	var out strings.Builder
	err := Print(&out, []Finding{
		checkMappings(install(t, dir, "low", "1000\n")), checkMappings(install(t, dir, "high", "65530\n")),
		checkScratch(filepath.Join(dir, "\x1b[2J")),
	})
	got := strings.Join(strings.Fields(out.String()), " ")
	for _, want := range []string{"no mappings 1000", "-> sysctl vm.max_map_count=65530 yes mappings 65530", "no tmpfs", "-> pass --dir"} {
		if err != nil || !strings.Contains(got, want) || strings.Contains(got, "\x1b") {
			t.Errorf("want %q and no escape in %q; error: %v", want, got, err)
		}
	}
}
