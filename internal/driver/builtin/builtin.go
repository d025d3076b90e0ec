// Package builtin is refstore as crash campaigns run it: with its failpoints live.
package builtin

import (
	"fmt"
	"os"

	"example.com/commitlab/faults"
	"example.com/commitlab/store"
	"example.com/commitlab/store/ref"
)

// Armed returns refstore's driver, and makes this process die at the failpoints
// in GO_FAILPOINTS. It exits if that names one that does not exist.
func Armed() store.Driver {
	if err := faults.Arm(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
	d := ref.Driver()
	d.Failpoints = faults.Points()
	return d
}
