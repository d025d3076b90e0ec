package disk

// File is the bytes of one file of a [Folder]. It is immutable, and the zero
// value is an empty file. Its methods panic on a negative offset or size.
type File struct{ content content }

// Extent is a range of bytes.
type Extent struct{ Offset, Length int64 }

// Size returns the file's length.
func (f File) Size() int64 { return f.content.size }

// Extents lists the runs of pages that hold anything but zeros.
func (f File) Extents() []Extent { return f.content.extents() }

// Bytes returns a copy of those bytes of the range that the file has.
func (f File) Bytes(offset, length int64) []byte {
	mustNotBeNegative(offset)
	bytes := make([]byte, max(0, min(length, f.content.size-offset)))
	f.content.read(bytes, offset)
	return bytes
}

// Resized returns the file cut, or extended with zeros, to size.
func (f File) Resized(size int64) File {
	mustNotBeNegative(size)
	return File{f.content.resized(size)}
}

// Overwritten returns the file with data at offset, extended if need be.
func (f File) Overwritten(offset int64, data []byte) File {
	mustNotBeNegative(offset)
	var changes []placedPage
	for len(data) > 0 {
		index := offset / PageSize
		bytes := *f.content.page(index).data()
		n := copy(bytes[offset%PageSize:], data)
		changes = append(changes, placedPage{index, newPage(&bytes)})
		data = data[n:]
		offset += int64(n)
		f.content.size = max(f.content.size, offset)
	}
	return File{f.content.with(changes)}
}

func mustNotBeNegative(position int64) {
	if position < 0 {
		panic("disk: negative position in a file")
	}
}

func (c content) extents() []Extent {
	return c.extentsOf(func(p *page) bool { return !p.blank() })
}

// extentsOf lists the runs of wanted pages. Holes are never listed.
func (c content) extentsOf(wanted func(*page) bool) []Extent {
	var extents []Extent
	for _, p := range c.pages {
		if !wanted(p.page) {
			continue
		}
		offset := p.index * PageSize
		length := min(PageSize, c.size-offset)
		last := len(extents) - 1
		if last >= 0 && extents[last].Offset+extents[last].Length == offset {
			extents[last].Length += length
		} else {
			extents = append(extents, Extent{offset, length})
		}
	}
	return extents
}

func (c content) read(into []byte, offset int64) {
	for len(into) > 0 {
		n := copy(into, c.page(offset / PageSize).data()[offset%PageSize:])
		into = into[n:]
		offset += int64(n)
	}
}
