package ondisk

import (
	"slices"
	"testing"
)

func TestJavaHash(t *testing.T) {
	for text, want := range map[string]int32{"": 0, "TagA": 2598919, "\U0001F600": 1772899, "polygenelubricants": -1 << 31} {
		if got := javaHash([]byte(text)); got != want {
			t.Errorf("javaHash(%q) = %d, want %d", text, got, want)
		}
	}
}

func TestPropertiesDropWhatRocketMQDrops(t *testing.T) {
	r := Record{raw: []byte("a\x01b\x01c\x02bare\x02\x01nameless\x02empty\x01\x02\x02last\x01open")}
	var got []string
	for name, value := range r.Properties() {
		got = append(got, string(name), string(value))
	}
	if want := []string{"a", "b\x01c", "last", "open"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzRecord(f *testing.F) {
	for _, properties := range []string{"", "TAGS\x01a\x02INNER_NUM\x012\x02INNER_BASE\x017", "__CRC32#\x010915438270\x02"} {
		seed := slices.Concat(make([]byte, 88), []byte{1, 'T', 0, byte(len(properties))}, []byte(properties))
		be.PutUint64(seed, uint64(len(seed))<<32|magicV1)
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		data := append(slices.Clone(input), make([]byte, maxHeaderBytes)...)
		var r Record
		if size := statedSize(data); size > 0 && size <= int64(len(input)) && r.frame(data[:size], 0) {
			r.inspect()
			if parts := len(r.Body()) + len(r.Topic()) + minRecordBytes; int64(parts) > size {
				t.Errorf("a record of %d bytes has parts of %d", size, parts)
			}
		}
	})
}
