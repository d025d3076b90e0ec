package plain

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"
)

func TestTextIsEscapedAndNoMore(t *testing.T) {
	for _, c := range []struct{ text, asLine, asText string }{
		{"données 日志 a::b # [1]", "données 日志 a::b # [1]", "données 日志 a::b # [1]"},
		{"a\x1b[2J\r\u202e", `a\x1b[2J\r\u202e`, `a\x1b[2J\r\u202e`},
		{"::error::x", `\x3a:error::x`, `\x3a:error::x`},
		{" \u00a0::error::x", " \u00a0" + `\x3a:error::x`, " \u00a0" + `\x3a:error::x`},
		{"a\n\t::error::x", `a\n\t::error::x`, "a\n\t" + `\x3a:error::x`},
		{"a ###[error]x ##vso[task]", `a ###\x5berror]x ##vso\x5btask]`, `a ###\x5berror]x ##vso\x5btask]`},
	} {
		if got := Line(c.text); got != c.asLine {
			t.Errorf("Line(%q) = %q, want %q", c.text, got, c.asLine)
		}
		if got := Text(c.text); got != c.asText {
			t.Errorf("Text(%q) = %q, want %q", c.text, got, c.asText)
		}
	}
}

func TestPiecesCannotAddUpToACommand(t *testing.T) {
	var out strings.Builder
	Printf(&out, "%s: %s[%s]", ":", "##", "error")
	if got, want := out.String(), `\x3a: ##\x5berror]`+"\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestLaterLinesAreIndented(t *testing.T) {
	if got, want := Indented("a\n\n::b\nc\n", "  "), "a\n\n  \\x3a:b\n  c"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzNothingIsActedOn(f *testing.F) {
	for _, seed := range []string{"::error::x", "\n \u3000::a::", "##[error]", "\\##[a]##[b]", "\x9b\u0085::", ":::"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		encoded, err := json.Marshal(text)
		if err != nil {
			t.Fatal(err)
		}
		var before, after string
		if json.Unmarshal(encoded, &before) != nil || json.Unmarshal(JSON(encoded), &after) != nil || before != after {
			t.Errorf("JSON turned %s into %s", encoded, JSON(encoded))
		}
		isControl := func(r rune) bool { return r != '\t' && !strconv.IsGraphic(r) }
		for _, safe := range []string{Line(text), Text(text), Indented(text, " "), string(JSON(encoded))} {
			for line := range strings.SplitSeq(safe, "\n") {
				if strings.HasPrefix(strings.TrimSpace(line), "::") || strings.Contains(line, "##[") || strings.ContainsFunc(line, isControl) {
					t.Errorf("%q gave the line %q", text, line)
				}
			}
		}
		if once := Line(text); Line(once) != once {
			t.Errorf("%q changes when it is escaped again", once)
		}
	})
}
