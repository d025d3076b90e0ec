// Command driver serves refstore, and nothing else, so that it builds quickly
// with each planted bug.
package main

import (
	"log"

	"example.com/commitlab/internal/driver/builtin"
	"example.com/commitlab/store"
)

func main() {
	if err := store.Serve(builtin.Armed()); err != nil {
		log.Fatal(err)
	}
}
