package textfile

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"github.com/muster-cluster/muster/internal/testutil"
)

func TestDecode(t *testing.T) {
	for name, raw := range map[string]string{
		"clean":           "é\n b\n",
		"byte-order mark": "\ufeffé\n b\n",
		"CRLF":            "é\r\n b\r\n",
		"CR":              "é\r b\r",
		"trailing blanks": "é \t\r\n b \n",
		"UTF-16LE":        "\xff\xfe\xe9\x00\r\x00\n\x00 \x00b\x00\n\x00",
		"UTF-16BE":        "\xfe\xff\x00\xe9\x00\n\x00 \x00b\x00\n",
	} {
		if got, err := Decode([]byte(raw)); err != nil || string(got) != "é\n b\n" {
			t.Errorf("%s: Decode = %q, %v", name, got, err)
		}
	}
}

func TestDecodeRefusesWhatItWouldHaveToGuess(t *testing.T) {
	for name, raw := range map[string]string{
		"Latin-1":               "a\n\xe9\n",
		"Latin-1 after a mark":  "\ufeffa\n\xe9\n",
		"UTF-16 without a mark": "\n\x00a\x00",
	} {
		if got, err := Decode([]byte(raw)); err == nil || !strings.HasPrefix(err.Error(), "line 2 is not UTF-8") {
			t.Errorf("%s: Decode = %q, %v", name, got, err)
		}
	}
}

func TestRead(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "token")
	if _, err := Read(path, 4); !errors.Is(err, fs.ErrNotExist) || strings.Count(err.Error(), path) != 1 {
		t.Errorf("missing: %v", err)
	}
	testutil.Must(t, os.WriteFile(path, []byte("ab\r\n"), 0o600))
	if got, err := Read(path, 4); err != nil || string(got) != "ab\n" {
		t.Errorf("at the limit: %q, %v", got, err)
	}
	if _, err := Read(path, 3); err == nil || err.Error() != path+": the file is larger than the limit of 3 bytes" {
		t.Errorf("over the limit: %v", err)
	}
	if _, err := Read(dir, 4); err == nil || !strings.HasPrefix(err.Error(), dir+": this is a directory") {
		t.Errorf("directory: %v", err)
	}
}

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
