package workload

import (
	"cmp"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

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
