// Command commitlab-driver-redis serves Redis Streams, with one stream for each
// queue, from an unmodified redis-server that it starts as its child.
package main

import (
	"fmt"
	"os"

	"example.com/commitlab/store"
)

func main() {
	// A missing server is the answer to hello, where the user sees it.
	program, version, missing := findServer()
	var latest *streams
	err := store.Serve(store.Driver{
		Name:     "redis",
		Version:  version,
		Note:     "Redis is a server, so each call is a round trip over a Unix socket. It holds every message in memory, and reads its files only as it starts.",
		Promises: []store.Promise{store.Power, store.Kill, store.None},
		Describe: func(config store.Config) (store.Offer, error) {
			if missing != nil {
				return store.Offer{}, missing
			}
			return describe(config)
		},
		Open: func(config store.Config) (opened store.Store, err error) {
			if missing != nil {
				return nil, missing
			}
			if latest, err = open(program, config); err != nil {
				return nil, err
			}
			return latest, nil
		},
	})
	// The harness has hung up, perhaps because it died, so nothing else may end the server.
	if latest != nil {
		latest.server.kill()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
}
