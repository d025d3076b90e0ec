package units

import "testing"

func TestThreeSignificantDigits(t *testing.T) {
	for _, c := range [][2]string{
		{Duration(0), "0 ns"}, {Duration(999.7), "1.00 µs"}, {Duration(12_345), "12.3 µs"}, {Duration(4.2e12), "4200 s"},
		{Count(50_000), "50.0 k"}, {Count(123_456_789), "123 M"}, {Number(1.0 / 64), "0.0156"}, {Number(0.001), "0.00100"},
		{Bytes(3 << 19), "1.5 MiB"}, {Counted(1, "queue"), "1 queue"}, {Counted(1024, "queue"), "1,024 queues"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
