package format

import (
	"bytes"
	"encoding/hex"
	"errors"
	"net/netip"
	"strings"
	"testing"
)

// example is a record whose bytes were worked out from the field table alone.
func example(t testing.TB) (Draft, Place, []byte) {
	raw, err := hex.DecodeString(strings.Join(strings.Fields(`
		00000083 daa320a7 4bf43926 00000001 00000000 0000000000000000 0000000000000000 00000000
		0000018bcfe56800 7f0000010000c350 0000018bcfe56801 7f00000100002a9f 00000000 0000000000000000
		00000009 313233343536373839 01 54 001e 54414753015461674102`), ""))
	if err != nil {
		t.Fatal(err)
	}
	draft := Draft{
		Topic: "T", QueueID: 1, Tag: "TagA", BornTime: 1700000000000,
		BornHost: HostOf(netip.MustParseAddrPort("127.0.0.1:50000")), StoreHost: HostOf(netip.MustParseAddrPort("127.0.0.1:10911")),
	}
	draft.SetBody([]byte("123456789"))
	return draft, Place{StoreTime: 1700000000001}, append(raw, "__CRC32#\x010915438270\x02"...)
}

func TestEncode(t *testing.T) {
	draft, place, want := example(t)
	if got := new(Encoder).Encode(&draft, place); !bytes.Equal(got, want) {
		t.Errorf("got  %x\nwant %x", got, want)
	}
}

func TestOneEncoderServesEveryLength(t *testing.T) {
	draft, place, _ := example(t)
	var encoder Encoder
	for n := range 2 * worthCombining {
		body := bytes.Repeat([]byte{byte(n)}, n*37%(2*worthCombining))
		draft.SetBody(body)
		var r Record
		if err := r.Decode(encoder.Encode(&draft, place), 0, true); err != nil || !bytes.Equal(r.Body, body) {
			t.Fatalf("a body of %d bytes: %v", len(body), err)
		}
	}
}

func TestEveryFlippedBitIsNoticed(t *testing.T) {
	_, _, raw := example(t)
	var r Record
	if err := r.Decode(raw, 0, true); err != nil {
		t.Fatal(err)
	}
	if err := r.Decode(raw, 131, true); !errors.Is(err, ErrPosition) {
		t.Errorf("at another position: %v", err)
	}
	for bit := range 8 * len(raw) {
		flipped := bytes.Clone(raw)
		flipped[bit/8] ^= 1 << (bit % 8)
		if r.Decode(flipped, 0, true) == nil {
			t.Errorf("bit %d passes", bit)
		}
	}
}

func TestTagCode(t *testing.T) {
	for tag, want := range map[string]int64{"": 0, "TagA": 2598919, "\U0001F600": 1772899, "polygenelubricants": -1 << 31} {
		if got := TagCode(tag); got != want {
			t.Errorf("TagCode(%q) = %d, want %d", tag, got, want)
		}
	}
}

func TestLookup(t *testing.T) {
	properties := []byte("a\x011\x02junk\x02\x01x\x02b\x01\x02a\x012\x013")
	if a, b := Lookup(properties, "a"), Lookup(properties, "b"); string(a) != "2\x013" || b != nil {
		t.Errorf("a is %q and b is %q", a, b)
	}
}

func FuzzDecode(f *testing.F) {
	draft, place, raw := example(f)
	f.Add(raw)
	draft.Properties = AppendPair(AppendPair(nil, lightQueues, "%LMQ%a,b"), lightOffsets, "1,2")
	f.Add(new(Encoder).Encode(&draft, place))
	draft.SetBody(AppendItem(nil, &draft))
	draft.InnerCount, draft.Topic = 1, strings.Repeat("t", 200)
	f.Add(new(Encoder).Encode(&draft, place))
	f.Fuzz(func(t *testing.T, raw []byte) {
		var r Record
		_ = r.Decode(raw, 0, false)
		if r.Parse(raw) != nil {
			return
		}
		if len(r.Body)+len(r.Topic)+len(r.Properties)+MinRecordSize > len(raw) {
			t.Errorf("the fields of %+v overlap", r)
		}
		if e, err := r.Entry(); err == nil && (e.Count < 1 || r.Indexed() != (len(r.AppendTargets(nil, e.Offset)) > 0)) {
			t.Errorf("%+v gives %+v", r, e)
		}
		if _, rest, ok := CutItem(r.Body); ok && len(rest) > len(r.Body)-itemOverhead {
			t.Error("an item took too few bytes")
		}
	})
}
