// Package workload reads the files that describe queues, fleets and jobs, in HCL or its
// JSON form.
//
// Load computes variables, locals and functions, within bounds, so that a cluster only ever
// gets plain values. The settings are the fields of structs.Spec and structs.QueueSpec, and
// the rules for their values are in that package too.
package workload

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/muster-cluster/muster/structs"
)

// File is what one workload file defines, or several that are submitted together.
type File struct {
	// Both are normalized, and in the order of the files.
	Queues []structs.QueueSpec
	Specs  []structs.Spec
	// origins has the file of each of Specs, by its name.
	origins map[string]string
}

// DefinedIn returns the name of the file that has a fleet or a job.
func (f *File) DefinedIn(name string) string { return f.origins[name] }

// Read is Load for one file, whose variables keep their defaults.
func Read(path string) (*File, error) { return Load(Input{Paths: []string{path}}) }

// Parse reads src as JSON if filename ends in .json or the text starts with '{',
// and otherwise as HCL. An error is of kind structs.Invalid, and shows each
// problem with its line.
//
// It takes only plain values, since an agent calls it with anybody's text, for
// whom it must neither open files nor spend seconds.
func Parse(filename string, src []byte) (*File, error) {
	decoded, err := decodeSource(filename, src)
	if err != nil {
		return nil, err
	}
	sub, err := parseSources([]*source{decoded})
	if err != nil {
		return nil, err
	}
	for _, d := range slices.Concat(sub.variables, sub.locals) {
		d.root.refuse(d.block.TypeRange, "%s", onlyPlain)
	}
	return sub.define()
}

// Load reads files as one submission, and computes what they leave to be computed.
func Load(in Input) (*File, error) {
	sources, given, err := in.read()
	if err != nil {
		return nil, err
	}
	sub, err := parseSources(sources)
	if err != nil {
		return nil, err
	}
	v := newValues()
	return v.budget.limitTime(maxComputeTime, func() (*File, error) {
		if err := v.settle(sub, given); err != nil {
			return nil, err
		}
		return sub.define()
	})
}

// submission holds the blocks of all its files, since any of them may declare what another uses.
type submission struct {
	sources                 []*source
	variables, locals, work []topBlock
	file                    File
	// names has the places of those that are taken.
	names map[string]hcl.Range
}

// topBlock is a block at the top of a file, and root is that file.
type topBlock struct {
	root  *scope
	block *hcl.Block
}

func parseSources(sources []*source) (*submission, error) {
	sub := &submission{sources: sources, file: File{origins: map[string]string{}}, names: map[string]hcl.Range{}}
	collect := func(name, namespace string, into *[]topBlock) setting {
		return setting{name: name, namespace: namespace, repeats: true, block: func(root *scope, block *hcl.Block) {
			*into = append(*into, topBlock{root, block})
		}}
	}
	settings := []setting{
		collect(string(structs.QueueKind), "queue", &sub.work),
		collect(string(structs.Fleet), "application", &sub.work),
		collect(string(structs.Job), "application", &sub.work),
		collect("variable", "variable", &sub.variables),
		collect("locals", "", &sub.locals),
	}
	for _, src := range sources {
		body := src.body()
		if body != nil && !newScope(src).read(body, settings) && isVarFile(src.name) {
			return nil, structs.Errorf(structs.Invalid, "%s: by its name this holds the values of variables; give it with -var-file", src.name)
		}
	}
	return sub, refusalOf(sources)
}

// define reads the queues, fleets and jobs.
func (sub *submission) define() (*File, error) {
	for _, w := range sub.work {
		if w.block.Type == string(structs.QueueKind) {
			sub.addQueue(w)
		} else {
			sub.addSpec(w)
		}
	}
	if err := refusalOf(sub.sources); err != nil {
		return nil, err
	}
	if len(sub.work) == 0 {
		subject := "the file defines"
		if len(sub.sources) > 1 {
			subject = "the files define"
		}
		return nil, structs.Errorf(structs.Invalid, `%s: %s nothing; add a block such as job "hello" { command = ["echo", "hello"] }`,
			strings.Join(structs.Each(sub.sources, func(src *source) string { return src.name }), ", "), subject)
	}
	return &sub.file, nil
}

func (sub *submission) addSpec(w topBlock) {
	f, s := &sub.file, w.root.labelled(w.block)
	if len(f.Specs) == structs.MaxSpecsPerRequest {
		s.refuse(s.at, "a file holds at most %d fleets and jobs, as do files that are applied together; split it", structs.MaxSpecsPerRequest)
	}
	spec := structs.Spec{Kind: structs.Kind(w.block.Type)}
	if sub.readNamed(w, s, "application", &spec.Name, settingsFor(&spec)) {
		s.check(cmp.Or(spec.Normalize(), structs.CheckOrder(spec.Name, func(name string) []string {
			if i := slices.IndexFunc(f.Specs, func(earlier structs.Spec) bool { return earlier.Name == name }); i >= 0 {
				return f.Specs[i].After
			} else if name == spec.Name {
				return spec.After
			}
			return nil
		})))
	}
	f.Specs, f.origins[spec.Name] = append(f.Specs, spec), s.src.name
}

func (sub *submission) addQueue(w topBlock) {
	f, s := &sub.file, w.root.labelled(w.block)
	if len(f.Queues) == structs.MaxQueues {
		s.refuse(s.at, "a cluster has at most %d queues", structs.MaxQueues)
	}
	var queue structs.QueueSpec
	if sub.readNamed(w, s, "queue", &queue.Name, settingsFor(&queue)) {
		s.check(queue.Normalize())
	}
	f.Queues = append(f.Queues, queue)
}

// readNamed fills the settings and the name, which is the label unless given. It reports whether all was well.
func (sub *submission) readNamed(w topBlock, s *scope, namespace string, name *string, settings []setting) bool {
	*name = w.block.Labels[0]
	ok := s.read(w.block.Body, append(settings, single(structs.SettingTag{Name: "name"}, reflect.ValueOf(name).Elem())))
	return ok && w.root.isFirst(sub.names, namespace+" "+*name, *name, cmp.Or(s.inner["name"], s).at)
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
	{"a Compose file (`muster convert` translates it)", "from-compose.md", foreignOnly(`(?m)^["']?services["']?\s*:\s*([#&].*)?$|"services"\s*:\s*\{\s*"[^"]+"\s*:\s*\{[^}]*"(image|build)"\s*:`)},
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
