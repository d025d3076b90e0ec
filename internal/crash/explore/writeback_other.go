//go:build !linux

package explore

import "errors"

// writeBackSome is never reached, because only Linux can make the disk to be cut.
func writeBackSome(string, uint64) error { return errors.ErrUnsupported }
