package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"go/ast"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// typeCopy is a type to generate. Fields are given by their JSON names, with spaces between.
type typeCopy struct {
	// from names the record, and name the copy if that differs.
	from, name string
	// without lists fields that the copy lacks.
	without string
	// optional and required list fields that JSON may, or may not, leave out, against what their tags say.
	optional, required string
	// types replaces the types of fields.
	types map[string]string
}

func (c typeCopy) typeName() string {
	_, own, _ := strings.Cut(c.from, ".")
	return cmp.Or(c.name, own)
}

// generator makes the copies for one language.
type generator struct {
	declared map[string]*declaration
	// copies grows by each struct that a copy refers to.
	copies []typeCopy
	out    bytes.Buffer
	err    error
}

func (g *generator) printf(format string, args ...any) { fmt.Fprintf(&g.out, format, args...) }

func (g *generator) fail(format string, args ...any) {
	g.err = errors.Join(g.err, fmt.Errorf(format, args...))
}

// all yields each copy with its record, including those that are added meanwhile.
func (g *generator) all(yield func(typeCopy, *declaration) bool) {
	taken := map[string]string{}
	for i := 0; i < len(g.copies); i++ { //nolint:intrange // the list grows
		c := g.copies[i]
		if other := taken[c.typeName()]; other != "" {
			g.fail("%s and %s would both be %s; list one under another name", other, c.from, c.typeName())
		} else if d := g.declared[c.from]; d == nil {
			g.fail("there is no type %s", c.from)
		} else if taken[c.typeName()] = c.from; !yield(c, d) {
			return
		}
	}
}

// listed returns the name of a record's copy, or "".
func (g *generator) listed(from string) string {
	if i := slices.IndexFunc(g.copies, func(c typeCopy) bool { return c.from == from }); i >= 0 {
		return g.copies[i].typeName()
	}
	return ""
}

// refer returns the name of a record's copy, which it adds for a struct. Other types have one only if they are listed.
func (g *generator) refer(from string) string {
	if d := g.declared[from]; d != nil && d.isStruct() && g.listed(from) == "" {
		g.copies = append(g.copies, typeCopy{from: from})
	}
	return g.listed(from)
}

// flatten replaces each embedded struct by its fields, unless it is to be kept.
func (g *generator) flatten(d *declaration, keep func(embedded string) bool) (flat []field) {
	own := d.fields()
	for _, f := range own {
		embedded := qualified(f.pkg, f.typ)
		if f.name != "" || keep(embedded) {
			flat = append(flat, f)
			continue
		}
		for _, inner := range g.flatten(g.declared[embedded], keep) {
			if inner.name == "" || !slices.ContainsFunc(own, func(outer field) bool { return outer.name == inner.name }) {
				flat = append(flat, inner)
			}
		}
	}
	return flat
}

// fieldsOf applies a copy's exceptions to the fields of its record.
func (g *generator) fieldsOf(c typeCopy, d *declaration, keep func(embedded string) bool) []field {
	fields := g.flatten(d, keep)
	without, optional, required := strings.Fields(c.without), strings.Fields(c.optional), strings.Fields(c.required)
	for _, name := range slices.Concat(without, optional, required, slices.Collect(maps.Keys(c.types))) {
		if !slices.ContainsFunc(fields, func(f field) bool { return f.name == name }) {
			g.fail("%s has no field %s", c.from, name)
		}
	}
	for i, f := range fields {
		fields[i].optional = slices.Contains(optional, f.name) || f.optional && !slices.Contains(required, f.name)
	}
	return slices.DeleteFunc(fields, func(f field) bool { return slices.Contains(without, f.name) })
}

var word = regexp.MustCompile(`\w+`)

// comment prints the first paragraph of a comment, with the copy's names in place of the record's.
func (g *generator) comment(doc *ast.CommentGroup, renamed map[string]string) {
	first, _, _ := strings.Cut(doc.Text(), "\n\n")
	for line := range strings.Lines(first) {
		g.printf("// %s\n", word.ReplaceAllStringFunc(strings.TrimSpace(line), func(w string) string { return cmp.Or(renamed[w], w) }))
	}
}

func jsonNames(fields []field) map[string]string {
	names := map[string]string{}
	for _, f := range fields {
		names[f.goName] = f.name
	}
	return names
}
