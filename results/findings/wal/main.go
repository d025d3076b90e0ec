//go:build unix

// This program shows what tidwall/wal 1.2.1 does after a failed write, with its default options.
// The kernel fails the write because of RLIMIT_FSIZE, as it would on a full disk.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"syscall"

	"github.com/tidwall/wal"
)

var control = flag.Bool("control", false, "let the write succeed")

// An entry of five letters takes this many bytes, with its length.
const firstEntryBytes = 6

func main() {
	flag.Parse()
	show, ok := map[string]func(dir string){
		"refused-entry-served":    refusedEntryServed,
		"short-write-blocks-open": shortWriteBlocksOpen,
	}[flag.Arg(0)]
	if !ok || flag.NArg() != 1 {
		log.Fatal("usage: go run . [--control] refused-entry-served | short-write-blocks-open")
	}
	dir, err := os.MkdirTemp("", "wal")
	must(err)
	defer os.RemoveAll(dir)
	show(dir)
}

func refusedEntryServed(dir string) {
	l := writeTwo(dir, firstEntryBytes)
	defer l.Close()
	last, err := l.LastIndex()
	must(err)
	fmt.Printf("Write(%d, third): %v\n", last+1, l.Write(last+1, []byte("third")))
	data, err := l.Read(last + 1)
	must(err)
	fmt.Printf("Read(%d): %s\n", last+1, data)
}

func shortWriteBlocksOpen(dir string) {
	must(writeTwo(dir, firstEntryBytes+3).Close())
	l, err := wal.Open(dir, nil)
	fmt.Println("Open:", err)
	if err == nil {
		must(l.Close())
	}
}

// writeTwo writes two entries to a new log, the second while no file may grow beyond limitBytes.
func writeTwo(dir string, limitBytes uint64) *wal.Log {
	l, err := wal.Open(dir, nil)
	must(err)
	must(l.Write(1, []byte("first")))

	var usual syscall.Rlimit
	must(syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	if !*control {
		must(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: limitBytes, Max: usual.Max}))
	}
	err = l.Write(2, []byte("second"))
	must(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual))
	if errors.Is(err, syscall.EFBIG) {
		err = syscall.EFBIG // The temporary path would only clutter the output.
	}
	fmt.Println("Write(2, second):", err)
	return l
}

func must(err error) {
	if err != nil {
		log.Panic(err)
	}
}
