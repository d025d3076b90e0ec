//go:build !amd64

package raw

func prefetch([]byte) {}
