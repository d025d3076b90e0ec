// This program shows Pebble 2.1.7's findings, with its default options. It cuts no power: it copies
// a database's folder at the moment of the crash, applies the fault to the copy, and opens that.
package main

import (
	"bytes"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

var control = flag.Bool("control", false, "open the copy as it is")

const keys = 100

func main() {
	flag.Parse()
	crash, ok := map[string]func(dir, crashed string){
		"marker-lost":              func(dir, crashed string) { loseName(dir, crashed, "marker.manifest.") },
		"marker-outlives-manifest": func(dir, crashed string) { loseName(dir, crashed, "MANIFEST-") },
		"damage-cuts-the-log":      damage,
	}[flag.Arg(0)]
	if !ok || flag.NArg() != 1 {
		log.Fatal("usage: go run . [--control] marker-lost | marker-outlives-manifest | damage-cuts-the-log")
	}
	work, err := os.MkdirTemp("", "pebble")
	must(err)
	defer os.RemoveAll(work)
	crashed := filepath.Join(work, "crashed")
	crash(filepath.Join(work, "db"), crashed)

	db, err := open(crashed, vfs.Default)
	if err != nil {
		fmt.Println("Open:", strings.ReplaceAll(err.Error(), work+"/", ""))
		return
	}
	defer db.Close()
	iter, err := db.NewIter(nil)
	must(err)
	served := 0
	for iter.First(); iter.Valid(); iter.Next() {
		served++
	}
	must(iter.Close())
	fmt.Printf("Open succeeds, with %d of %d keys\n", served, keys)
}

// loseName reopens a database, and copies it just before the folder sync that ends Marker.Move.
// The copy loses a name with this prefix, which must have been made since the previous folder sync.
func loseName(dir, crashed, prefix string) {
	db := fill(dir)
	must(db.Flush())
	must(db.Close())
	// The flushed write-ahead log is kept for reuse until the next Open, and would bring the keys back.
	db, err := open(dir, vfs.Default)
	must(err)
	must(db.Close())

	var (
		mu              sync.Mutex
		created, atCopy []string
		removedMarker   string
	)
	watch := func(op errorfs.Op) error {
		mu.Lock()
		defer mu.Unlock()
		switch name := filepath.Base(op.Path); {
		case op.Kind == errorfs.OpCreate:
			created = append(created, name)
		case op.Kind == errorfs.OpRemove && strings.HasPrefix(name, "marker.manifest."):
			removedMarker = name
		case op.Kind == errorfs.OpFileSync && op.Path == dir:
			if removedMarker != "" && atCopy == nil {
				fmt.Println("not yet synced: the creation of", created, "and the removal of", removedMarker)
				must(os.CopyFS(crashed, os.DirFS(dir)))
				atCopy = created
			}
			created = nil
		}
		return nil
	}
	db, err = open(dir, errorfs.Wrap(vfs.Default, errorfs.InjectorFunc(watch)))
	must(err)
	must(db.Close())

	i := slices.IndexFunc(atCopy, func(name string) bool { return strings.HasPrefix(name, prefix) })
	if i < 0 {
		log.Panicf("no name that starts with %s was unsynced", prefix)
	}
	if !*control {
		must(os.Remove(filepath.Join(crashed, atCopy[i])))
		fmt.Println("lost:", atCopy[i])
	}
}

// damage copies an idle database as a kill would leave it, and changes a byte in its write-ahead log.
func damage(dir, crashed string) {
	db := fill(dir)
	must(os.CopyFS(crashed, os.DirFS(dir)))
	must(db.Close())
	if *control {
		return
	}
	path := filepath.Join(crashed, "000002.log")
	data, err := os.ReadFile(path)
	must(err)
	data[bytes.Index(data, []byte("value-10"))] = '#'
	must(os.WriteFile(path, data, 0o600))
	fmt.Println("changed one byte of value-10")
}

func fill(dir string) *pebble.DB {
	db, err := open(dir, vfs.Default)
	must(err)
	for i := range keys {
		must(db.Set(fmt.Appendf(nil, "key-%d", i), fmt.Appendf(nil, "value-%d", i), pebble.Sync))
	}
	return db
}

func open(dir string, fs vfs.FS) (*pebble.DB, error) {
	return pebble.Open(dir, &pebble.Options{FS: fs, Logger: errorsOnly{pebble.DefaultLogger}})
}

type errorsOnly struct{ pebble.Logger }

func (errorsOnly) Infof(string, ...any) {}

func must(err error) {
	if err != nil {
		log.Panic(err)
	}
}
