package main

import (
	"fmt"
	"hash/crc32"

	"example.com/commitlab/store"
)

const (
	entryFormat  = "entries-%d"
	indexFormat  = "index-%d-%d" // The numbers are the queue and the file's first offset.
	pointerBytes = 16
)

// pointer is what an index holds for one message.
type pointer struct{ file, at, length, sum uint32 }

func entryName(number int64) string { return fmt.Sprintf(entryFormat, number) }

func parseEntryName(name string) (number int64, ok bool) {
	_, err := fmt.Sscanf(name, entryFormat, &number)
	return number, err == nil
}

func parseIndexName(name string) (queue int, base int64, ok bool) {
	_, err := fmt.Sscanf(name, indexFormat, &queue, &base)
	return queue, base, err == nil
}

func (e *engine) indexPlace(queue int, offset int64) (name string, at int64) {
	within := offset % e.indexEntries
	return fmt.Sprintf(indexFormat, queue, offset-within), within * pointerBytes
}

// apply copies a journalled batch to the entry files and the index, and only
// then makes it readable. Like the rest of this file, it needs e.mu.
func (e *engine) apply(b batch) error {
	for i, entry := range b.entries {
		if e.fileEnd == 0 || e.fileEnd+int64(len(entry)) > e.fileBytes {
			e.lastFile++
			e.fileEnd = 0
		}
		if err := e.files.write(entryName(e.lastFile), entry, e.fileEnd); err != nil {
			return err
		}
		var encoded []byte
		for _, field := range []uint32{uint32(e.lastFile), uint32(e.fileEnd), uint32(len(entry)), crc32.ChecksumIEEE(entry)} {
			encoded = le.AppendUint32(encoded, field)
		}
		e.fileEnd += int64(len(entry))
		name, at := e.indexPlace(b.queue, b.first+int64(i))
		if err := e.files.write(name, encoded, at); err != nil {
			return err
		}
	}
	e.queues[b.queue].end = b.first + int64(len(b.entries))
	return nil
}

func (e *engine) lookUp(queue int, offset int64) (pointer, error) {
	name, at := e.indexPlace(queue, offset)
	data, err := e.files.read(name, at, pointerBytes)
	if err != nil {
		return pointer{}, fmt.Errorf("reading the index: %w", err)
	}
	p := pointer{le.Uint32(data), le.Uint32(data[4:]), le.Uint32(data[8:]), le.Uint32(data[12:])}
	if p.length == 0 || int64(p.length) > e.journal.size {
		return p, fmt.Errorf("bad pointer at offset %d", offset)
	}
	return p, nil
}

func (e *engine) fetch(queue int, offset int64) (store.Message, error) {
	p, err := e.lookUp(queue, offset)
	if err != nil {
		return store.Message{}, err
	}
	entry, err := e.files.read(entryName(int64(p.file)), int64(p.at), int64(p.length))
	if err != nil {
		return store.Message{}, fmt.Errorf("reading an entry: %w", err)
	}
	if crc32.ChecksumIEEE(entry) != p.sum {
		return store.Message{}, fmt.Errorf("bad checksum at offset %d", offset)
	}
	return store.DecodeMessage(entry)
}
