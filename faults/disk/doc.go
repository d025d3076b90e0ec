// Package disk models what a power cut leaves of a folder.
//
// A [Recorder] keeps a durable image of the folder, into which each sync copies
// the bytes that it covers. What differs between the live folder and the image
// is at risk. A [Moment] freezes that difference, and each of its [State]s is
// the image plus a part of the difference that a [Model] allows. Since the
// recorder compares bytes, it sees writes through a mapping without tracing them.
// Package supervisor tells it of the syncs of any program.
package disk

// Model is a set of rules for the order in which changes reach the disk.
type Model string

// The models. Posix allows every state that Linux allows.
const (
	// Linux is ext4 (data=ordered, without fast commits) and XFS: changes to
	// names and lengths form one log, of which a crash keeps a prefix.
	Linux Model = "linux"
	// Posix makes a name durable only once its directory is synced, and lets
	// independent changes persist in any order.
	Posix Model = "posix"
)

// PageSize is the unit in which data is lost.
const PageSize = 4096

// sectorSize is the unit in which a page is torn.
const sectorSize = 512
