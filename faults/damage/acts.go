package damage

import (
	"path"
	"slices"

	"example.com/commitlab/faults/disk"
)

func (d *damager) flipAnywhere() (Act, disk.File) { return d.flip(d.somewhere()) }

// flip changes one bit, or a burst of up to four bytes. Any 32-bit CRC detects such
// a burst, so a store that misses it cannot plead an unlucky collision.
func (d *damager) flip(in span) (Act, disk.File) {
	if in.length == 0 {
		return Act{}, disk.File{}
	}
	file, offset := d.file(in.path), d.byteIn(in)
	data := file.Bytes(offset, 1)
	if d.random.IntN(4) == 0 {
		data = file.Bytes(offset, min(4, in.offset+in.length-offset))
	}
	for i := range data {
		data[i] ^= 1 << d.random.IntN(8)
	}
	act := Act{Kind: flippedBits, File: in.path, Offset: offset, Length: int64(len(data))}
	return act, file.Overwritten(offset, data)
}

func (d *damager) zeroPage() (Act, disk.File) {
	page := d.somePage()
	act := Act{Kind: zeroedPage, File: page.path, Offset: page.offset, Length: page.length}
	return act, d.file(page.path).Overwritten(page.offset, make([]byte, page.length))
}

func (d *damager) copyPage() (Act, disk.File) { return d.copy(copiedPage, d.somePage(), d.somePage()) }

func (d *damager) copyRecord() (Act, disk.File) {
	if len(d.hits) == 0 {
		return Act{}, disk.File{}
	}
	records := d.records(anyOf(d.random, d.hits))
	if len(records) == 0 {
		return Act{}, disk.File{}
	}
	return d.copy(copiedRecord, anyOf(d.random, records), anyOf(d.random, records))
}

func (d *damager) copy(kind string, from, to span) (Act, disk.File) {
	data := d.file(from.path).Bytes(from.offset, min(from.length, to.length))
	act := Act{Kind: kind, File: to.path, Offset: to.offset, Length: int64(len(data)), From: from.path, FromOffset: from.offset}
	return act, d.file(to.path).Overwritten(to.offset, data)
}

// copyFile prefers a file of the same size, since a check of lengths alone
// would give away any other.
func (d *damager) copyFile() (Act, disk.File) {
	to := d.somewhere().path
	sources := slices.DeleteFunc(slices.Clone(d.paths), func(from string) bool {
		return from == to || d.file(from).Size() != d.file(to).Size()
	})
	if len(sources) == 0 || d.random.IntN(4) == 0 {
		sources = d.paths
	}
	from := anyOf(d.random, sources)
	return Act{Kind: copiedFile, File: to, Length: d.file(from).Size(), From: from}, d.file(from)
}

func (d *damager) shorten() (Act, disk.File) {
	in := d.somewhere()
	file, end := d.file(in.path), d.byteIn(in)
	end = anyOf(d.random, []int64{end, end, end / disk.PageSize * disk.PageSize, 0})
	return Act{Kind: shortenedFile, File: in.path, Offset: end, Length: file.Size() - end}, file.Resized(end)
}

func (d *damager) remove() (Act, disk.File) {
	path := anyOf(d.random, d.paths)
	return Act{Kind: missingFile, File: path, Length: d.file(path).Size()}, disk.File{}
}

// addStray leaves what editors, backups and file servers do, beside a real file.
func (d *damager) addStray() (Act, disk.File) {
	beside := anyOf(d.random, d.paths)
	dir := path.Dir(beside)
	stray := anyOf(d.random, []string{
		beside + ".bak", beside + ".orig", beside + "~",
		path.Join(dir, ".DS_Store"), path.Join(dir, ".nfs000000000001"), path.Join(dir, "1"), path.Join(path.Dir(dir), "notes.txt"),
	})
	const maxName = 255
	if _, taken := d.folder.File(stray); taken || len(path.Base(stray)) > maxName {
		return Act{}, disk.File{}
	}
	file := anyOf(d.random, []disk.File{d.file(beside), {}, disk.File{}.Overwritten(0, []byte("not part of the store\n"))})
	return Act{Kind: strayFile, File: stray, Length: file.Size()}, file
}
