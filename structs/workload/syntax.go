package workload

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
	"github.com/zclconf/go-cty/cty"
)

// body parses the text. At a syntax error it returns nil, and reports only the
// first, since the others mostly follow from it.
func (src *source) body() hcl.Body {
	screen, parse := src.screenHCL, func(text []byte, name string) (*hcl.File, hcl.Diagnostics) {
		return hclsyntax.ParseConfig(text, name, hcl.InitialPos)
	}
	src.json = strings.EqualFold(filepath.Ext(src.name), ".json") || bytes.HasPrefix(bytes.TrimSpace(src.text), []byte("{"))
	if src.json {
		screen, parse = src.screenJSON, hcljson.Parse
	}
	if screen(); len(src.problems) > 0 {
		return nil
	}
	file, diags := parse(src.text, src.name)
	if diags.HasErrors() {
		src.adopt("", diags[:1])
		return nil
	}
	return file.Body
}

// screenJSON relies on the standard scanner, which bounds nesting.
func (src *source) screenJSON() {
	bad, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(src.text, new(json.RawMessage)))
	if !ok {
		return
	}
	offset, message := max(int(bad.Offset)-1, 0), "this is not valid JSON: "+bad.Error()
	if bytes.HasSuffix(bytes.TrimSpace(src.text[:offset]), []byte(",")) && strings.ContainsRune("]}", rune(src.text[offset])) {
		message = "this is not valid JSON: remove the comma before the closing bracket"
	}
	src.refuse(message, hcl.Range{Start: hcl.Pos{Byte: offset}})
}

func (src *source) screenHCL() {
	src.adopt("", screen(hclsyntax.LexConfig, src.text, hcl.InitialPos, ""))
}

// parseExpression parses text that stands for a value or a type, and that starts at a place in the source.
func (src *source) parseExpression(text []byte, start hcl.Pos) (hclsyntax.Expression, hcl.Diagnostics) {
	if diags := screen(hclsyntax.LexExpression, text, start, ""); diags.HasErrors() {
		return nil, diags
	}
	return hclsyntax.ParseExpression(text, src.name, start)
}

// embedded is a template in a string of JSON. Its ranges count in its own text, from the string's start.
type embedded struct {
	hclsyntax.Expression
	text []byte
	at   hcl.Range
}

func (e *embedded) Range() hcl.Range { return e.at }

// native returns an expression of either form in HCL's own, and false if it has refused a part of it.
// Unless it is verbatim, a string in JSON has the meaning that it has in HCL.
func (s *scope) native(expr hcl.Expression, verbatim bool) (hclsyntax.Expression, bool) {
	if already, ok := expr.(hclsyntax.Expression); ok {
		return already, true
	}
	before := len(s.src.problems)
	converted := mapLeaves(expr, func(leaf hcl.Expression) hclsyntax.Expression {
		value, _ := leaf.Value(nil) // with no context it cannot fail
		if value.Type() == cty.String && !verbatim {
			text, plain := unescapeTemplate(value.AsString())
			if !plain {
				return s.parseTemplate([]byte(value.AsString()), leaf.Range())
			}
			value = cty.StringVal(text)
		}
		return &hclsyntax.LiteralValueExpr{Val: value, SrcRange: leaf.Range()}
	})
	return converted, len(s.src.problems) == before
}

func (s *scope) parseTemplate(text []byte, at hcl.Range) hclsyntax.Expression {
	template := &embedded{text: text, at: at}
	diags := screen(hclsyntax.LexTemplate, text, at.Start, s.name)
	if !diags.HasErrors() {
		template.Expression, diags = hclsyntax.ParseTemplate(text, s.src.name, at.Start)
	}
	if diags.HasErrors() {
		s.refuse(at, "%s", describe(diags[0]))
	}
	return template
}

// mapLeaves copies the lists and maps that are written out, and replaces each key and each other value in them.
func mapLeaves(expr hcl.Expression, replace func(hcl.Expression) hclsyntax.Expression) hclsyntax.Expression {
	if items, notList := hcl.ExprList(expr); !notList.HasErrors() {
		list := &hclsyntax.TupleConsExpr{SrcRange: expr.Range()}
		for _, item := range items {
			list.Exprs = append(list.Exprs, mapLeaves(item, replace))
		}
		return list
	}
	if items, notMap := hcl.ExprMap(expr); !notMap.HasErrors() {
		pairs := &hclsyntax.ObjectConsExpr{SrcRange: expr.Range()}
		for _, item := range items {
			pairs.Items = append(pairs.Items, hclsyntax.ObjectConsItem{KeyExpr: replace(item.Key), ValueExpr: mapLeaves(item.Value, replace)})
		}
		return pairs
	}
	return replace(expr)
}

// withMapsAsValues returns a body in which each map that was written as a block is an attribute. JSON has one form for both.
func (s *scope) withMapsAsValues(body hcl.Body, settings []setting) hcl.Body {
	native, ok := body.(*hclsyntax.Body)
	if !ok {
		return body
	}
	rewritten := &hclsyntax.Body{Attributes: hclsyntax.Attributes{}, SrcRange: native.SrcRange, EndRange: native.EndRange}
	maps.Copy(rewritten.Attributes, native.Attributes)
	for _, block := range native.Blocks {
		switch known, first := find(settings, block.Type), rewritten.Attributes[block.Type]; {
		case known == nil || !known.isMap:
			rewritten.Blocks = append(rewritten.Blocks, block)
		case first != nil:
			s.src.refuse(s.title+block.Type+" is given twice; join the two", block.TypeRange, first.NameRange)
		case len(block.Labels)+len(block.Body.Blocks) > 0:
			s.refuse(block.TypeRange, `%s holds only names with values; write %[1]s { NAME = "value" }`, block.Type)
		default:
			rewritten.Attributes[block.Type] = &hclsyntax.Attribute{Name: block.Type, NameRange: block.TypeRange, Expr: asMap(block)}
		}
	}
	return rewritten
}

func asMap(block *hclsyntax.Block) hclsyntax.Expression {
	pairs := &hclsyntax.ObjectConsExpr{SrcRange: block.Range()}
	for _, attr := range slices.SortedFunc(maps.Values(block.Body.Attributes), func(a, b *hclsyntax.Attribute) int {
		return cmp.Compare(a.NameRange.Start.Byte, b.NameRange.Start.Byte)
	}) {
		key := &hclsyntax.LiteralValueExpr{Val: cty.StringVal(attr.Name), SrcRange: attr.NameRange}
		pairs.Items = append(pairs.Items, hclsyntax.ObjectConsItem{KeyExpr: key, ValueExpr: attr.Expr})
	}
	return pairs
}
