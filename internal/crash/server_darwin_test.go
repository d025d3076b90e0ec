package crash

import "example.com/commitlab/store"

// Only the tests of the supervisor start this driver, and macOS has no supervisor.
var servedDriver func() store.Driver
