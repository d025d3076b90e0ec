// Package libraries tests the Python package and the Java jar that drivers are
// written on, and their examples. They run from the clone, with nothing installed.
package libraries

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"example.com/commitlab/internal/driver"
	"example.com/commitlab/internal/driver/conform"
)

const (
	root       = "../../../"
	pythonPath = "PYTHONPATH=" + root + "python"
)

// requireAllPass runs check-driver. With everyClaim, no check may be skipped for want of a claim.
func requireAllPass(t *testing.T, command string, everyClaim bool) {
	t.Helper()
	spec, err := driver.Resolve("exec:" + command)
	if err != nil {
		t.Fatal(err)
	}
	spec.Env = append(spec.Env, pythonPath)
	passed := 0
	err = conform.Run(t.Context(), spec, t.TempDir(), nil, driver.DefaultTimeout, func(result conform.Result) {
		switch {
		case result.Problem == nil && result.Skipped == "":
			passed++
		case everyClaim || !result.Unclaimed:
			t.Errorf("%+v", result)
		}
	})
	if err != nil || passed == 0 {
		t.Errorf("%d checks passed: %v", passed, err)
	}
}

func needPython(t *testing.T) {
	t.Helper()
	t.Parallel()
	if exec.CommandContext(t.Context(), "python3", "-c", "import sys; sys.exit(sys.version_info < (3, 10))").Run() != nil {
		t.Skip("needs Python 3.10")
	}
}

func TestThePythonExamplePasses(t *testing.T) {
	needPython(t)
	requireAllPass(t, "python3 -B "+root+"examples/python/driver.py", false)
}

func TestThePythonPackageSupportsEveryClaim(t *testing.T) {
	needPython(t)
	requireAllPass(t, "python3 -B testdata/awkward.py", true)
}

// That example speaks the protocol by itself. Its files are never rewritten.
func TestTheReleasedPythonExamplePasses(t *testing.T) {
	needPython(t)
	requireAllPass(t, "python3 -B ../released/testdata/python-driver/driver.py", false)
}

func TestThePythonPackagesOwnTestsPass(t *testing.T) {
	needPython(t)
	cmd := exec.CommandContext(t.Context(), "python3", "-B", "-m", "unittest", "discover", root+"python/tests")
	cmd.Env = append(os.Environ(), pythonPath)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestTheJavaJarSupportsEveryClaim(t *testing.T) {
	t.Parallel()
	peers := os.Getenv("COMMITLAB_PEERS")
	jar := filepath.Join(peers, "java", "commitlab-protocol.jar")
	if _, err := os.Stat(jar); peers == "" || err != nil {
		t.Skip("needs make java-protocol, and COMMITLAB_PEERS to name the folder bin")
	}
	classes := t.TempDir()
	javac := exec.CommandContext(t.Context(), "javac", "-Xlint:all", "-Werror", "-cp", jar, "-d", classes, "testdata/Awkward.java")
	if output, err := javac.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	requireAllPass(t, "env LC_ALL=C.UTF-8 java -Xmx512m -XX:TieredStopAtLevel=1 -cp '"+jar+":"+classes+"' Awkward", true)
}
