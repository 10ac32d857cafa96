package command

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/rivo/uniseg"
)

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
