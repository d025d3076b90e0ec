package repair_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"example.com/commitlab/internal/rocketmq/fixture"
	"example.com/commitlab/internal/rocketmq/repair"
	"example.com/commitlab/property/replay"
)

var seeds = flag.Uint64("seeds", 60, "stores to damage at random")

func filesOf(t *testing.T, dir, pattern string) []string {
	files, err := filepath.Glob(filepath.Join(dir, pattern))
	fixture.Must(t, err)
	return files
}

// overwrite keeps the file's length.
func overwrite(t *testing.T, path string, offset int64, data []byte) {
	info, err := os.Stat(path)
	fixture.Must(t, err)
	offset %= info.Size()
	fixture.Patch(t, path, offset, data[:min(int64(len(data)), info.Size()-offset)])
}

// wantMendedOrStopped holds whatever the damage: a repair either stops, which
// only the log may cause, or leaves a store that agrees with its log and can be undone.
func wantMendedOrStopped(t *testing.T, label, dir string, logDamaged bool) {
	before, undo := fixture.Fingerprint(t, dir), t.TempDir()
	var options repair.Options
	options.Lost = []string{"%LMQ%*"} // a light queue without files could also have been deleted
	left, err := apply(t, dir, undo, options)
	if err != nil || len(left.Steps) > 0 || len(left.Blockers) > 0 && !logDamaged {
		t.Fatalf("%s: %v\n%v", label, err, left)
	}
	if len(left.Blockers) > 0 {
		wantUnchanged(t, label, dir, before)
		return
	}
	if mismatches, err := replay.Compare(dir, nil); err != nil || mismatches != nil {
		t.Fatalf("%s: %v %v", label, mismatches, err)
	}
	restore(t, label, dir, undo, before)
}

func TestRandomDamageToQueuesIsMended(t *testing.T) {
	t.Parallel()
	for seed := range *seeds {
		random, dir := rand.New(rand.NewPCG(seed, 0)), fixture.Mixed(t, int64(seed%4))
		files := filesOf(t, dir, "*consumequeue/*/*/*")
		random.Shuffle(len(files), func(i, j int) { files[i], files[j] = files[j], files[i] })
		for i, path := range files[:8] {
			at := random.Int64N(200)
			switch random.IntN(6) {
			case 0:
				fixture.Must(t, os.Remove(path))
			case 1:
				fixture.Must(t, os.Truncate(path, 3*at))
			case 2:
				overwrite(t, path, at, make([]byte, random.IntN(200)))
			case 3:
				overwrite(t, path, at/20*20, fixture.Peek(t, files[8+i], 0, 100))
			case 4:
				overwrite(t, path, at/46*46, fixture.Peek(t, path, 0, 92))
			default:
				fixture.Flip(t, path, at, 1<<random.IntN(8))
			}
		}
		wantMendedOrStopped(t, fmt.Sprint("seed ", seed), dir, false)
		fixture.Must(t, os.RemoveAll(dir))
	}
}

func FuzzStore(f *testing.F) {
	f.Add(uint8(0), uint16(20), []byte("\x00\xff\xff\xff"))
	f.Add(uint8(1), uint16(0), []byte("\x7f\xff\xff\xff"))
	f.Add(uint8(5), uint16(46), []byte("\x7f\xff\xff\xff\xff\xff\xff\xff\x7f"))
	f.Add(uint8(19), uint16(0), make([]byte, 200))
	f.Fuzz(func(t *testing.T, choice uint8, offset uint16, data []byte) {
		dir := fixture.Mixed(t, 2)
		log := filesOf(t, dir, "commitlog/*")
		files := slices.Concat(log, filesOf(t, dir, "*consumequeue/*/*/*"))
		path := files[int(choice)%len(files)]
		overwrite(t, path, int64(offset), data)
		wantMendedOrStopped(t, path, dir, slices.Contains(log, path))
	})
}
