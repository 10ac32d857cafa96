package workload

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/muster-cluster/muster/structs"
)

// compiler copies an expression, so that the library can be left to evaluate it: each part is
// metered, and each variable and local is replaced by its value. It is passed by value, and
// so what a part changes in it holds only within that part.
type compiler struct {
	scope *scope
	// text is what the ranges count in, from start.
	text  []byte
	start int
	// whole is the item in hand, which may be text that lacks its quotes.
	whole hclsyntax.Expression
	// bound has the names that the loops around have given.
	bound []string
	// numeric is set where a number's spelling does not matter.
	mayRefer, inTemplate, numeric bool
	failed                        *bool
}

func (c compiler) refuse(at hcl.Range, format string, args ...any) {
	if !*c.failed {
		c.scope.refuse(at, format, args...)
	}
	*c.failed = true
}

func (c compiler) written(expr hclsyntax.Expression) string {
	at := expr.Range()
	at.Start.Byte, at.End.Byte = at.Start.Byte-c.start, at.End.Byte-c.start
	return string(at.SliceBytes(c.text))
}

func (c compiler) compile(expr hclsyntax.Expression) hclsyntax.Expression {
	if expr == nil {
		return nil
	}
	if c.scope.src.values == nil { // it is only being checked
		return c.copy(expr)
	}
	return metered{c.copy(expr), &c.scope.src.values.budget}
}

// item compiles one of a list, of a map or of a call's arguments.
func (c compiler) item(expr hclsyntax.Expression) hclsyntax.Expression {
	c.whole = expr
	return c.compile(expr)
}

func (c compiler) copy(expr hclsyntax.Expression) hclsyntax.Expression {
	if constant(expr).Type() == cty.Number && !c.numeric {
		return &hclsyntax.LiteralValueExpr{Val: spelled(c.written(expr)), SrcRange: expr.Range()}
	}
	switch e := expr.(type) {
	case *hclsyntax.LiteralValueExpr, *hclsyntax.AnonSymbolExpr:
		return e
	case *embedded:
		c.text, c.start = e.text, e.at.Start.Byte
		return c.copy(e.Expression)
	case *hclsyntax.ParenthesesExpr:
		return c.copy(e.Expression)
	case *hclsyntax.ScopeTraversalExpr:
		return c.reference(e)
	case *hclsyntax.RelativeTraversalExpr:
		return traverse(c.copy(e.Source), e.Traversal, e.SrcRange)
	case *hclsyntax.IndexExpr:
		index := *e
		index.Collection, index.Key = c.copy(e.Collection), c.compile(e.Key) // a loop that looks things up pays only for those
		return indexing{&index}
	case *hclsyntax.SplatExpr:
		splat := *e
		splat.Source, splat.Each = c.compile(e.Source), c.compile(e.Each)
		return &splat
	case *hclsyntax.TupleConsExpr:
		return &hclsyntax.TupleConsExpr{Exprs: structs.Each(e.Exprs, c.item), SrcRange: e.SrcRange}
	case *hclsyntax.ObjectConsExpr:
		return c.object(e)
	case *hclsyntax.ForExpr:
		loop := *e
		loop.CollExpr = c.item(e.CollExpr)
		c.bound = append(slices.Clone(c.bound), e.KeyVar, e.ValVar)
		loop.KeyExpr, loop.ValExpr, loop.CondExpr = c.item(e.KeyExpr), c.item(e.ValExpr), c.item(e.CondExpr)
		return &loop
	case *hclsyntax.ConditionalExpr:
		return &hclsyntax.ConditionalExpr{
			Condition: c.item(e.Condition), TrueResult: c.item(e.TrueResult), FalseResult: c.item(e.FalseResult), SrcRange: e.SrcRange,
		}
	case *hclsyntax.FunctionCallExpr:
		return c.call(e)
	case *hclsyntax.UnaryOpExpr:
		return &hclsyntax.UnaryOpExpr{Op: e.Op, Val: c.operand(e.Val), SrcRange: e.SrcRange, SymbolRange: e.SymbolRange}
	case *hclsyntax.BinaryOpExpr:
		if e.Op != hclsyntax.OpEqual && e.Op != hclsyntax.OpNotEqual {
			return &hclsyntax.BinaryOpExpr{LHS: c.operand(e.LHS), Op: e.Op, RHS: c.operand(e.RHS), SrcRange: e.SrcRange}
		}
		c.numeric = true
		return comparison{&hclsyntax.BinaryOpExpr{LHS: c.compile(e.LHS), Op: e.Op, RHS: c.compile(e.RHS), SrcRange: e.SrcRange}}
	case *hclsyntax.TemplateExpr:
		c.inTemplate, c.numeric = true, false
		parts := structs.Each(e.Parts, func(part hclsyntax.Expression) hclsyntax.Expression { return adjusted{c.compile(part), rounded} })
		return &hclsyntax.TemplateExpr{Parts: parts, SrcRange: e.SrcRange}
	case *hclsyntax.TemplateWrapExpr:
		c.inTemplate = true
		return c.copy(e.Wrapped)
	case *hclsyntax.TemplateJoinExpr:
		return &hclsyntax.TemplateJoinExpr{Tuple: c.compile(e.Tuple)}
	}
	c.refuse(expr.Range(), "this cannot be computed")
	return expr
}

// operand keeps text such as "1e99999999" from being read as a number.
func (c compiler) operand(expr hclsyntax.Expression) hclsyntax.Expression {
	return adjusted{c.compile(expr), func(value cty.Value) cty.Value {
		if isOutsized(value) {
			c.scope.src.values.budget.stop(errNumber)
			return cty.DynamicVal
		}
		return value
	}}
}

// traverse leaves an index that may be too large a number to indexing.
func traverse(from hclsyntax.Expression, steps hcl.Traversal, at hcl.Range) hclsyntax.Expression {
	first := 0
	for i, step := range steps {
		if index, ok := step.(hcl.TraverseIndex); ok && isOutsized(index.Key) {
			from = indexing{&hclsyntax.IndexExpr{
				Collection: &hclsyntax.RelativeTraversalExpr{Source: from, Traversal: steps[first:i], SrcRange: at},
				Key:        &hclsyntax.LiteralValueExpr{Val: index.Key, SrcRange: at}, SrcRange: at, BracketRange: index.SrcRange,
			}}
			first = i + 1
		}
	}
	return &hclsyntax.RelativeTraversalExpr{Source: from, Traversal: steps[first:], SrcRange: at}
}

func (c compiler) object(e *hclsyntax.ObjectConsExpr) hclsyntax.Expression {
	object, seen := &hclsyntax.ObjectConsExpr{SrcRange: e.SrcRange}, map[string]bool{}
	for _, item := range e.Items {
		key := item.KeyExpr
		if wrapper, ok := key.(*hclsyntax.ObjectConsKeyExpr); ok && isBare(wrapper) {
			key = &hclsyntax.LiteralValueExpr{Val: cty.StringVal(c.written(key)), SrcRange: key.Range()}
		} else if ok {
			key = wrapper.Wrapped
		}
		if name := constant(key); name.Type() == cty.String {
			if seen[name.AsString()] { // the library would drop the first
				c.refuse(key.Range(), "the name %q is already taken; rename or remove one", name.AsString())
			}
			seen[name.AsString()] = true
		}
		object.Items = append(object.Items, hclsyntax.ObjectConsItem{KeyExpr: c.item(key), ValueExpr: c.item(item.ValueExpr)})
	}
	return object
}

func (c compiler) call(e *hclsyntax.FunctionCallExpr) hclsyntax.Expression {
	if _, known := functions[e.Name]; !known && e.Name != "file" && !*c.failed {
		nearest := structs.DidYouMean(e.Name, append(slices.Sorted(maps.Keys(functions)), "file"))
		c.refuse(e.NameRange, "there is no function %q.%s", e.Name, cmp.Or(nearest, " See "+manualURL+"variables.md#functions"))
	}
	call := *e
	c.numeric = e.Name == "jsonencode"
	call.Args = structs.Each(e.Args, c.item)
	return &call
}

func (c compiler) reference(e *hclsyntax.ScopeTraversalExpr) hclsyntax.Expression {
	root, name := e.Traversal.RootName(), secondName(e.Traversal)
	switch isReference := (root == "var" || root == "local") && name != ""; {
	case *c.failed:
	case slices.Contains(c.bound, root):
		return traverse(&hclsyntax.ScopeTraversalExpr{Traversal: e.Traversal[:1], SrcRange: e.SrcRange}, e.Traversal[1:], e.SrcRange)
	case !isReference && c.inTemplate:
		c.refuse(e.SrcRange, "%s", interpolationAdvice(c.scope.name))
	case !isReference:
		text := c.written(c.whole)
		if strings.ContainsAny(text, " \n\"") {
			text = c.written(e)
		}
		c.refuse(e.SrcRange, "text needs quotes; write %q%s", text, c.scope.src.values.hint(root, name))
	case !c.mayRefer:
		c.refuse(e.SrcRange, "a variable's value cannot use %s.%s; compute that in a local", root, name)
	case c.scope.src.values != nil:
		value, ok := c.scope.src.values.lookUp(c.scope, e.SrcRange, root, name)
		*c.failed = !ok
		return traverse(&hclsyntax.LiteralValueExpr{Val: value, SrcRange: e.SrcRange}, e.Traversal[2:], e.SrcRange)
	}
	return e
}

// secondName returns the x of var.x or var["x"], or "".
func secondName(steps hcl.Traversal) string {
	if len(steps) < 2 {
		return ""
	}
	if attr, ok := steps[1].(hcl.TraverseAttr); ok {
		return attr.Name
	}
	if index, ok := steps[1].(hcl.TraverseIndex); ok && index.Key.Type() == cty.String {
		return index.Key.AsString()
	}
	return ""
}
