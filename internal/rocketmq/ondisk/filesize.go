package ondisk

// RocketMQ's default file sizes.
const (
	DefaultLogFileSize = 1 << 30

	defaultExtFileSize = 48 << 20
	defaultFileEntries = 300_000
)

// DefaultFileSize returns the size that RocketMQ gives this kind of queue file unless it is told another.
func (k Kind) DefaultFileSize() int64 { return defaultFileEntries * k.EntrySize() }

// FileSize is the length that all files of one sort should have, with the evidence
// for it. A broker takes it from its settings, and records it nowhere in the folder.
type FileSize struct {
	Bytes   int64 // the size that the folder is read with
	Default int64
	Given   int64 // by [Options], or 0

	Witnesses int   // how many files have that length
	Stepped   bool  // the names of two neighbouring files are that far apart
	Longer    int64 // the length of a longer file, if it would fit every name as well
}

// Refuted reports whether the files rule out the size that was given.
func (s FileSize) Refuted() bool { return s.Given != 0 && s.Given != s.Bytes }

// chooseFileSize takes the given size, unless there is none or it cannot be the
// one that the files were written with. Sizes are multiples of unit.
func chooseFileSize(streams []*Stream, unit, given, byDefault int64) FileSize {
	size := evidenceFor(streams, unit, commonFileSize(streams, unit, byDefault))
	if given != 0 {
		stated := evidenceFor(streams, unit, given)
		// Files that all lack the given length may have been cut from it. That is not so if they
		// are longer or have names that do not fit, and unlikely if several have one length.
		cutAlike := size.Witnesses > 1 && !stated.Stepped
		notCutFromGiven := cutAlike || size.Bytes > given || !namesFit(streams, given)
		if stated.Witnesses > 0 || size.Witnesses == 0 || !notCutFromGiven {
			size = stated
		}
	}
	size.Default, size.Given = byDefault, given
	return size
}

func evidenceFor(streams []*Stream, unit, bytes int64) FileSize {
	size := FileSize{Bytes: bytes}
	var longest int64
	for _, stream := range streams {
		for i, file := range stream.Files {
			longest = max(longest, file.Length)
			if file.Length == bytes {
				size.Witnesses++
			}
			if i > 0 && file.Start-stream.Files[i-1].Start == bytes {
				size.Stepped = true
			}
		}
	}
	if longest > bytes && longest%unit == 0 && longest <= maxFileBytes && namesFit(streams, longest) {
		size.Longer = longest
	}
	return size
}

func namesFit(streams []*Stream, size int64) bool {
	for _, stream := range streams {
		for _, file := range stream.Files {
			if file.Start%size != 0 {
				return false
			}
		}
	}
	return true
}

// commonFileSize lets the lengths of files, and the steps between their names, vote.
// A tie goes to the default, and else to the larger size, since files are more
// often cut than extended.
func commonFileSize(streams []*Stream, unit, byDefault int64) int64 {
	votes := map[int64]int{}
	for _, stream := range streams {
		for i, file := range stream.Files {
			if file.Length > 0 && file.Start%file.Length == 0 {
				votes[file.Length] += 2
			}
			if i == 0 {
				continue
			}
			if step := file.Start - stream.Files[i-1].Start; step > 0 && file.Start%step == 0 {
				votes[step]++
			}
		}
	}
	best := byDefault
	for size, count := range votes {
		winsTie := count == votes[best] && best != byDefault && size > best
		if size%unit == 0 && size <= maxFileBytes && (count > votes[best] || winsTie) {
			best = size
		}
	}
	return best
}
