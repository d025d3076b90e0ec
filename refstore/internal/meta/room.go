package meta

import (
	"bytes"
	"errors"
	"fmt"

	"example.com/commitlab/refstore/internal/disk"
)

// sizeFor returns a file size in which tables of up to a length can follow one another
// for ever. A table goes at the start unless the current one is in its way, and then
// just behind that. The current one so starts less than one table in, and the new one
// ends less than three.
func sizeFor(tableLength int64) int64 {
	return tablesStart + 3*disk.RoundUp(tableLength, disk.PageSize) - disk.PageSize
}

// Reserve durably grows the file, so that tables of at least a length can be saved on
// a full disk. It returns the length that there is room for. When it has to grow the
// file, it takes half as much again if the disk allows, so that its sync is rare.
func (f *File) Reserve(tableLength int64) (reserved int64, err error) {
	reserved = disk.RoundUp(tableLength, disk.PageSize)
	grows := f.size < sizeFor(reserved)
	if err := f.back(0, sizeFor(reserved)); err != nil {
		return 0, err
	}
	if grows {
		generous := disk.RoundUp(tableLength+tableLength/2, disk.PageSize)
		if err := f.back(0, sizeFor(generous)); err == nil {
			reserved = generous
		} else if !errors.Is(err, disk.ErrFull) {
			return 0, err
		}
	}
	if f.padded {
		if err := f.file.Sync(); err != nil {
			return 0, err
		}
		f.padded = false
	}
	return reserved, nil
}

// makeRoom gives blocks to the table of s, and if it can, to those that follow.
func (f *File) makeRoom(s slot) error {
	end := s.TableOffset + s.TableLength
	err := f.back(0, max(sizeFor(s.TableLength), end))
	if !errors.Is(err, disk.ErrFull) {
		return err
	}
	// This try is for only what the save needs: the slots, and the table.
	err = errors.Join(f.back(0, tablesStart), f.back(s.TableOffset, end))
	if errors.Is(err, disk.ErrFull) {
		return fmt.Errorf("%w: %w", ErrNoRoom, err)
	}
	return err
}

// back gives blocks to all of [from, to), by padding its holes and what lies past the
// file's end. The size alone would not do, since a crash or a copy can leave holes.
func (f *File) back(from, to int64) error {
	err := f.file.EachData(from, func(start, end int64) error {
		err := f.pad(from, min(start, to))
		from = end
		return err
	})
	if err != nil {
		return err
	}
	return f.pad(from, to)
}

// padding is not zeros, which a sparse copy of the file would turn back into a hole.
var padding = bytes.Repeat([]byte{0xFF}, 64<<10)

// pad spares the current table. If that ends in zeros, a sparse copy may have a hole there.
func (f *File) pad(from, to int64) error {
	if err := f.writePadding(from, min(to, f.current.TableOffset)); err != nil {
		return err
	}
	return f.writePadding(max(from, f.current.TableOffset+f.current.TableLength), to)
}

func (f *File) writePadding(from, to int64) error {
	for from < to {
		piece := padding[:min(to-from, int64(len(padding)))]
		f.padded = true
		if err := f.file.WriteAt(piece, from); err != nil {
			return err
		}
		from += int64(len(piece))
		f.size = max(f.size, from)
	}
	return nil
}
