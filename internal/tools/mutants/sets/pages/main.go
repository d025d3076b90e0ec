// Command pages is a driver for a sound store that is built like a database
// engine. The folder bugs holds mistakes to plant in it.
//
// An append goes first to a circular journal, then to an entry file that all
// queues share, and then to its queue's index. Only the journal is synced for an
// acknowledgement. A checkpoint syncs the other files and records their state in
// a superblock, which frees the journal for its next lap.
package main

import (
	"errors"
	"log"

	"example.com/commitlab/store"
)

func main() {
	err := store.Serve(store.Driver{
		Name:     "pages",
		Promises: []store.Promise{store.Power, store.Kill},
		Describe: describe,
		Open:     open,
	})
	if err != nil {
		log.Fatal(err)
	}
}

func describe(config store.Config) (store.Offer, error) {
	if len(config.Options) > 0 {
		return store.Offer{}, errors.New("unknown option: pages has none")
	}
	return store.Offer{Claims: []store.Claim{store.Overlap, store.Truncate, store.AtomicBatches}}, nil
}
