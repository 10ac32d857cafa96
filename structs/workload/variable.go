package workload

import (
	"cmp"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// maxPatternBytes bounds a type and a regular expression, each of which multiplies the work on a value.
const maxPatternBytes = 4 << 10

type variable struct {
	scope       *scope
	description string
	// want is the declared type, or any.
	want cty.Type
	// like says how to read a -var. It is the declared type, or else that of the default.
	like  cty.Type
	value cty.Value
	isSet bool
}

func (v *values) declareVariable(d topBlock, seen map[string]hcl.Range) {
	s := d.root.labelled(d.block)
	switch {
	case !hclsyntax.ValidIdentifier(s.name):
		s.refuse(s.at, `a variable's name has letters, digits, "_" and "-", and starts with a letter`)
		return
	case len(v.variables) == maxDeclared:
		s.refuse(s.at, "there can be at most %d variables", maxDeclared)
		return
	case !d.root.isFirst(seen, "variable "+s.name, s.name, s.at):
		return
	}
	declared := &variable{scope: s, want: cty.DynamicPseudoType}
	v.variables[s.name] = declared
	setDefault := func() {} // it must wait for the type
	if s.read(d.block.Body, []setting{
		{name: "default", asWritten: true, value: func(s *scope, expr hcl.Expression) { setDefault = func() { declared.set(s, expr, false) } }},
		{name: "type", asWritten: true, value: declared.readType},
		{name: "description", asWritten: true, value: declared.readDescription},
	}) {
		setDefault()
	}
	if declared.like = declared.want; declared.isSet && declared.want == cty.DynamicPseudoType {
		declared.like = declared.value.Type()
	}
}

func (v *variable) readDescription(s *scope, expr hcl.Expression) {
	if written, ok := s.native(expr, true); ok && !isNull(written) {
		v.description, _ = s.text(written)
	}
}

// readType takes a type in quotes too, which is all that JSON can have.
func (v *variable) readType(s *scope, expr hcl.Expression) {
	at := expr.Range()
	if at.End.Byte-at.Start.Byte > maxPatternBytes {
		s.refuse(at, "it is longer than the limit of %d bytes", maxPatternBytes)
		return
	}
	written, _ := s.native(expr, true) // verbatim, nothing is refused
	if isNull(written) {
		return
	}
	var diags hcl.Diagnostics
	if quoted := constant(written); quoted.Type() == cty.String {
		written, diags = s.src.parseExpression([]byte(quoted.AsString()), at.Start)
	}
	if !diags.HasErrors() {
		v.want, diags = typeexpr.TypeConstraint(written)
	}
	if diags.HasErrors() {
		s.refuse(at, "write one such as string, number, bool, list(string) or map(string). %s", cmp.Or(diags[0].Detail, diags[0].Summary))
	}
}

func (v *variable) set(s *scope, expr hcl.Expression, verbatim bool) {
	if written, ok := s.native(expr, verbatim); ok {
		if value, ok := s.compute(written, false); ok {
			v.setValue(s, expr.Range(), value)
		}
	}
}

func (v *variable) setValue(s *scope, at hcl.Range, value cty.Value) {
	if t := typeexpr.TypeString(v.want); strings.Contains(t, "set(") && strings.Contains(t, "number") {
		for _, part := range cty.DeepValues(value) {
			if isOutsized(part) { // a set writes out its numbers
				s.refuse(at, "%v", errNumber)
				return
			}
		}
	}
	converted, err := convert.Convert(value, v.want)
	if err == nil {
		_, err = sizeOf(converted)
	}
	if err != nil {
		s.refuse(at, "this does not fit the type %s: %v", typeexpr.TypeString(v.want), err)
		return
	}
	v.value, v.isSet = converted, true
}

// setText takes a -var. It is the value itself, but for a list or a map, which is written as in a file.
func (v *variable) setText(s *scope) {
	switch text := string(s.src.text); {
	case !utf8.ValidString(text):
		s.refuse(s.at, "the value is not UTF-8 text")
	case v.like == cty.Number:
		v.setValue(s, s.at, spelled(text))
	case v.like == cty.Bool:
		if isTrue, err := parseBool(text); err != nil {
			s.refuse(s.at, "%v", err)
		} else {
			v.setValue(s, s.at, cty.BoolVal(isTrue))
		}
	case v.like == cty.String || v.like == cty.DynamicPseudoType:
		v.setValue(s, s.at, cty.StringVal(text))
	default:
		expr, diags := s.src.parseExpression(s.src.text, hcl.InitialPos)
		_, isList := expr.(*hclsyntax.TupleConsExpr)
		_, isMap := expr.(*hclsyntax.ObjectConsExpr)
		if diags.HasErrors() || !isList && !isMap {
			s.refuse(s.at, `the variable takes a list or a map; write it as in a file, such as '%s=["a", "b"]' or '%[1]s={ a = "b" }'`, v.scope.name)
		} else {
			v.set(s, expr, false)
		}
	}
}

func (v *variable) refuseIfUnset() {
	if v.isSet {
		return
	}
	about := ""
	if v.description != "" {
		about = fmt.Sprintf(" (%.200s)", v.description)
	}
	v.scope.refuse(v.scope.at, "it has no value%s; give -var %s=VALUE or a -var-file, or give it a default", about, v.scope.name)
}

// assign takes a -var, or a file of values. In JSON those are data, and so "${" in one is text.
func (v *values) assign(a assignment) {
	root := newScope(a.src)
	if a.src.isFlag {
		if target := v.variables[a.name]; target != nil {
			target.setText(root)
		} else {
			root.refuse(root.at, "%s", v.noSuchVariable(a.name))
		}
		return
	}
	body := a.src.body()
	if body == nil {
		return
	}
	if native, ok := body.(*hclsyntax.Body); ok && len(native.Blocks) > 0 {
		root.refuse(native.Blocks[0].TypeRange, `a file of values has no blocks; write NAME = "value", or NAME = { ... } for a map`)
		return
	}
	attrs, diags := body.JustAttributes()
	a.src.adopt("", diags)
	for _, attr := range inOrder(attrs) {
		if target := v.variables[attr.Name]; target != nil {
			target.set(root.child(attr.Name, attr.Name+": ", attr.NameRange), attr.Expr, true)
		} else {
			root.refuse(attr.NameRange, "%s", v.noSuchVariable(attr.Name))
		}
	}
}
