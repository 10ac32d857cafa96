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
	// isFlag is set for the value of a -var, which has no lines to show.
	isFlag bool
	// dir is where file() starts from.
	dir string
	// values is shared by the files of a submission. Without it, nothing is computed.
	values *values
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
		src.refuse(title+describe(d), *cmp.Or(d.Subject, &hcl.Range{}))
	}
}

func describe(d *hcl.Diagnostic) string {
	if d.Detail == "" {
		return d.Summary
	}
	return d.Summary + ". " + strings.Join(strings.Fields(d.Detail), " ")
}

// objectionAt is a finding of muster's own, in the library's form.
func objectionAt(at hcl.Range, format string, args ...any) hcl.Diagnostics {
	return hcl.Diagnostics{{Severity: hcl.DiagError, Summary: fmt.Sprintf(format, args...), Subject: &at}}
}

// refusalOf lists the problems in the order of the files, or returns nil.
func refusalOf(sources []*source) error {
	var lines []string
	count := 0
	for _, src := range sources {
		if len(src.problems) == 0 {
			continue
		} else if format := recognise(src.text); format != nil {
			return structs.Errorf(structs.Invalid, "%s: this is %s, not a workload file; see %s%s", src.name, format.what, manualURL, format.guide)
		}
		slices.SortStableFunc(src.problems, func(a, b problem) int { return cmp.Compare(a.offsets[0], b.offsets[0]) })
		for _, p := range src.problems {
			if count++; count <= maxShownProblems {
				lines = append(lines, src.show(p)...)
			}
		}
	}
	if count == 0 {
		return nil
	} else if more := count - maxShownProblems; more > 0 {
		lines = append(lines, "and "+structs.Plural(more, "more problem"))
	}
	return structs.Errorf(structs.Invalid, "%s", strings.Join(lines, "\n"))
}

func (src *source) show(p problem) []string {
	message := excerpt(p.message, 0, maxMessageRunes)
	if src.isFlag {
		return []string{src.name + ": " + message}
	}
	number, _ := src.line(p.offsets[0])
	lines := []string{fmt.Sprintf("%s:%d: %s", src.name, number, message)}
	for _, offset := range slices.Sorted(slices.Values(p.offsets)) {
		number, text := src.line(offset)
		lines = append(lines, fmt.Sprintf("%5d | %s", number, text))
	}
	return lines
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
