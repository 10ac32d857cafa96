// Package textfile reads the files that people write, in whatever way their
// editor saved them.
package textfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ToUTF8 takes UTF-8, and UTF-16 that has a byte-order mark. It drops the mark.
func ToUTF8(raw []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	return text, err
}

// The first has been converted twice.
var lineEnds = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n")

// Decode is ToUTF8 with "\n" for each line end, and no blanks before it. It refuses what is not text.
func Decode(raw []byte) ([]byte, error) {
	text, err := ToUTF8(raw)
	if err != nil {
		return nil, err
	}
	lines := strings.Split(lineEnds.Replace(string(text)), "\n")
	for i, line := range lines {
		if !utf8.ValidString(line) || strings.Contains(line, "\x00") {
			return nil, fmt.Errorf("line %d is not UTF-8 text; save the file as UTF-8", i+1)
		}
		if i < len(lines)-1 {
			line = strings.TrimRight(line, " \t")
		}
		lines[i] = strings.TrimLeft(line, "\ufeff") // joining files leaves marks at the starts of lines
	}
	return []byte(strings.Join(lines, "\n")), nil
}

// Read returns the decoded text of a file of at most limit bytes. It reads a
// pipe too. Each error names the file, and that of a missing one is fs.ErrNotExist.
func Read(path string, limit int64) ([]byte, error) {
	text, err := read(path, limit)
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err // which would name the file again
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return text, nil
}

func read(path string, limit int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if info, err := f.Stat(); err == nil && info.IsDir() {
		return nil, errors.New("this is a directory; name a file in it")
	}
	return ReadFrom(f, limit)
}

// ReadFrom is Read for a stream, such as standard input.
func ReadFrom(r io.Reader, limit int64) ([]byte, error) {
	raw, err := io.ReadAll(io.LimitReader(r, limit+1))
	if err != nil {
		return nil, err
	}
	if int64(len(raw)) > limit {
		return nil, fmt.Errorf("the file is larger than the limit of %d bytes", limit)
	}
	return Decode(raw)
}
