package iohook

import "fmt"

// KillAt returns the environment entry that makes a child pass a failpoint skip
// times and die at the next hit. It lives here so that a program which only starts
// such children does not link the failpoint library, and net/http with it.
func KillAt(point string, skip int) string {
	// The action "off" would do for the hits to skip, but the library reports it as a hit.
	return fmt.Sprintf("GO_FAILPOINTS=%s=%d*return(false)->return(true)", point, skip)
}
