package verify

import (
	"hash/crc32"
	"path/filepath"
	"slices"

	"example.com/commitlab/internal/rocketmq/ondisk"
)

// The layout of refstore.meta, as in docs/format.md.
const (
	metaPageBytes = 4096
	metaSlotBytes = 128
	metaVersion   = 1

	metaVersionAt     = 8
	metaSequenceAt    = 12
	metaLogStartAt    = 44
	metaIndexSyncedAt = 52
	metaLogSyncedAt   = 60
	metaRebuildingAt  = 97
	metaSumAt         = metaSlotBytes - 4
)

const remedyOpenRefstore = "None: refstore mends this when it opens the folder. Let it do so before RocketMQ gets the folder."

// marks are the positions below which refstore has made the log and the queues
// durable. Its recovery mends whatever lies above them, and no crash explains
// a fault below.
type marks struct{ logStart, indexSynced, logSynced int64 }

// loadMarks leaves c.marks nil unless refstore was the last to open the folder.
func (c *checker) loadMarks() error {
	owner, err := c.lockContent()
	if owner != "refs" {
		return ignoreAbsent(err)
	}
	meta, err := readHead(filepath.Join(c.Folder.Dir, "refstore.meta"), metaPageBytes+metaSlotBytes)
	c.marks = decodeMarks(meta)
	return ignoreAbsent(err)
}

// decodeMarks reads the valid slot with the higher sequence number, if there is one.
func decodeMarks(meta []byte) (newest *marks) {
	var newestSequence uint64
	for page := range slices.Chunk(meta, metaPageBytes) {
		if !isMetaSlot(page) {
			continue
		}
		sequence := be.Uint64(page[metaSequenceAt:])
		if newest != nil && sequence <= newestSequence {
			continue
		}
		newestSequence = sequence
		newest = &marks{
			logStart:    int64(be.Uint64(page[metaLogStartAt:])),
			indexSynced: int64(be.Uint64(page[metaIndexSyncedAt:])),
			logSynced:   int64(be.Uint64(page[metaLogSyncedAt:])),
		}
		if page[metaRebuildingAt] != 0 {
			newest.indexSynced = 0 // recovery will write every entry again
		}
	}
	return newest
}

func isMetaSlot(page []byte) bool {
	if len(page) < metaSlotBytes || string(page[:metaVersionAt]) != "refstore" {
		return false
	}
	return be.Uint32(page[metaVersionAt:]) == metaVersion && crc32.ChecksumIEEE(page[:metaSumAt]) == be.Uint32(page[metaSumAt:])
}

// refstoreCrashed reports whether refstore's recovery has work to do on the folder.
func (c *checker) refstoreCrashed() bool { return c.marks != nil && c.broker.aborted }

// refstoreCuts reports whether that recovery ends the log at this damage, whatever follows it.
func (c *checker) refstoreCuts(s *span) bool {
	return c.refstoreCrashed() && s.start >= c.marks.logSynced
}

// refstoreMends reports whether all that is wrong with a queue lies above its synced entries.
func (c *checker) refstoreMends(s *queueState) bool {
	if !c.refstoreCrashed() || s.broker.loaded < s.syncedSlots {
		return false
	}
	syncedBytes := s.syncedSlots * s.Kind.EntrySize()
	for _, f := range s.faults {
		harmless := f.kind == kindLeftover || f.kind == kindDelayLevels
		aboveMark := f.stream == &s.Stream && f.at >= syncedBytes
		if !harmless && !aboveMark {
			return false
		}
	}
	return true
}

// noteSynced counts a slot among those that refstore trusts, if its entry lies below the mark.
func (c *checker) noteSynced(s *queueState, slot int64, e ondisk.Entry) {
	if c.marks != nil && e.Position < c.marks.indexSynced {
		s.syncedSlots = slot + 1
	}
}
