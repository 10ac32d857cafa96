package command

import (
	"fmt"
	"io"
	"os"
	"runtime"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}

// obeysCodes reports whether w takes ANSI's codes for colour and the cursor.
func obeysCodes(w io.Writer) bool {
	return isTerminal(w) && os.Getenv("TERM") != "dumb" && runtime.GOOS != "windows"
}

// style is the parameter of an ANSI code.
type style string

const (
	plain  style = ""
	bold   style = "1"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
)

// palette paints only where colour is wanted.
type palette struct{ on bool }

func paletteFor(w io.Writer) palette { return palette{obeysCodes(w) && os.Getenv("NO_COLOR") == ""} }

func (p palette) paint(s style, text string) string {
	if !p.on || s == plain {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + "\x1b[0m"
}

// Names, reasons and the output of checks are written by others than the one who reads them,
// so nothing in them may move the cursor, retitle the window or reorder a line.

func steersTerminal(r rune) bool {
	return unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// escape writes, as Go would, bytes that are not UTF-8 and characters that steer a terminal, other than those in keep.
func escape(text, keep string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		char := text[:size]
		if r == utf8.RuneError && size == 1 || steersTerminal(r) && !strings.ContainsRune(keep, r) {
			char = strings.Trim(strconv.QuoteToASCII(char), `"`)
		}
		out.WriteString(char)
		text = text[size:]
	}
	return out.String()
}

// printable is for text that may have several lines.
func printable(text string) string { return escape(strings.ReplaceAll(text, "\r\n", "\n"), "\n\t") }

var flatten = strings.NewReplacer("\t", " ", "\n", " ")

// oneLine is for text that must keep to its row.
func oneLine(text string) string { return flatten.Replace(printable(text)) }

// jsonEscaper takes whole JSON values, and escapes the steering characters that JSON allows in strings.
type jsonEscaper struct{ to io.Writer }

func (e jsonEscaper) Write(encoded []byte) (int, error) {
	out := make([]byte, 0, len(encoded))
	for _, r := range string(encoded) {
		if r > '~' && steersTerminal(r) {
			out = fmt.Appendf(out, `\u%04x`, r)
		} else {
			out = utf8.AppendRune(out, r)
		}
	}
	_, err := e.to.Write(out)
	return len(encoded), err
}
