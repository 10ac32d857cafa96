package workload

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/hashicorp/hcl/v2"

	"github.com/muster-cluster/muster/structs"
)

// Bounds on an error's size. A generated file may be one long line.
const (
	maxShownProblems = 10
	maxMessageRunes  = 500
	maxLineRunes     = 120
)

// source is a file's text and what is wrong with it.
type source struct {
	name     string
	text     []byte
	json     bool
	problems []problem
}

type problem struct {
	message string
	// offsets has the problem's own place, then any others that bear on it.
	offsets []int
}

func (src *source) refuse(message string, places ...hcl.Range) {
	p := problem{message: message}
	for _, place := range places {
		// The end of the file is shown as the end of its last line.
		p.offsets = append(p.offsets, min(place.Start.Byte, len(bytes.TrimSuffix(src.text, []byte("\n")))))
	}
	src.problems = append(src.problems, p)
}

// adopt takes over the library's findings.
func (src *source) adopt(title string, diags hcl.Diagnostics) {
	for _, d := range diags {
		src.refuse(title+d.Summary+". "+strings.ReplaceAll(d.Detail, "\n\n", " "), *cmp.Or(d.Subject, &hcl.Range{}))
	}
}

// err lists the problems in the order of the file, or returns nil.
func (src *source) err() error {
	if len(src.problems) == 0 {
		return nil
	}
	slices.SortStableFunc(src.problems, func(a, b problem) int { return cmp.Compare(a.offsets[0], b.offsets[0]) })
	var lines []string
	for _, p := range src.problems[:min(len(src.problems), maxShownProblems)] {
		number, _ := src.line(p.offsets[0])
		lines = append(lines, fmt.Sprintf("%s:%d: %s", src.name, number, excerpt(p.message, 0, maxMessageRunes)))
		for _, offset := range slices.Sorted(slices.Values(p.offsets)) {
			number, text := src.line(offset)
			lines = append(lines, fmt.Sprintf("%5d | %s", number, text))
		}
	}
	if more := len(src.problems) - maxShownProblems; more > 0 {
		lines = append(lines, "and "+structs.Plural(more, "more problem"))
	}
	return structs.Errorf(structs.Invalid, "%s", strings.Join(lines, "\n"))
}

// line returns the number and the text of the line that holds an offset.
func (src *source) line(offset int) (int, string) {
	newline := []byte("\n")
	start := bytes.LastIndex(src.text[:offset], newline) + 1
	text, _, _ := bytes.Cut(src.text[start:], newline)
	return bytes.Count(src.text[:start], newline) + 1, excerpt(string(text), offset-start, maxLineRunes)
}

// excerpt returns up to width characters around an offset, safe for a terminal.
func excerpt(text string, offset, width int) string {
	runes := []rune(text)
	start := max(min(len([]rune(text[:offset]))-width/2, len(runes)-width), 0)
	end := min(start+width, len(runes))
	shown := strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, string(runes[start:end]))
	if start > 0 {
		shown = "..." + shown
	}
	if end < len(runes) {
		shown += "..."
	}
	return shown
}
