package workload

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/muster-cluster/muster/structs"
)

// scope is the file, a block or an attribute. Scopes form a tree by the names of
// a structs.FieldError's path, which leads such an error back to its line.
type scope struct {
	src  *source
	name string
	// title begins each message, as in `fleet "web": port "http": `.
	title string
	at    hcl.Range
	inner map[string]*scope
}

func newScope(src *source) *scope { return &scope{src: src, inner: map[string]*scope{}} }

func (s *scope) enter(name, title string, at hcl.Range) *scope {
	if s.inner[name] == nil {
		s.inner[name] = s.child(name, title, at)
	}
	return s.inner[name]
}

// child returns a scope within this one, to which no path leads.
func (s *scope) child(name, title string, at hcl.Range) *scope {
	return &scope{src: s.src, name: name, title: s.title + title, at: at, inner: map[string]*scope{}}
}

// labelled is child for a block at the top of a file.
func (s *scope) labelled(block *hcl.Block) *scope {
	return s.child(block.Labels[0], fmt.Sprintf("%s %.70q: ", block.Type, block.Labels[0]), block.LabelRanges[0])
}

func (s *scope) refuse(at hcl.Range, format string, args ...any) {
	s.src.refuse(s.title+fmt.Sprintf(format, args...), at)
}

// check shows what Normalize has refused. It is for a record that was read well, since a
// setting that was not would be refused again, as missing.
func (s *scope) check(err error) {
	if refusal, ok := errors.AsType[*structs.FieldError](err); ok {
		s.refuseField(refusal)
	}
}

// refuseField points at the setting, or if that was left out, at its block.
func (s *scope) refuseField(err *structs.FieldError) {
	path := err.Path
	for len(path) > 0 && s.inner[path[0]] != nil {
		s, path = s.inner[path[0]], path[1:]
	}
	s.refuse(s.at, "%s", strings.Join(append(slices.Clone(path), err.Message), ": "))
}

// read fills the settings from a body, and reports whether all was well.
func (s *scope) read(body hcl.Body, settings []setting) bool {
	var schema hcl.BodySchema
	for _, known := range settings {
		switch {
		case known.block == nil:
			schema.Attributes = append(schema.Attributes, hcl.AttributeSchema{Name: known.name})
		case known.namespace == "":
			schema.Blocks = append(schema.Blocks, hcl.BlockHeaderSchema{Type: known.name})
		default:
			schema.Blocks = append(schema.Blocks, hcl.BlockHeaderSchema{Type: known.name, LabelNames: []string{"name"}})
		}
	}
	before := len(s.src.problems)
	content, rest, diags := s.withMapsAsValues(body, settings).PartialContent(&schema)
	if s.src.adopt(s.title, diags); !diags.HasErrors() {
		s.refuseStrangers(rest, settings)
	}
	for _, attr := range inOrder(content.Attributes) {
		s.readAttribute(attr, find(settings, attr.Name))
	}
	seen := map[string]hcl.Range{}
	for _, block := range content.Blocks {
		s.readBlock(block, find(settings, block.Type), seen)
	}
	return len(s.src.problems) == before
}

// inOrder goes by the file, so that a bound is met at the same setting each time.
func inOrder(attrs hcl.Attributes) []*hcl.Attribute {
	return slices.SortedFunc(maps.Values(attrs), func(a, b *hcl.Attribute) int { return cmp.Compare(a.NameRange.Start.Byte, b.NameRange.Start.Byte) })
}

// readAttribute takes null as if the setting were left out.
func (s *scope) readAttribute(attr *hcl.Attribute, known *setting) {
	inner := s.child(attr.Name, attr.Name+": ", attr.NameRange)
	if known.asWritten {
		known.value(inner, attr.Expr)
	} else if expr, ok := inner.resolve(attr.Expr); ok && !isNull(expr) {
		s.inner[attr.Name] = inner
		known.value(inner, expr)
	}
}

func (s *scope) readBlock(block *hcl.Block, known *setting, seen map[string]hcl.Range) {
	if known.repeats {
		known.block(s, block)
	} else if len(block.Labels) == 0 {
		if s.isFirst(seen, block.Type, block.Type, block.TypeRange) {
			known.block(s.enter(block.Type, block.Type+": ", block.TypeRange), block)
		}
	} else if label, at := block.Labels[0], block.LabelRanges[0]; s.isFirst(seen, known.namespace+" "+label, label, at) {
		known.block(s.enter(block.Type, "", at).enter(label, fmt.Sprintf("%s %.70q: ", block.Type, label), at), block)
	}
}

func find(settings []setting, name string) *setting {
	if i := slices.IndexFunc(settings, func(s setting) bool { return s.name == name }); i >= 0 {
		return &settings[i]
	}
	return nil
}

// isFirst notes where a name was met, and refuses it if it was met before.
func (s *scope) isFirst(seen map[string]hcl.Range, key, name string, at hcl.Range) bool {
	first, again := seen[key]
	switch {
	case !again:
		seen[key] = at
	case first.Filename != at.Filename:
		s.refuse(at, "the name %q is already taken, at %s:%d; rename or remove one", name, first.Filename, first.Start.Line)
	default:
		s.src.refuse(fmt.Sprintf("%sthe name %q is already taken, on line %d; rename or remove one", s.title, name, first.Start.Line), at, first)
	}
	return !again
}

// refuseStrangers does what hcl.Body.Content would, but in the same words for
// both forms, and with the names that are valid.
func (s *scope) refuseStrangers(rest hcl.Body, settings []setting) {
	native, ok := rest.(*hclsyntax.Body)
	if !ok {
		attrs, diags := rest.JustAttributes()
		s.src.adopt(s.title, diags)
		for name, attr := range attrs {
			s.refuseName(name, attr.NameRange, settings)
		}
		return
	}
	for name, attr := range native.Attributes {
		if known := find(settings, name); known == nil {
			s.refuseName(name, attr.NameRange, settings)
		} else if known.block != nil && known.namespace == "" {
			s.refuse(attr.NameRange, `%s is a block; write %[1]s { ... }, with no "="`, name)
		} else if known.block != nil {
			s.refuse(attr.NameRange, `%s is a block; write %[1]s "name" { ... }, with no "="`, name)
		}
	}
	for _, block := range native.Blocks {
		if known := find(settings, block.Type); known == nil {
			s.refuseName(block.Type, block.TypeRange, settings)
		} else if known.block == nil {
			s.refuse(block.TypeRange, `%s is not a block; write %[1]s = ...`, block.Type)
		}
	}
}

func (s *scope) refuseName(name string, at hcl.Range, settings []setting) {
	names := structs.Each(settings, func(known setting) string { return known.name })
	if nearest := structs.DidYouMean(name, names); nearest != "" {
		s.refuse(at, "%q is unknown here.%s", name, nearest)
	} else {
		s.refuse(at, "%q is unknown here; the valid names are %s", name, strings.Join(names, ", "))
	}
}
