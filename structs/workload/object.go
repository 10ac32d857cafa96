package workload

import (
	"errors"
	"fmt"
	"reflect"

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
	body := at.bodyOf(outline, object, nil)
	root.src.text = make([]byte, len(at))
	if object.IsWhollyKnown() {
		*name = textOf(object.GetAttr("name"))
		if root.read(body, settings) {
			root.check(normalize())
		}
	} else {
		root.read(body, settings)
	}
	refusals := structs.Each(root.src.problems, func(p problem) error { return at[p.offsets[0]].NewErrorf("%s", p.message) })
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

// Settings returns the values from which ReadSpec or ReadQueue would read a record, all
// but its name. Whatever the record leaves unset is null.
func Settings[T structs.Spec | structs.QueueSpec](outline []Outline, record T) map[string]cty.Value {
	return settingsOf(outline, reflect.ValueOf(record))
}

func settingsOf(outline []Outline, record reflect.Value) map[string]cty.Value {
	values := map[string]cty.Value{}
	for _, o := range outline {
		values[o.Name] = cty.NullVal(o.valueType())
		if value, isSet := o.valueIn(record); isSet {
			values[o.Name] = value
		}
	}
	return values
}

func (o Outline) valueType() cty.Type {
	if o.Inner == nil {
		return o.Type
	}
	types := map[string]cty.Type{}
	for _, inner := range o.Inner {
		types[inner.Name] = inner.valueType()
	}
	if o.Label != "" {
		return cty.List(cty.Object(types))
	}
	return cty.Object(types)
}

func (o Outline) valueIn(record reflect.Value) (_ cty.Value, isSet bool) {
	if o.field == nil {
		inner := settingsOf(o.Inner, record)
		for _, value := range inner {
			isSet = isSet || !value.IsNull()
		}
		return cty.ObjectVal(inner), isSet
	}
	field := record.FieldByIndex(o.field)
	switch kind := field.Kind(); {
	case field.IsZero() && !o.preset || (kind == reflect.Slice || kind == reflect.Map) && field.Len() == 0:
		return cty.NilVal, false
	case o.Inner == nil:
		return valueOf(reflect.Indirect(field), o.Type), true
	case o.Label == "":
		return cty.ObjectVal(settingsOf(o.Inner, field.Elem())), true
	}
	var blocks []cty.Value
	for _, item := range field.Seq2() {
		blocks = append(blocks, cty.ObjectVal(settingsOf(o.Inner, item)))
	}
	return cty.ListVal(blocks), true
}

func valueOf(field reflect.Value, t cty.Type) cty.Value {
	switch {
	case t == cty.Bool:
		return cty.BoolVal(field.Bool())
	case t == cty.Number:
		return cty.MustParseNumberVal(fmt.Sprint(field))
	case t.IsListType():
		var items []cty.Value
		for _, item := range field.Seq2() {
			items = append(items, valueOf(item, t.ElementType()))
		}
		return cty.ListVal(items)
	case t.IsMapType():
		items := map[string]cty.Value{}
		for key, item := range field.Seq2() {
			items[key.String()] = valueOf(item, t.ElementType())
		}
		return cty.MapVal(items)
	}
	switch value := field.Interface().(type) {
	case structs.Bytes:
		if shown, _ := structs.ParseBytes(value.String()); shown != value { // it is shown rounded
			return cty.StringVal(fmt.Sprintf("%d B", value))
		}
	case structs.Share:
		if value.CPU != value.Memory {
			return cty.ObjectVal(map[string]cty.Value{"cpu": cty.StringVal(value.CPU.String()), "memory": cty.StringVal(value.Memory.String())})
		}
	}
	return cty.StringVal(fmt.Sprint(field))
}
