// Command unsyncedrotation appends to a raft-wal log at its default settings, or reads it.
// The script in results/findings/raft-wal kills it during a rotation, and cuts the power.
// It uses nothing of commitlab.
package main

import (
	"bytes"
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"

	"github.com/hashicorp/raft"
	wal "github.com/hashicorp/raft-wal"
)

// With their framing, 64 entries of this size just fill a segment of the default 64 MiB.
const entryBytes = 1 << 20

func main() {
	if err := run(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(args []string) error {
	action := read
	switch {
	case len(args) == 2 && args[1] == "read":
	case len(args) == 3 && args[1] == "append":
		count, err := strconv.Atoi(args[2])
		if err != nil {
			return err
		}
		action = func(w *wal.WAL, last uint64) error { return store(w, last, count) }
	default:
		return errors.New("usage: unsyncedrotation DIR append COUNT | unsyncedrotation DIR read")
	}
	w, err := wal.Open(args[0])
	if err != nil {
		return err
	}
	last, err := w.LastIndex()
	if err == nil {
		err = action(w, last)
	}
	return errors.Join(err, w.Close())
}

// store appends count entries, and prints the index and name of each once it is acknowledged.
func store(w *wal.WAL, last uint64, count int) error {
	for range count {
		last++
		name := fmt.Sprint("entry-", last)
		data := make([]byte, entryBytes)
		copy(data, name)
		if err := w.StoreLog(&raft.Log{Index: last, Term: 1, Data: data}); err != nil {
			return err
		}
		fmt.Println(last, name)
	}
	return nil
}

// read prints the index and name of every entry.
func read(w *wal.WAL, last uint64) error {
	for index := uint64(1); index <= last; index++ {
		var entry raft.Log
		if err := w.GetLog(index, &entry); err != nil {
			return err
		}
		fmt.Printf("%d %s\n", index, bytes.TrimRight(entry.Data, "\x00"))
	}
	return nil
}
