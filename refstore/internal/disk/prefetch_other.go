//go:build !amd64

package disk

func prefetch([]byte) {}
