// Command sealedtail shows that raft-wal refuses every append once it has been
// stopped just after the append that fills a segment. It uses nothing of commitlab.
package main

import (
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/hashicorp/raft"
	wal "github.com/hashicorp/raft-wal"
)

const (
	entryBytes = 1 << 20
	// With their framing, this many entries just fill a segment of the default 64 MiB.
	entries = 64
	// Close races with the goroutine that rotates the segment, and may lose.
	attempts = 20
)

func main() {
	for attempt := 1; attempt <= attempts; attempt++ {
		fmt.Println("Attempt", attempt)
		dead, err := try()
		if err != nil {
			log.Fatal(err)
		}
		if dead {
			return
		}
	}
	log.Fatal("the log took appends every time")
}

// try fills one segment of a new log, closes the log, and reports whether it is then dead.
func try() (dead bool, err error) {
	dir, err := os.MkdirTemp("", "sealedtail")
	if err != nil {
		return false, err
	}
	defer os.RemoveAll(dir)

	w, err := wal.Open(dir)
	if err != nil {
		return false, err
	}
	for index := uint64(1); index <= entries && err == nil; index++ {
		err = w.StoreLog(&raft.Log{Index: index, Term: 1, Data: make([]byte, entryBytes)})
	}
	if err := errors.Join(err, w.Close()); err != nil {
		return false, err
	}
	fmt.Printf("  stored %d entries of 1 MiB, and closed the log\n", entries)

	for restart := 1; restart <= 2; restart++ {
		w, err := wal.Open(dir)
		if err != nil {
			return false, err
		}
		last, err := w.LastIndex()
		refusal := w.StoreLog(&raft.Log{Index: last + 1, Term: 1})
		fmt.Printf("  restart %d: the last index is %d, and StoreLog returns: %v\n", restart, last, refusal)
		if err := errors.Join(err, w.Close()); err != nil {
			return false, err
		}
		dead = refusal != nil
	}
	return dead, nil
}
