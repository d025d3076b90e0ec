// Shelf is a small, sound message store, in which the bugs of one blind set are
// planted. A model wrote the store and its bugs without sight of the campaign.
//
// It is laid out in the manner of Kafka, with a folder for each queue:
//
//	0/00000000000000000040.log   a segment: checksummed records, from offset 40
//	0/00000000000000000040.idx   its index: where each of those records ends
//	0/checkpoint                 the lowest offset, and the recovery point
//
// An append writes a record for each message, and marks the last of the batch.
// When a segment is full the queue rolls to a new one, even inside a batch. A roll
// syncs no data. Under the promise power, producers then wait for a group commit,
// which syncs every segment that has new records.
//
// Below the recovery point, records and index entries are on the disk, and are
// trusted. Above it, recovery checks each record, keeps the whole batches up to
// the first gap, and writes and syncs them again. Expiry drops whole segments.
// Both expiry and truncation save a checkpoint before they remove anything.
//
// After a call that changes files has failed, the queue refuses everything until
// it is opened again.
package main

import (
	"fmt"
	"log"
	"maps"
	"slices"

	"example.com/commitlab/store"
)

func main() {
	err := store.Serve(store.Driver{
		Name:     "shelf",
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
		return store.Offer{}, fmt.Errorf("unknown option %q: shelf has none", slices.Min(slices.Collect(maps.Keys(config.Options))))
	}
	return store.Offer{Claims: []store.Claim{store.Overlap, store.Truncate, store.AtomicBatches}}, nil
}
