// Command manifest is the driver of a small message store that is meant to be
// sound. The folder bugs holds edits that each plant one bug in it. A model wrote
// the store and its bugs without sight of the campaign, so they measure what the
// campaign finds when it was not tuned to the answers.
//
// All queues share a log of rolling segments. Each record is a batch, or a cut
// of one queue's tail. The manifest, which is replaced by rename, lists the
// segments and each queue's lowest offset. A sealed segment has a hint file that
// spares Open from scanning it. Expiry drops the oldest segments whole.
//
// After a failed change to the log or the manifest, the store refuses all further
// changes until it is opened again.
package main

import (
	"errors"
	"log"

	"example.com/commitlab/store"
)

func main() {
	err := store.Serve(store.Driver{
		Name:     "manifest",
		Version:  "1",
		Promises: []store.Promise{store.Power, store.Kill},
		Describe: describe,
		Open: func(config store.Config) (store.Store, error) {
			s, err := open(config)
			if err != nil {
				return nil, err
			}
			return s, nil
		},
	})
	if err != nil {
		log.Fatal(err)
	}
}

func describe(config store.Config) (store.Offer, error) {
	if len(config.Options) > 0 {
		return store.Offer{}, errors.New("this store has no options")
	}
	offer := store.Offer{
		Settings: map[string]string{"fsync": "at each roll"},
		Claims: []store.Claim{
			store.DurableRecovery,
			store.Claim("overlap"),
			store.Claim("atomic-batches"),
			store.Claim("truncate"),
		},
	}
	if config.Promise == store.Power {
		offer.Settings["fsync"] = "group commit"
		offer.Claims = append(offer.Claims, store.SeenStays)
	}
	return offer, nil
}
