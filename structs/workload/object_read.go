package workload

import (
	"errors"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/muster-cluster/muster/structs"
)

// ReadSpec reads a fleet or a job from an object that has its name, and settings of the outline.
// A block is an object in it, or a list of them. Each refusal is a cty.PathError, and they
// come joined. If some values are not known yet, the others are checked, but each by itself.
func ReadSpec(kind structs.Kind, outline []Outline, object cty.Value) (spec structs.Spec, _ error) {
	spec.Kind = kind
	err := readObject(outline, object, &spec.Name, settingsFor(&spec), spec.Normalize)
	return spec, err
}

// ReadQueue is ReadSpec for a queue.
func ReadQueue(outline []Outline, object cty.Value) (queue structs.QueueSpec, _ error) {
	err := readObject(outline, object, &queue.Name, settingsFor(&queue), queue.Normalize)
	return queue, err
}

func readObject(outline []Outline, object cty.Value, name *string, settings []setting, normalize func() error) error {
	var at places
	root := newScope(&source{})
	root.at = at.add(nil)
	root.enter("name", "name: ", at.add(cty.GetAttrPath("name")))
	block := &hcl.Block{Body: at.bodyOf(outline, object, nil)}
	root.src.text = make([]byte, len(at))
	if object.IsWhollyKnown() {
		*name = textOf(object.GetAttr("name"))
		root.readWhole(block, settings, normalize)
	} else {
		root.read(block.Body, settings)
	}
	var refusals []error
	for _, p := range root.src.problems {
		refusals = append(refusals, at[p.offsets[0]].NewErrorf("%s", p.message))
	}
	return errors.Join(refusals...)
}

// places gives each part of an object an offset, as if it were in a file.
type places []cty.Path

func (p *places) add(path cty.Path) hcl.Range {
	*p = append(*p, path)
	at := hcl.Pos{Byte: len(*p) - 1}
	return hcl.Range{Start: at, End: at}
}

// bodyOf returns what a file would have for the known parts of an object.
func (p *places) bodyOf(outline []Outline, object cty.Value, path cty.Path) *hclsyntax.Body {
	body := &hclsyntax.Body{Attributes: hclsyntax.Attributes{}}
	for _, o := range outline {
		switch value, path := object.GetAttr(o.Name), path.GetAttr(o.Name); {
		case value.IsNull() || !value.IsKnown():
		case o.Label != "":
			for i, item := range value.AsValueSlice() {
				if item.IsKnown() && item.GetAttr(o.Label).IsKnown() {
					body.Blocks = append(body.Blocks, &hclsyntax.Block{
						Type: o.Name, Labels: []string{textOf(item.GetAttr(o.Label))}, LabelRanges: []hcl.Range{p.add(path.IndexInt(i))},
						Body: p.bodyOf(o.Inner[1:], item, path.IndexInt(i)),
					})
				}
			}
		case o.Inner != nil:
			body.Blocks = append(body.Blocks, &hclsyntax.Block{Type: o.Name, TypeRange: p.add(path), Body: p.bodyOf(o.Inner, value, path)})
		case value.IsWhollyKnown():
			at := p.add(path)
			body.Attributes[o.Name] = &hclsyntax.Attribute{Name: o.Name, NameRange: at, Expr: expressionOf(value, at)}
		}
	}
	return body
}

// expressionOf spells out a known value, with numbers and bools as text.
func expressionOf(value cty.Value, at hcl.Range) hclsyntax.Expression {
	switch t := value.Type(); {
	case value.IsNull():
		return &hclsyntax.LiteralValueExpr{Val: value, SrcRange: at}
	case t.IsPrimitiveType():
		return &hclsyntax.LiteralValueExpr{Val: cty.StringVal(textOf(value)), SrcRange: at}
	case t.IsMapType() || t.IsObjectType():
		pairs := &hclsyntax.ObjectConsExpr{SrcRange: at}
		for key, item := range value.Elements() {
			pairs.Items = append(pairs.Items, hclsyntax.ObjectConsItem{KeyExpr: expressionOf(key, at), ValueExpr: expressionOf(item, at)})
		}
		return pairs
	}
	list := &hclsyntax.TupleConsExpr{SrcRange: at}
	for _, item := range value.Elements() {
		list.Exprs = append(list.Exprs, expressionOf(item, at))
	}
	return list
}

func textOf(single cty.Value) string {
	text, err := convert.Convert(single, cty.String)
	if err != nil || text.IsNull() {
		return ""
	}
	return text.AsString()
}
