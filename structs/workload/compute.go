package workload

import (
	"cmp"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

const onlyPlain = "an agent takes only plain values; have `muster apply` compute this"

// resolve returns an expression with literals in place of all that is computed. Those that were written stay as they are.
func (s *scope) resolve(expr hcl.Expression) (hclsyntax.Expression, bool) {
	written, ok := s.native(expr, false)
	if !ok {
		return nil, false
	}
	resolved := mapLeaves(written, func(leaf hcl.Expression) hclsyntax.Expression {
		e := leaf.(hclsyntax.Expression)
		if key, isKey := e.(*hclsyntax.ObjectConsKeyExpr); isKey && isBare(key) {
			return key
		} else if isKey {
			e = key.Wrapped
		}
		if constant(e).IsKnown() {
			return e
		}
		value, computed := s.compute(e, true)
		if !computed {
			ok = false
			return e
		}
		value, _ = cty.Transform(value, func(_ cty.Path, part cty.Value) (cty.Value, error) { return rounded(part), nil })
		return expressionOf(value, e.Range())
	})
	return resolved, ok
}

// compute returns an expression's value, or refuses it. If it mayRefer, variables and locals are in reach.
func (s *scope) compute(expr hclsyntax.Expression, mayRefer bool) (cty.Value, bool) {
	v := s.src.values
	c := compiler{scope: s, text: s.src.text, whole: expr, mayRefer: mayRefer, failed: new(false)}
	if v == nil {
		if c.compile(expr); !*c.failed {
			s.refuse(expr.Range(), "%s", onlyPlain)
		}
		return cty.NilVal, false
	}
	compiled := c.compile(expr)
	if *c.failed || v.budget.isOver() { // either has been reported
		return cty.NilVal, false
	}
	v.budget.place.Store(new(expr.Range()))
	value, diags := compiled.Value(v.context(s.src.dir))
	switch {
	case v.budget.isOver():
		s.refuse(expr.Range(), "%v", v.budget.passed)
	case diags.HasErrors():
		s.refuse(*cmp.Or(diags[0].Subject, new(expr.Range())), "%s", describe(diags[0]))
	case !value.IsWhollyKnown():
		s.refuse(expr.Range(), "this has no value; look for a null among the arguments")
	default:
		return value, true
	}
	return cty.NilVal, false
}

// rounded drops the digits that only binary fractions have, so that 0.1 * 3 is 0.3.
func rounded(value cty.Value) cty.Value {
	if !value.IsKnown() || value.IsNull() || value.Type() != cty.Number || value.AsBigFloat().IsInt() {
		return value
	}
	return cty.MustParseNumberVal(value.AsBigFloat().Text('g', 15))
}

// spelled returns a number as text if it would lose its spelling, as 1.10 and 007 would. Arithmetic reads such text.
func spelled(text string) cty.Value {
	if number, ok := asNumber(cty.StringVal(text)); ok && !isOutsized(number) && textOf(rounded(number)) == text {
		return number
	}
	return cty.StringVal(text)
}

// adjusted is an expression whose value goes through a function.
type adjusted struct {
	hclsyntax.Expression
	adjust func(cty.Value) cty.Value
}

func (a adjusted) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	value, diags := a.Expression.Value(ctx)
	return a.adjust(value), diags
}

// indexing keeps the library from writing out a huge index. As a map's key, text such as "1e99999" is only text.
type indexing struct{ *hclsyntax.IndexExpr }

func (e indexing) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	collection, diags := e.Collection.Value(ctx)
	key, more := e.Key.Value(ctx)
	diags = append(diags, more...)
	if t := collection.Type(); (t.IsListType() || t.IsTupleType() || key.Type() == cty.Number) && isOutsized(key) {
		return cty.DynamicVal, append(diags, objectionAt(e.BracketRange, "%v", errNumber)...)
	}
	item, more := hcl.Index(collection, key, &e.BracketRange)
	return item, append(diags, more...)
}

// comparison is == or !=. As in a setting, "3" and 3 are the same, or a -var could never equal a number.
type comparison struct{ *hclsyntax.BinaryOpExpr }

func (c comparison) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	left, diags := c.LHS.Value(ctx)
	right, more := c.RHS.Value(ctx)
	left, right = readAs(left, right.Type()), readAs(right, left.Type())
	if c.Op == hclsyntax.OpNotEqual {
		return left.NotEqual(right), append(diags, more...)
	}
	return left.Equals(right), append(diags, more...)
}

// readAs converts text to a number or a bool, if it is one.
func readAs(value cty.Value, t cty.Type) cty.Value {
	if value.Type() == cty.String && t.IsPrimitiveType() {
		if read, err := convert.Convert(value, t); err == nil && (t != cty.Number || !isOutsized(read)) {
			return read
		}
	}
	return value
}
