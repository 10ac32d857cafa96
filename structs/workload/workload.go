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
	// scopes has those of the fleets and jobs that could be read.
	scopes map[string]*scope
}

// topBlock is a block at the top of a file, and root is that file.
type topBlock struct {
	root  *scope
	block *hcl.Block
}

func parseSources(sources []*source) (*submission, error) {
	sub := &submission{sources: sources, file: File{origins: map[string]string{}}, names: map[string]hcl.Range{}, scopes: map[string]*scope{}}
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
	sub.checkOrder()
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
		s.check(spec.Normalize())
		sub.scopes[spec.Name] = s
	}
	f.Specs, f.origins[spec.Name] = append(f.Specs, spec), s.src.name
}

// checkOrder starts from the last, which is what closes a cycle. One that names itself has been refused already.
func (sub *submission) checkOrder() {
	var names []string
	after := map[string][]string{}
	for _, spec := range slices.Backward(sub.file.Specs) {
		if sub.scopes[spec.Name] != nil && !slices.Contains(spec.After, spec.Name) {
			names, after[spec.Name] = append(names, spec.Name), spec.After
		}
	}
	if name, err := structs.CheckOrder(names, func(name string) []string { return after[name] }); err != nil {
		sub.scopes[name].check(err)
	}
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
