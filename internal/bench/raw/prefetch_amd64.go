package raw

// prefetch starts to bring p into this core's cache. It never waits or faults.
//
//go:noescape
func prefetch(p []byte)
