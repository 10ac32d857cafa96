package command

import (
	"fmt"
	"io"
	"maps"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rivo/uniseg"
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

const columnGap = 2

// stateHeadings are the columns whose words are coloured by stateStyles.
var stateHeadings = []string{"Gossip", "Healthy", "Phase", "State", "Status"}

var stateStyles = map[string]style{
	"alive": green, "ready": green, "running": green, "succeeded": green, "true": green,
	"canary": yellow, "draining": yellow, "leaving": yellow, "paused": yellow, "pending": yellow, "preempted": yellow, "starting": yellow, "stopping": yellow,
	"failed": red, "failing": red, "false": red, "lost": red, "silent": red, "unknown": red,
}

// table aligns rows in columns. Unlike text/tabwriter, it allows for colour and for wide characters.
type table struct {
	out      io.Writer
	palette  palette
	headings []string
	rows     [][]string
	// footer is text of any number of lines, which follows the rows.
	footer string
}

func newTable(w io.Writer, headings ...string) *table {
	t := &table{out: w, palette: paletteFor(w), headings: headings}
	if len(headings) > 0 {
		t.row(headings...)
	}
	return t
}

func (t *table) row(cells ...string) {
	row := make([]string, len(cells))
	for i, cell := range cells {
		row[i] = oneLine(cell)
	}
	t.rows = append(t.rows, row)
}

// end prints the table.
func (t *table) end() {
	widths := map[int]int{}
	for _, row := range t.rows {
		for column, cell := range row {
			widths[column] = max(widths[column], uniseg.StringWidth(cell))
		}
	}
	var out strings.Builder
	for i, row := range t.rows {
		var line strings.Builder
		for column, cell := range row {
			line.WriteString(t.palette.paint(t.styleOf(i, column), cell) + strings.Repeat(" ", widths[column]-uniseg.StringWidth(cell)+columnGap))
		}
		out.WriteString(strings.TrimRight(line.String(), " ") + "\n")
	}
	if t.footer != "" {
		out.WriteString(printable(t.footer) + "\n")
	}
	fmt.Fprint(t.out, out.String())
}

func (t *table) styleOf(row, column int) style {
	switch {
	case column >= len(t.headings):
		return plain
	case row == 0:
		return bold
	case slices.Contains(stateHeadings, t.headings[column]):
		return stateStyles[t.rows[row][column]]
	}
	return plain
}

// branches draws the lines that lead to each row of a tree, given their depths in order.
func branches(depths []int) []string {
	lines, continues := make([]string, len(depths)), map[int]bool{}
	for i, depth := range slices.Backward(depths) {
		maps.DeleteFunc(continues, func(level int, _ bool) bool { return level > depth })
		for level := 1; level < depth; level++ {
			lines[i] += map[bool]string{true: "│  ", false: "   "}[continues[level]]
		}
		if depth > 0 {
			lines[i] += map[bool]string{true: "├─ ", false: "└─ "}[continues[depth]]
		}
		continues[depth] = true
	}
	return lines
}
