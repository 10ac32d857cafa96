// Package workload reads the files that describe queues, fleets and jobs, in HCL or its
// JSON form.
//
// A file holds plain values, and nothing in it is computed. The settings are the fields of
// structs.Spec and structs.QueueSpec, and the rules for their values are in that package too.
package workload

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/muster-cluster/muster/internal/textfile"
	"github.com/muster-cluster/muster/structs"
)

// MaxFileBytes bounds a workload file.
const MaxFileBytes = 1 << 20

// File is what one workload file defines.
type File struct {
	// Both are normalized, and in the order of the file.
	Queues []structs.QueueSpec
	Specs  []structs.Spec
}

// Read parses the file at path.
func Read(path string) (*File, error) {
	text, err := textfile.Read(path, MaxFileBytes)
	if err != nil {
		return nil, err
	}
	return parse(&source{name: path, text: text})
}

// Parse reads src as JSON if filename ends in .json or the text starts with '{',
// and otherwise as HCL. An error is of kind structs.Invalid, and shows each
// problem with its line.
func Parse(filename string, src []byte) (*File, error) {
	if len(src) > MaxFileBytes {
		return nil, structs.Errorf(structs.Invalid, "%s: the file is larger than the limit of %d bytes", filename, MaxFileBytes)
	}
	text, err := textfile.Decode(src)
	if err != nil {
		return nil, structs.Errorf(structs.Invalid, "%s: %v", filename, err)
	}
	return parse(&source{name: filename, text: text})
}

func parse(src *source) (*File, error) {
	var file File
	if body := src.body(); body != nil {
		newScope(src).read(body, fileSettings(&file))
	}
	if err := src.err(); err != nil {
		if format := recognise(src.text); format != nil {
			return nil, structs.Errorf(structs.Invalid, "%s: this is %s, not a workload file; see %s%s", src.name, format.what, manualURL, format.guide)
		}
		return nil, err
	}
	if len(file.Specs)+len(file.Queues) == 0 {
		return nil, structs.Errorf(structs.Invalid,
			`%s: the file defines nothing; add a block such as job "hello" { command = ["echo", "hello"] }`, src.name)
	}
	return &file, nil
}

func (f *File) addSpec(s *scope, block *hcl.Block) {
	if len(f.Specs) == structs.MaxSpecsPerRequest {
		s.refuse(s.at, "a file holds at most %d fleets and jobs; split it", structs.MaxSpecsPerRequest)
	}
	spec := structs.Spec{Kind: structs.Kind(block.Type), Name: block.Labels[0]}
	s.readWhole(block, settingsFor(&spec), func() error {
		return cmp.Or(spec.Normalize(), structs.CheckOrder(spec.Name, func(name string) []string {
			if i := slices.IndexFunc(f.Specs, func(earlier structs.Spec) bool { return earlier.Name == name }); i >= 0 {
				return f.Specs[i].After
			} else if name == spec.Name {
				return spec.After
			}
			return nil
		}))
	})
	f.Specs = append(f.Specs, spec)
}

func (f *File) addQueue(s *scope, block *hcl.Block) {
	if len(f.Queues) == structs.MaxQueues {
		s.refuse(s.at, "a cluster has at most %d queues", structs.MaxQueues)
	}
	queue := structs.QueueSpec{Name: block.Labels[0]}
	s.readWhole(block, settingsFor(&queue), queue.Normalize)
	f.Queues = append(f.Queues, queue)
}

// readWhole normalizes only what was read well, since a setting that was not would be refused again, as missing.
func (s *scope) readWhole(block *hcl.Block, settings []setting, normalize func() error) {
	if s.read(block.Body, settings) {
		if refusal, ok := errors.AsType[*structs.FieldError](normalize()); ok {
			s.refuseField(refusal)
		}
	}
}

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

const manualURL = "https://github.com/muster-cluster/muster/blob/main/website/"

// ownBlock finds what an agent's config file never has. A plain value of such a name is metadata.
var ownBlock = regexp.MustCompile(`(?m)^[\s{]*((fleet|job|queue)(\s+\w|\s*["{])|"(fleet|job|queue)"\s*:\s*[{\[])`)

// foreignFormat is another system's way to describe work.
type foreignFormat struct {
	what, guide string
	matches     func(text []byte) bool
}

var foreignFormats = []foreignFormat{
	{"a Nomad job", "from-nomad.md", hasTaskBlock},
	{"a Nomad job", "from-nomad.md", matching(`"TaskGroups"\s*:|(?s)"job"\s*:.*"task"\s*:.*"driver"\s*:`)},
	{"an Agones manifest", "from-agones.md", foreignOnly(`apiVersion"?\s*:\s*["']?([\w.]+\.)?agones\.dev/`)},
	{"a Carrier manifest", "games.md", foreignOnly(`apiVersion"?\s*:\s*["']?carrier\.ocgi\.dev/`)},
	{"a Kubernetes manifest", "workloads.md", foreignOnly(`(?m)^[\s{-]*"?apiVersion"?\s*:`)},
	{"a Compose file", "from-compose.md", foreignOnly(`(?m)^["']?services["']?\s*:\s*([#&].*)?$|"services"\s*:\s*\{\s*"[^"]+"\s*:\s*\{[^}]*"(image|build)"\s*:`)},
	{"a Terraform module", "terraform.md", foreignOnly(`(?m)^resource\s+"muster_`)},
}

func matching(pattern string) func([]byte) bool { return regexp.MustCompile(pattern).Match }

// foreignOnly passes over a workload file, which may hold any text as the content of a file.
func foreignOnly(pattern string) func([]byte) bool {
	matches := matching(pattern)
	return func(text []byte) bool { return matches(text) && !ownBlock.Match(text) }
}

// hasTaskBlock goes by tokens, since Nomad's files have job blocks too, and a comment or a string proves nothing.
func hasTaskBlock(text []byte) bool {
	tokens, _ := hclsyntax.LexConfig(text, "", hcl.InitialPos) // what could be read will do
	inJob := false
	for i, token := range tokens[:len(tokens)-1] {
		if next := tokens[i+1].Type; token.Type != hclsyntax.TokenIdent || next != hclsyntax.TokenOQuote && next != hclsyntax.TokenIdent {
			continue
		}
		switch string(token.Bytes) {
		case "job", "fleet":
			inJob = string(token.Bytes) == "job"
		case "group", "task":
			if inJob {
				return true
			}
		}
	}
	return false
}

// recognise returns nil unless the text is in another system's format.
func recognise(text []byte) *foreignFormat {
	for i, format := range foreignFormats {
		if format.matches(text) {
			return &foreignFormats[i]
		}
	}
	return nil
}

// DescribesWork reports whether a text is meant as a workload file, muster's or another system's, and so is no agent's config.
func DescribesWork(text []byte) bool { return ownBlock.Match(text) || recognise(text) != nil }
