package terraform

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-go/tfprotov5"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/msgpack"

	"github.com/muster-cluster/muster/structs"
)

// object holds the values of a block. A nil one stands for a resource that is not there.
// Its readers take what is null, or not known yet, for zero.
type object map[string]cty.Value

func objectOf(v cty.Value) object {
	if !isGiven(v) {
		return nil
	}
	return v.AsValueMap()
}

func isGiven(v cty.Value) bool { return !v.IsNull() && v.IsKnown() }

func (o object) value() cty.Value { return cty.ObjectVal(o) }

func (o object) known() bool { return o.value().IsWhollyKnown() }

// with returns a copy in which some values are replaced.
func (o object) with(changes object) object {
	changed := object{}
	maps.Copy(changed, o)
	maps.Copy(changed, changes)
	return changed
}

func (o object) text(name string) string { return asText(o[name]) }

func asText(v cty.Value) string {
	if !isGiven(v) {
		return ""
	}
	return v.AsString()
}

func (o object) flag(name string) bool { return isGiven(o[name]) && o[name].True() }

func (o object) items(name string) []cty.Value {
	if !isGiven(o[name]) {
		return nil
	}
	return o[name].AsValueSlice()
}

func (o object) texts(name string) []string { return structs.Each(o.items(name), asText) }

func (o object) blocks(name string) []object { return structs.Each(o.items(name), objectOf) }

func (o object) pairs(name string) map[string]string {
	pairs := map[string]string{}
	for key, value := range objectOf(o[name]) {
		pairs[key] = asText(value)
	}
	return pairs
}

func whole(n int) cty.Value { return cty.NumberIntVal(int64(n)) }

func listOf(t cty.Type, items []cty.Value) cty.Value {
	if len(items) == 0 {
		return cty.ListValEmpty(t)
	}
	return cty.ListVal(items)
}

func texts(items []string) cty.Value { return listOf(cty.String, structs.Each(items, cty.StringVal)) }

func setOf(items []string) cty.Value {
	if len(items) == 0 {
		return cty.SetValEmpty(cty.String)
	}
	return cty.SetVal(structs.Each(items, cty.StringVal))
}

func mapOf[T any](t cty.Type, pairs map[string]T, convert func(T) cty.Value) cty.Value {
	if len(pairs) == 0 {
		return cty.MapValEmpty(t)
	}
	values := object{}
	for key, value := range pairs {
		values[key] = convert(value)
	}
	return cty.MapVal(values)
}

func pairs(p map[string]string) cty.Value { return mapOf(cty.String, p, cty.StringVal) }

// records returns the value of a repeated block, or of a list of objects.
func records[T any](fs fields, list []T, convert func(T) object) cty.Value {
	return listOf(fs.valueType(), structs.Each(list, func(item T) cty.Value { return fs.complete(convert(item)).value() }))
}

// withoutEmpty drops the texts and collections that are empty, so that there is one way to say nothing.
func (o object) withoutEmpty() object {
	maps.DeleteFunc(o, func(_ string, v cty.Value) bool {
		return isGiven(v) && (v.RawEquals(cty.StringVal("")) || v.Type().IsCollectionType() && v.LengthInt() == 0)
	})
	return o
}

func sortedKeys[T any](m map[string]T) []string { return slices.Sorted(maps.Keys(m)) }

// The framework and the workload reader each have their own values, and one encoding in common.
// The framework has checked a value against its schema, so one that does not convert is a bug.

func (fs fields) wireType() tftypes.Type {
	text := must(fs.valueType().MarshalJSON())
	return must(tftypes.ParseJSONType(text)) //nolint:staticcheck // the library has no other way to read a type
}

func (fs fields) decode(raw tftypes.Value) object {
	if raw.IsNull() {
		return nil
	}
	encoded := must(tfprotov5.NewDynamicValue(fs.wireType(), raw))
	return objectOf(must(msgpack.Unmarshal(encoded.MsgPack, fs.valueType())))
}

func (fs fields) encode(o object) tftypes.Value {
	if o == nil {
		return tftypes.NewValue(fs.wireType(), nil)
	}
	encoded := tfprotov5.DynamicValue{MsgPack: must(msgpack.Marshal(fs.complete(o).value(), fs.valueType()))}
	return must(encoded.Unmarshal(fs.wireType()))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// at points an error at an attribute, and keeps nil as nil.
func at(name string, err error) error {
	if err == nil {
		return nil
	}
	return cty.GetAttrPath(name).NewError(err)
}

func refuse(name, format string, args ...any) error { return at(name, fmt.Errorf(format, args...)) }

// problems takes joined errors apart.
func problems(err error) (all []error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, part := range joined.Unwrap() {
			all = append(all, problems(part)...)
		}
	} else if err != nil {
		all = append(all, err)
	}
	return all
}

func placeOf(err error) cty.Path {
	refusal, _ := errors.AsType[cty.PathError](err)
	return refusal.Path
}

// report adds a diagnostic for each problem in err, and says whether there was any.
func report(to *diag.Diagnostics, summary string, err error) bool {
	for _, problem := range problems(err) {
		place := path.Empty()
		for _, step := range placeOf(problem) {
			switch step := step.(type) {
			case cty.GetAttrStep:
				place = place.AtName(step.Name)
			case cty.IndexStep:
				index, _ := step.Key.AsBigFloat().Int64()
				place = place.AtListIndex(int(index))
			}
		}
		if len(place.Steps()) == 0 {
			to.AddError(summary, problem.Error())
		} else {
			to.AddAttributeError(place, summary, problem.Error())
		}
	}
	return err != nil
}
