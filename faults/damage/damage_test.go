package damage_test

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"example.com/commitlab/faults/damage"
	"example.com/commitlab/faults/disk"
)

const recordSize = 100

// fixture is two sparse logs of equal records, and an empty file.
func fixture(t *testing.T) (folder *disk.Folder, bodies [][]byte) {
	folder = &disk.Folder{}
	for _, name := range []string{"log-a", "log-b", "lock"} {
		var log []byte
		for i := 0; i < 90 && name != "lock"; i++ {
			body := fmt.Appendf(nil, "body of %s number %062d", name, i)
			bodies, log = append(bodies, body), fmt.Appendf(log, "<head %04d>%s<%04d>", i, body, i)
		}
		var err error
		folder, err = folder.With(name, disk.File{}.Overwritten(0, log).Resized(int64(len(log))*10))
		if err != nil {
			t.Fatal(err)
		}
	}
	return folder, bodies
}

func read(folder *disk.Folder, path string) []byte {
	file, _ := folder.File(path)
	return file.Bytes(0, file.Size())
}

func TestEachActIsWhatItSays(t *testing.T) {
	folder, bodies := fixture(t)
	original := folder.Hash()
	kinds := map[string]bool{}
	for seed := range uint64(200) {
		damaged, act, ok := damage.Anywhere(folder, seed, bodies)
		if again, _, _ := damage.Anywhere(folder, seed, bodies); !ok || damaged.Hash() == original || again.Hash() != damaged.Hash() {
			t.Fatalf("seed %d: %v changed nothing, or does not repeat", seed, act)
		}
		kinds[act.Kind] = true
		if damaged.Without(act.File).Hash() != folder.Without(act.File).Hash() {
			t.Errorf("%v changed another file", act)
		}
		got, want := read(damaged, act.File), read(folder, act.File)
		switch act.Kind {
		case "flipped-bits":
			copy(want[act.Offset:], got[act.Offset:][:act.Length])
		case "zeroed-page":
			clear(want[act.Offset:][:act.Length])
		case "copied-record", "copied-page":
			copy(want[act.Offset:], read(folder, act.From)[act.FromOffset:][:act.Length])
		case "copied-file":
			want = read(folder, act.From)
		case "shortened-file", "missing-file":
			want = want[:act.Offset]
		case "stray-file":
			if slices.Contains(folder.Files(), act.File) {
				t.Errorf("%v, which was there before", act)
			}
			continue
		}
		if !bytes.Equal(got, want) {
			t.Errorf("the file differs from what %q says", act)
		}
		if act.Kind == "copied-record" && (act.Length != recordSize || act.Offset%recordSize != 0 || act.FromOffset%recordSize != 0) {
			t.Errorf("%v: not a whole record", act)
		}
	}
	if len(kinds) != 8 || folder.Hash() != original {
		t.Errorf("saw only %v, or the original changed", kinds)
	}
}

func TestFlipInsideChangesOnlyOneBody(t *testing.T) {
	folder, bodies := fixture(t)
	for seed := range uint64(100) {
		damaged, act, _ := damage.FlipInside(folder, seed, bodies[7:8])
		before, after, _ := bytes.Cut(read(folder, "log-a"), bodies[7])
		got := read(damaged, "log-a")
		if bytes.Contains(got, bodies[7]) || !bytes.HasPrefix(got, before) || !bytes.HasSuffix(got, after) {
			t.Fatalf("seed %d: %v", seed, act)
		}
	}
}

func TestNothingToDamage(t *testing.T) {
	folder, _ := fixture(t)
	if _, act, ok := damage.FlipInside(folder, 1, [][]byte{nil, []byte("head"), []byte("is not in there")}); ok {
		t.Errorf("with no occurrence: %v", act)
	}
	if _, act, ok := damage.Anywhere(&disk.Folder{}, 1, nil); ok {
		t.Errorf("with no file: %v", act)
	}
}

func ExampleFlipInside() {
	folder, _ := new(disk.Folder).With("log", disk.File{}.Overwritten(0, []byte("header|the message|crc")))
	_, act, _ := damage.FlipInside(folder, 1, [][]byte{[]byte("the message")})
	fmt.Println(act.Kind, act.File, act.Offset >= 7 && act.Offset+act.Length <= 18)
	// Output: flipped-bits log true
}
