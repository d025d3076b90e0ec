//go:build !unix

package store

// closeOnExec lets a store that imports this package still be built where no driver can run.
func closeOnExec(int) {}
