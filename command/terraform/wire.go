package terraform

import (
	"errors"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-go/tfprotov5"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/msgpack"
)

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
