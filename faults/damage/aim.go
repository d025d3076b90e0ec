package damage

import (
	"bytes"
	"math/rand/v2"
	"slices"

	"example.com/commitlab/faults/disk"
)

const minAimLength = 8

// A span is some bytes of a file.
type span struct {
	path           string
	offset, length int64
}

func newDamager(folder *disk.Folder, seed uint64, aims [][]byte) *damager {
	d := &damager{random: rand.New(rand.NewPCG(seed, 0)), folder: folder, paths: folder.Files()}
	index := indexAims(aims)
	for _, path := range d.paths {
		file := d.file(path)
		for _, extent := range file.Extents() {
			data := file.Bytes(extent.Offset, extent.Length)
			end := len(bytes.TrimRight(data, "\x00"))
			start := len(data) - len(bytes.TrimLeft(data, "\x00"))
			d.used = append(d.used, span{path, extent.Offset + int64(start), int64(end - start)})
			d.hits = append(d.hits, index.find(data, span{path: path, offset: extent.Offset})...)
		}
	}
	return d
}

// aimIndex holds aims by their first bytes.
type aimIndex map[[minAimLength]byte][][]byte

func indexAims(aims [][]byte) aimIndex {
	byStart := aimIndex{}
	for _, aim := range aims {
		if len(aim) >= minAimLength {
			start := [minAimLength]byte(aim)
			byStart[start] = append(byStart[start], aim)
		}
	}
	return byStart
}

// find returns the occurrences of the aims in data, which lies at the given place.
func (byStart aimIndex) find(data []byte, at span) []span {
	var hits []span
	for i := 0; i+minAimLength <= len(data) && len(byStart) > 0; i++ {
		candidates := byStart[[minAimLength]byte(data[i:])]
		j := slices.IndexFunc(candidates, func(aim []byte) bool { return bytes.HasPrefix(data[i:], aim) })
		if j >= 0 {
			hits = append(hits, span{at.path, at.offset + int64(i), int64(len(candidates[j]))})
			i += len(candidates[j]) - 1
		}
	}
	return hits
}

func (d *damager) file(path string) disk.File {
	file, _ := d.folder.File(path)
	return file
}

// somewhere picks a place: mostly one that is in use, and now and then any part
// of any file. Most of a preallocated file is zeros that no store ever reads, so
// an even choice would seldom hit anything. Its length is 0 in an empty file.
func (d *damager) somewhere() span {
	switch draw := d.random.IntN(10); {
	case draw < 3 && len(d.hits) > 0:
		// A record's header and trailer lie close around its body.
		hit := anyOf(d.random, d.hits)
		const margin = 128
		start := max(0, hit.offset-margin)
		end := min(d.file(hit.path).Size(), hit.offset+hit.length+margin)
		return span{hit.path, start, end - start}
	case draw < 9 && len(d.used) > 0:
		return anyOf(d.random, d.used)
	}
	path := anyOf(d.random, d.paths)
	return span{path, 0, d.file(path).Size()}
}

func (d *damager) byteIn(s span) int64 { return s.offset + d.random.Int64N(max(1, s.length)) }

func (d *damager) somePage() span {
	s := d.somewhere()
	start := d.byteIn(s) / disk.PageSize * disk.PageSize
	return span{s.path, start, min(disk.PageSize, d.file(s.path).Size()-start)}
}

// records guesses where the records lie whose bodies are as long as the given one.
// Neighbors with equal bodies are one record apart, and the first body in a file
// shows how much of a record comes before its body, unless the file has a header.
func (d *damager) records(like span) []span {
	var bodies []span
	var strides []int64
	lead := int64(-1)
	for i, hit := range d.hits {
		first := i == 0 || d.hits[i-1].path != hit.path
		if first && (lead < 0 || hit.offset < lead) {
			lead = hit.offset
		}
		if hit.length != like.length {
			continue
		}
		bodies = append(bodies, hit)
		if !first && d.hits[i-1].length == like.length {
			strides = append(strides, hit.offset-d.hits[i-1].offset)
		}
	}
	if len(strides) == 0 {
		return nil
	}
	stride := anyOf(d.random, strides)
	if overhead := stride - like.length; lead > overhead {
		lead = anyOf(d.random, []int64{overhead, d.random.Int64N(overhead + 1)})
	}
	var records []span
	for _, body := range bodies {
		if start := body.offset - lead; start >= 0 && start+stride <= d.file(body.path).Size() {
			records = append(records, span{body.path, start, stride})
		}
	}
	return records
}
