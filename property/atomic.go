package property

import "fmt"

// checkBatches finds the batches that are served in part.
func (x *examination) checkBatches(running bool) {
	for _, m := range x.judge.all {
		if batch := x.judge.appends[m.append]; batch[0] == m && len(batch) > 1 {
			x.checkBatch(batch, running)
		}
	}
}

func (x *examination) checkBatch(batch []*tracked, running bool) {
	queue := batch[0].queue
	var kept, missing *tracked
	for _, m := range batch {
		if _, served := x.offsets[m]; served {
			kept = m
		} else if missing == nil && !m.expirable() && !m.reached {
			missing = m
		}
	}
	if kept == nil || missing == nil {
		return
	}
	// A running store may still be making the rest of a refused batch readable.
	if running && !kept.acknowledged && x.offsets[kept] == x.queues[queue].Max-1 {
		return
	}
	x.report(Atomic, "partial-batch", queue, fmt.Sprintf("%v is served at offset %d, but %v, of the same batch of %d, is not; %s",
		kept, x.offsets[kept], missing, len(batch), describe(x.queues[queue])))
}
