// Ledger is a message store in the manner of an LSM tree, which exists to have
// bugs planted in it. A model wrote the store, and the bugs in the folder bugs,
// without sight of the crash campaign, so they measure what the campaign finds
// when it was not tuned for them.
//
// An append goes to a journal that all queues share, and to its queue's tail in
// memory. When the journal is full, a flush starts another, writes the tails to
// immutable table files, and replaces the checkpoint. The checkpoint names the
// live tables and the oldest journal that is still needed. Other files are
// removed, except for one old journal that is kept to be written over.
//
// A failure to write a table or a checkpoint's draft changes nothing, and the
// next flush does the work again. Any other failure to write leaves the disk in
// doubt, so the store refuses all changes until it is opened again.
package main

import (
	"errors"
	"log"

	"example.com/commitlab/store"
)

func main() {
	err := store.Serve(store.Driver{
		Name:     "ledger",
		Version:  "1",
		Promises: []store.Promise{store.Power, store.Kill},
		Describe: describe,
		Open: func(config store.Config) (store.Store, error) {
			l, err := open(config)
			if err != nil {
				return nil, err
			}
			return l, nil
		},
	})
	if err != nil {
		log.Fatal(err)
	}
}

func describe(config store.Config) (store.Offer, error) {
	if len(config.Options) > 0 {
		return store.Offer{}, errors.New("ledger has no options")
	}
	offer := store.Offer{
		Settings: map[string]string{"journal-sync": "when full"},
		Claims: []store.Claim{
			store.DurableRecovery,
			store.Claim("overlap"),
			store.Claim("atomic-batches"),
			store.Claim("truncate"),
		},
	}
	if config.Promise == store.Power {
		offer.Settings["journal-sync"] = "every group"
		offer.Claims = append(offer.Claims, store.SeenStays)
	}
	return offer, nil
}
