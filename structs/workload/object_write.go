package workload

import (
	"fmt"
	"reflect"

	"github.com/zclconf/go-cty/cty"

	"github.com/muster-cluster/muster/structs"
)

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
