// Package damage corrupts a folder as bad media, bad firmware and careless
// people do, one seeded act at a time.
//
// It knows no file format. A caller may pass aims, byte strings such as message
// bodies, by which it finds the records. Aims of under 8 bytes are ignored,
// since they occur by chance.
package damage

import (
	"fmt"
	"math/rand/v2"

	"example.com/commitlab/faults/disk"
)

// The kinds of [Act].
const (
	flippedBits   = "flipped-bits"
	zeroedPage    = "zeroed-page"
	copiedRecord  = "copied-record"
	copiedPage    = "copied-page"
	copiedFile    = "copied-file"
	shortenedFile = "shortened-file" // it now ends at Offset, Length bytes short
	missingFile   = "missing-file"
	strayFile     = "stray-file"
)

// Act describes what was done to which bytes.
type Act struct {
	Kind   string `json:"kind"` // such as "flipped-bits" or "missing-file"
	File   string `json:"file"`
	Offset int64  `json:"offset"`
	Length int64  `json:"length"`

	// Where copied bytes came from.
	From       string `json:"from,omitempty"`
	FromOffset int64  `json:"from_offset,omitempty"`
}

// String describes the act in a line fit for a bug report.
func (a Act) String() string {
	span := fmt.Sprintf("bytes %d to %d of %q", a.Offset, a.Offset+a.Length-1, a.File)
	switch a.Kind {
	case flippedBits:
		return "bits were flipped in " + span
	case zeroedPage:
		return span + " were zeroed"
	case copiedRecord:
		return fmt.Sprintf("the record at byte %d of %q was copied over %s", a.FromOffset, a.From, span)
	case copiedPage:
		return fmt.Sprintf("the page at byte %d of %q was copied over %s", a.FromOffset, a.From, span)
	case copiedFile:
		return fmt.Sprintf("%q was copied over %q", a.From, a.File)
	case shortenedFile:
		return fmt.Sprintf("%q was cut from %d bytes to %d", a.File, a.Offset+a.Length, a.Offset)
	case missingFile:
		return fmt.Sprintf("%q was removed", a.File)
	case strayFile:
		return fmt.Sprintf("a stray file of %d bytes appeared at %q", a.Length, a.File)
	}
	return fmt.Sprintf("%q in %s", a.Kind, span)
}

// Anywhere does one act of any kind to any file, mostly to bytes that are in
// use. It reports false if the folder has no file.
func Anywhere(folder *disk.Folder, seed uint64, aims [][]byte) (*disk.Folder, Act, bool) {
	d := newDamager(folder, seed, aims)
	if len(d.paths) == 0 {
		return folder, Act{}, false
	}
	return d.oneOf(d.flipAnywhere, d.flipAnywhere, d.zeroPage, d.copyRecord, d.copyPage, d.copyFile, d.shorten, d.remove, d.addStray)
}

// FlipInside flips bits inside one occurrence of an aim, and reports false if there is none.
func FlipInside(folder *disk.Folder, seed uint64, aims [][]byte) (*disk.Folder, Act, bool) {
	d := newDamager(folder, seed, aims)
	if len(d.hits) == 0 {
		return folder, Act{}, false
	}
	return d.oneOf(func() (Act, disk.File) { return d.flip(anyOf(d.random, d.hits)) })
}

// A damager proposes acts, each with what its file becomes. The zero Act means
// that the folder offers no chance for one of that kind.
type damager struct {
	random *rand.Rand
	folder *disk.Folder
	paths  []string
	used   []span // the runs of bytes that are not zeros
	hits   []span // the occurrences of the aims, in order
}

// oneOf draws acts until one changes the folder.
func (d *damager) oneOf(proposals ...func() (Act, disk.File)) (*disk.Folder, Act, bool) {
	const attempts = 1000
	for range attempts {
		act, file := anyOf(d.random, proposals)()
		if act.Kind == missingFile {
			return d.folder.Without(act.File), act, true
		}
		// With refuses the zero Act, and a stray name that a directory has.
		damaged, err := d.folder.With(act.File, file)
		if err == nil && damaged.Hash() != d.folder.Hash() {
			return damaged, act, true
		}
	}
	return d.folder, Act{}, false
}

func anyOf[T any](random *rand.Rand, choices []T) T { return choices[random.IntN(len(choices))] }
