package meta

import (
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

// Reserve grows the file, so that tables of at least a length can be saved on a full
// disk. It returns the length that there is room for. Where the disk allows, it takes
// a quarter more, so that it is seldom needed.
func (f *File) Reserve(tableLength int64) (reserved int64, err error) {
	reserved = disk.RoundUp(tableLength, disk.PageSize)
	if f.size >= sizeFor(reserved) {
		return reserved, nil
	}
	generous := disk.RoundUp(tableLength+tableLength/4, disk.PageSize)
	err = f.grow(sizeFor(generous))
	switch {
	case err == nil:
		return generous, nil
	case errors.Is(err, disk.ErrFull) && f.size >= sizeFor(reserved):
		return reserved, nil
	}
	return 0, err
}

// makeRoom grows the file to hold the table of s, and if it can, those that follow.
func (f *File) makeRoom(s slot) error {
	needed := s.TableOffset + s.TableLength
	err := f.grow(max(needed, sizeFor(s.TableLength)))
	switch {
	case !errors.Is(err, disk.ErrFull):
		return err
	case f.size < needed:
		return fmt.Errorf("%w: %w", ErrNoRoom, err)
	}
	return nil
}

// grow writes zeros up to a size, so that the new bytes have blocks. If it fails, the
// file keeps those that it got.
func (f *File) grow(size int64) error {
	if f.size >= size {
		return nil
	}
	zeroErr := f.file.Zero(f.size, size)
	reached, err := f.file.Size()
	if err != nil {
		return err
	}
	f.size = reached
	return zeroErr
}

// hasHole reports whether part of [from, to) has no blocks, as in a sparse copy of the file.
func (f *File) hasHole(from, to int64) bool {
	backed := false
	err := f.file.EachData(from, func(start, end int64) error {
		backed = backed || start == from && end >= to
		return nil
	})
	return err == nil && !backed
}
