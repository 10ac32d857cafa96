package textfile

import (
	"bytes"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

func FuzzDecode(f *testing.F) {
	for _, seed := range []string{"", "é \r\r\n b\t\r", "\ufeff\ufeffa", "\xff\xfea\x00\n", "\xfe\xff\xd8\x00\x00a", "\xff\xfe\x00\x00a\x00\x00\x00", "a\xe9"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		text, err := Decode(raw)
		if err != nil {
			return
		}
		if !utf8.Valid(text) || bytes.ContainsAny(text, "\r\x00") || bytes.HasPrefix(text, []byte("\ufeff")) {
			t.Fatalf("it is read as %q", text)
		}
		windows := bytes.ReplaceAll(text, []byte("\n"), []byte(" \r\n"))
		wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(windows) // it is valid UTF-8
		for _, saved := range [][]byte{text, windows, wide} {
			if again, err := Decode(saved); err != nil || !bytes.Equal(again, text) {
				t.Errorf("%q is read as %q, %v, and not %q", saved, again, err, text)
			}
		}
	})
}
