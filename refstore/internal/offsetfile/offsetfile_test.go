package offsetfile

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestWhatIsNoOffsetFileIsRefused(t *testing.T) {
	for _, text := range []string{
		"null", "[]", "7", `{"offsetTable":{"t@g":{0:1`, `{"offsetTable":{"t@g":{0:1.5}}}`,
		`{"offsetTable":{"t@g":{"x":1}}}`, `{"offsetTable":{"t@g":{4294967296:1}}}`, "{}\x00",
	} {
		if _, err := Decode([]byte(text)); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(`{"a":["1:\"2:"],"offsetTable":{"t@g":{0:28, 1 :17},"u@g":null}}`))
	f.Add([]byte(`{"offsetTable":null}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		first, err := Decode(text)
		if err != nil {
			return
		}
		first.Offsets[Key("new", "group")] = map[int32]int64{1: 2}
		encoded, err := first.Encode()
		if err != nil {
			t.Fatal(err)
		}
		second, err := Decode(encoded)
		if err != nil || !cmp.Equal(first.Offsets, second.Offsets) || len(first.members) != len(second.members) {
			t.Errorf("%q came back as %q, %v", text, encoded, err)
		}
	})
}
