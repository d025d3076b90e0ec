package faults_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"example.com/commitlab/faults"
	"example.com/commitlab/internal/iohook"
)

const childVariable = "COMMITLAB_TEST_CHILD"

func TestMain(m *testing.M) {
	if os.Getenv(childVariable) == "" {
		os.Exit(m.Run())
	}
	if err := faults.Arm(); err != nil {
		fmt.Print(err)
		os.Exit(2)
	}
	defer fmt.Print("done")
	for hit := range 4 {
		if hooks := iohook.For("any folder"); hooks != nil {
			hooks.Reach(iohook.Points()[0])
		}
		fmt.Print(hit, " ")
	}
}

func TestChild(t *testing.T) {
	point := faults.Points()[0]
	for _, test := range []struct{ name, variable, want string }{
		{"dies at the first hit", faults.KillAt(point, 0), "signal: killed"},
		{"dies at the third hit", faults.KillAt(point, 2), "0 1 signal: killed"},
		{"outlives too few hits", faults.KillAt(point, 4), "0 1 2 3 done"},
		{"refuses an unknown name", faults.KillAt("no/such", 0), `GO_FAILPOINTS: no failpoint is named "no/such"`},
		// The library exits at once if it tries to listen on something that is no address.
		{"opens no listener", "GO_FAILPOINTS_HTTP=no address", "0 1 2 3 done"},
	} {
		t.Run(test.name, func(t *testing.T) {
			child := exec.Command(os.Args[0])
			child.Env = append(os.Environ(), childVariable+"=1", test.variable)
			output, err := child.Output()
			if got := fmt.Sprintf("%s%v", output, err); !strings.HasPrefix(got, test.want) {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func ExampleKillAt() {
	fmt.Println(faults.KillAt("append/mid-record", 5))
	// Output: GO_FAILPOINTS=append/mid-record=5*return(false)->return(true)
}
