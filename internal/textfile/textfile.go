// Package textfile reads the files that people write, in whatever way their
// editor saved them.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode returns text as UTF-8 with no byte-order mark, with "\n" for each line
// end and no blanks before it. It takes UTF-8, and UTF-16 that has a mark.
func Decode(raw []byte) ([]byte, error) {
	rest, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	if err != nil {
		return nil, err
	}
	text := make([]byte, 0, len(rest))
	for number := 1; len(rest) > 0; number++ {
		var line []byte
		line, rest = cutLine(rest)
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, fmt.Errorf("line %d is not UTF-8 text; save the file as UTF-8", number)
		}
		text = append(text, bytes.TrimLeft(line, "\ufeff")...) // joining files leaves marks at the starts of lines
	}
	return text, nil
}

// cutLine overwrites the first line's end, and the blanks before it, with "\n".
func cutLine(text []byte) (line, rest []byte) {
	end := bytes.IndexAny(text, "\r\n")
	if end < 0 {
		return text, nil
	}
	rest = text[end+1:]
	for _, crlf := range []string{"\r\n", "\r\r\n"} { // the second has been converted twice
		if bytes.HasPrefix(text[end:], []byte(crlf)) {
			rest = text[end+len(crlf):]
		}
	}
	return append(bytes.TrimRight(text[:end], " \t"), '\n'), rest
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
