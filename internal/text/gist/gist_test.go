package gist

import (
	"strings"
	"testing"
)

func TestTheReasonIsTheInnermostError(t *testing.T) {
	for text, want := range map[string]string{
		"open store .: store is damaged: log/0042 at byte 7: the record lacks its checksum": "the record lacks its checksum",
		"queue 4: bytes 0 to 80 of 4/00.idx: EOF":                                           "bytes to of eof",
		"java.io.IOException: Segment cafe is too short\n\tat Log.load: line 3":             "segment is too short",
		"bad magic": "bad magic",
		"17: 0x1f":  "",
	} {
		if got := strings.Join(Reason(text), " "); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}
