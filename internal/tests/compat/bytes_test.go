package compat

import (
	"bytes"
	"encoding/binary"
	"io/fs"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"example.com/commitlab/internal/driver"
	"example.com/commitlab/internal/rocketmq/fixture"
	"example.com/commitlab/store"
	"example.com/commitlab/store/protocol"
)

func TestSameInputGivesSameBytes(t *testing.T) {
	for _, release := range releases {
		t.Run(release, func(t *testing.T) {
			// refstore always writes the whole-record checksum, which is an option of RocketMQ's.
			theirs := written(t, release, map[string]string{"enabledAppendPropCRC": "true"})
			ours := written(t, driver.Refstore, nil)
			names := slices.Sorted(maps.Keys(theirs))
			if diff := cmp.Diff(names, slices.Sorted(maps.Keys(ours))); diff != "" {
				t.Fatalf("files (-%s +refstore):\n%s", release, diff)
			}
			for _, name := range names {
				if diff := cmp.Diff(theirs[name], ours[name]); diff != "" {
					t.Fatalf("%s (-%s +refstore):\n%s", name, release, diff)
				}
			}
		})
	}
}

// The checksums that the comparison of bytes leaves out are checked by RocketMQ here.
func TestRocketMQAcceptsTheRecordChecksums(t *testing.T) {
	for _, release := range releases {
		t.Run(release, func(t *testing.T) {
			dir, plan := t.TempDir(), traffic(2, 40)
			theirs, ours := start(t, release), start(t, driver.Refstore)
			ours.open(dir, store.Kill, nil)
			ours.write(plan, 0)
			ours.Kill() // so that RocketMQ goes over the log, and cuts it at a bad checksum
			theirs.open(dir, store.Kill, map[string]string{"forceVerifyPropCRC": "true"})
			if diff := cmp.Diff(extended(make([]queue, queues), plan), theirs.scan()); diff != "" {
				t.Fatalf("(-sent +served):\n%s\n%s", diff, theirs.Output())
			}
		})
	}
}

// written returns the log and queue files that a store makes of one fixed
// input, with the times in them zeroed.
func written(t *testing.T, name string, options map[string]string) map[string][]byte {
	dir := t.TempDir()
	s := start(t, name)
	s.open(dir, store.Kill, options)
	s.write(traffic(1, 1000), 0)
	s.do(protocol.OpClose)

	files := map[string][]byte{}
	for pattern, mask := range map[string]func([]byte){
		"commitlog/*": maskRecords, "consumequeue/*/*/*": func([]byte) {}, "batchconsumequeue/*/*/*": maskBatchEntries,
	} {
		paths, err := fs.Glob(os.DirFS(dir), pattern)
		if err != nil || len(paths) < 10 {
			t.Fatalf("%s wrote only %v as %s: %v", name, paths, pattern, err)
		}
		for _, path := range paths {
			files[path], err = fs.ReadFile(os.DirFS(dir), path)
			fixture.Must(t, err)
			mask(files[path])
		}
	}
	return files
}

func maskRecords(file []byte) {
	const magic, bornTime, storeTime, checksumDigits = 0xDAA320A7, 40, 56, 10
	for binary.BigEndian.Uint32(file[4:]) == magic {
		record := file[:binary.BigEndian.Uint32(file)]
		clear(record[bornTime:][:8])
		clear(record[storeTime:][:8])
		if digits := len(record) - checksumDigits - 1; bytes.HasSuffix(record[:digits], []byte("__CRC32#\x01")) {
			clear(record[digits:][:checksumDigits])
		}
		file = file[len(record):]
	}
}

func maskBatchEntries(file []byte) {
	const entrySize, storeTime = 46, 20
	for entry := range slices.Chunk(file, entrySize) {
		clear(entry[storeTime:][:8])
	}
}
