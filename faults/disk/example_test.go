package disk_test

import (
	"fmt"
	"os"
	"path/filepath"

	"example.com/commitlab/faults/disk"
)

func Example() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	recorder, err := disk.NewRecorder(dir)
	if err != nil {
		panic(err)
	}
	defer recorder.Close()

	// Write a file, and sync nothing.
	if err := os.WriteFile(filepath.Join(dir, "log"), []byte("hello"), 0o644); err != nil {
		panic(err)
	}

	moment, err := recorder.Observe()
	if err != nil {
		panic(err)
	}
	for state := range moment.States(disk.Posix, 1) {
		fmt.Println(state.Folder().Files(), state.Needs(), state.Losses())
	}
	// Output:
	// [] linux [log: its name never reached the disk]
	// [log] linux [log: ends at 0 bytes, not 5]
	// [log] linux [log: bytes 0 to 4 never reached the disk]
	// [log] linux []
}
