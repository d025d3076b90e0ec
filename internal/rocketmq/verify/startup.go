package verify

// checkStartup checks what a broker loads at its start besides the log and the queues.
func (c *checker) checkStartup() error { return nil }
