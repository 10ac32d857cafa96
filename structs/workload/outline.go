package workload

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/muster-cluster/muster/structs"
)

// Outline describes a setting to a program that offers the same ones in another language.
//
// It is found by trial: the setting reads a sample, and the outline notes which
// field that has filled. So a setting is declared only by its field.
type Outline struct {
	Name string
	// Type is that of an attribute's value. A block has Inner in its place.
	Type  cty.Type
	Inner []Outline
	// Label is set for a block that may repeat. It names the first of Inner, which stands for the label.
	Label string
	// field leads to what the setting fills. It is nil for one that only confirms others.
	field []int
	// preset means that the field is not zero when the setting is left out.
	preset bool
}

// SpecOutline describes the settings of a fleet or a job.
func SpecOutline() []Outline { return outlineOf[structs.Spec]() }

// KindOutline is SpecOutline without the settings that only the other kind has.
func KindOutline(kind structs.Kind) []Outline {
	settings := settingsFor(&structs.Spec{})
	return slices.DeleteFunc(SpecOutline(), func(o Outline) bool { return cmp.Or(find(settings, o.Name).only, kind) != kind })
}

// QueueOutline describes the settings of a queue.
func QueueOutline() []Outline { return outlineOf[structs.QueueSpec]() }

// trial reads a body into a new record, and returns that and whether all was well.
type trial func(hcl.Body) (reflect.Value, bool)

func outlineOf[T any]() []Outline {
	return outlineBody(func(body hcl.Body) (reflect.Value, bool) {
		var record T
		ok := newScope(&source{}).read(body, settingsFor(&record))
		return reflect.ValueOf(record), ok
	})
}

// schemaSpy is an empty body that notes what it is asked for.
type schemaSpy struct {
	hcl.Body
	asked hcl.BodySchema
}

func (s *schemaSpy) PartialContent(schema *hcl.BodySchema) (*hcl.BodyContent, hcl.Body, hcl.Diagnostics) {
	s.asked = *schema
	return s.Body.PartialContent(schema)
}

func outlineBody(try trial) (outlines []Outline) {
	spy := &schemaSpy{Body: &hclsyntax.Body{}}
	blank, _ := try(spy)
	for _, attribute := range spy.asked.Attributes {
		outlines = append(outlines, outlineAttribute(attribute.Name, blank, try))
	}
	for _, header := range spy.asked.Blocks {
		outlines = append(outlines, outlineBlock(header, blank, try))
	}
	return outlines
}

// samples has a value for every kind of attribute. The first that one accepts gives its type, unless its field says better.
var samples = []cty.Value{
	cty.NumberIntVal(1), cty.True, cty.StringVal("1s"), cty.StringVal("1MiB"), cty.StringVal("1%"),
	cty.ListVal([]cty.Value{cty.StringVal("1")}), cty.MapVal(map[string]cty.Value{"a": cty.StringVal("1")}),
}

func outlineAttribute(name string, blank reflect.Value, try trial) Outline {
	for _, sample := range samples {
		filled, ok := try(&hclsyntax.Body{Attributes: hclsyntax.Attributes{name: {Name: name, Expr: expressionOf(sample, hcl.Range{})}}})
		if !ok {
			continue
		}
		o := Outline{Name: name, Type: sample.Type(), field: changedField(blank, filled)}
		if o.field == nil {
			return o
		}
		o.preset = !blank.FieldByIndex(o.field).IsZero()
		switch field := reflect.Indirect(filled.FieldByIndex(o.field)); {
		case field.Kind() == reflect.String:
			o.Type = cty.String
		case field.Type() == reflect.TypeFor[map[string]int]():
			o.Type = cty.Map(cty.Number)
		case field.Type() == reflect.TypeFor[structs.Share]():
			o.Type = cty.DynamicPseudoType
		}
		return o
	}
	panic(fmt.Sprintf("the setting %q accepts none of the samples; add one", name))
}

const sampleLabel = "sample"

// blockBody holds one block, whose body may be of any kind.
type blockBody struct {
	hcl.Body
	block *hcl.Block
}

func (b blockBody) PartialContent(*hcl.BodySchema) (*hcl.BodyContent, hcl.Body, hcl.Diagnostics) {
	return &hcl.BodyContent{Blocks: hcl.Blocks{b.block}}, b.Body, nil
}

func outlineBlock(header hcl.BlockHeaderSchema, blank reflect.Value, outer trial) Outline {
	labels := len(header.LabelNames)
	try := func(body hcl.Body) (reflect.Value, bool) {
		return outer(blockBody{&hclsyntax.Body{}, &hcl.Block{
			Type: header.Type, Labels: slices.Repeat([]string{sampleLabel}, labels), LabelRanges: make([]hcl.Range, labels), Body: body,
		}})
	}
	empty, _ := try(&hclsyntax.Body{})
	o := Outline{Name: header.Type, field: changedField(blank, empty)}
	if o.field == nil { // the block has no record of its own, and fills fields of the outer one
		o.Inner = outlineBody(try)
		return o
	}
	if labels > 0 {
		record := onlyRecord(empty.FieldByIndex(o.field))
		label := Outline{Type: cty.String, field: fieldHolding(record, sampleLabel)}
		label.Name, _, _ = strings.Cut(record.Type().FieldByIndex(label.field).Tag.Get("codec"), ",")
		o.Label, o.Inner = label.Name, []Outline{label}
	}
	o.Inner = append(o.Inner, outlineBody(func(body hcl.Body) (reflect.Value, bool) {
		filled, ok := try(body)
		record := onlyRecord(filled.FieldByIndex(o.field))
		return record, ok
	})...)
	return o
}

// onlyRecord returns what one block has put in a slice, or behind a pointer.
func onlyRecord(field reflect.Value) reflect.Value {
	if field.Kind() == reflect.Slice {
		return field.Index(0)
	}
	return field.Elem()
}

func fieldHolding(record reflect.Value, text string) []int {
	for field, value := range record.Fields() {
		if value.Kind() == reflect.String && value.String() == text {
			return field.Index
		}
	}
	panic(fmt.Sprintf("a %s does not keep its block's label", record.Type()))
}

// changedField returns the way to the innermost field that holds all the differences between two structs, or nil.
func changedField(before, after reflect.Value) []int {
	var changed []int
	for i := range before.NumField() {
		if !reflect.DeepEqual(before.Field(i).Interface(), after.Field(i).Interface()) {
			changed = append(changed, i)
		}
	}
	if len(changed) != 1 {
		return nil
	}
	if i := changed[0]; before.Field(i).Kind() == reflect.Struct {
		return append(changed, changedField(before.Field(i), after.Field(i))...)
	}
	return changed
}
