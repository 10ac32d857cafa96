package terraform

import (
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/zclconf/go-cty/cty"
)

// role says where a field's value comes from, and where it is kept.
type role int

const (
	// setting is given by the user, and kept by the cluster.
	setting role = iota
	// option is given by the user, and cannot be read from the cluster.
	option
	// output is given by the cluster.
	output
	// memo is kept by the provider, in the state alone.
	memo
)

// field is an attribute or a block.
type field struct {
	name, about string
	// of is an attribute's type. A block has inner in its place, and may be repeated.
	of       cty.Type
	inner    fields
	repeated bool

	role                role
	required, sensitive bool
	// fixed has a change replace the resource.
	fixed bool
	// afterWrite is what an output is once the settings have been written. Without it, it stays as it was.
	afterWrite cty.Value
	// counts names the sensitive map whose changes a memo counts.
	counts string
}

type fields []field

var (
	textList = cty.List(cty.String)
	textSet  = cty.Set(cty.String)
	textMap  = cty.Map(cty.String)
)

func (f field) valueType() cty.Type {
	switch {
	case f.repeated:
		return cty.List(f.inner.valueType())
	case f.inner != nil:
		return f.inner.valueType()
	}
	return f.of
}

func (fs fields) valueType() cty.Type {
	types := map[string]cty.Type{}
	for _, f := range fs {
		types[f.name] = f.valueType()
	}
	return cty.Object(types)
}

// complete returns an object that has just these fields. Those that o lacks are null.
func (fs fields) complete(o object) object {
	whole := object{}
	for _, f := range fs {
		if whole[f.name] = o[f.name]; o[f.name].IsNull() {
			whole[f.name] = cty.NullVal(f.valueType())
		}
	}
	return whole
}

func (fs fields) having(r role) (some fields) {
	for _, f := range fs {
		if f.role == r {
			some = append(some, f)
		}
	}
	return some
}

// attributes serves for every kind of schema, since each has the same interface under a name of its own.
func attributes[A schema.Attribute](fs fields) map[string]A {
	all := map[string]A{}
	for _, f := range fs {
		if f.inner == nil {
			all[f.name] = f.attribute().(A)
		}
	}
	return all
}

func (fs fields) blocks() map[string]schema.Block {
	all := map[string]schema.Block{}
	for _, f := range fs {
		switch inner := attributes[schema.Attribute](f.inner); {
		case f.repeated:
			all[f.name] = schema.ListNestedBlock{Description: f.about, NestedObject: schema.NestedBlockObject{Attributes: inner, Blocks: f.inner.blocks()}}
		case f.inner != nil:
			all[f.name] = schema.SingleNestedBlock{Description: f.about, Attributes: inner, Blocks: f.inner.blocks()}
		}
	}
	return all
}

func (f field) readOnly() bool { return f.role == output || f.role == memo }

// adoptable is true of a secret that may be left out of an imported resource. See fields.adopt.
func (f field) adoptable() bool { return f.sensitive && f.role == setting }

func (f field) attribute() schema.Attribute {
	about, required, sensitive := f.about, f.required && !f.adoptable(), f.sensitive
	optional, computed := !required && !f.readOnly(), f.readOnly() || f.adoptable()
	switch f.of {
	case cty.String:
		return schema.StringAttribute{Description: about, Required: required, Optional: optional, Computed: computed, Sensitive: sensitive}
	case cty.Number:
		return schema.NumberAttribute{Description: about, Required: required, Optional: optional, Computed: computed, Sensitive: sensitive}
	case cty.Bool:
		return schema.BoolAttribute{Description: about, Required: required, Optional: optional, Computed: computed, Sensitive: sensitive}
	case cty.DynamicPseudoType:
		return schema.DynamicAttribute{Description: about, Required: required, Optional: optional, Computed: computed, Sensitive: sensitive}
	}
	switch of := frameworkType(f.of.ElementType()); {
	case f.of.IsListType():
		return schema.ListAttribute{ElementType: of, Description: about, Required: required, Optional: optional, Computed: computed, Sensitive: sensitive}
	case f.of.IsSetType():
		return schema.SetAttribute{ElementType: of, Description: about, Required: required, Optional: optional, Computed: computed, Sensitive: sensitive}
	default:
		return schema.MapAttribute{ElementType: of, Description: about, Required: required, Optional: optional, Computed: computed, Sensitive: sensitive}
	}
}

func frameworkType(t cty.Type) attr.Type {
	switch {
	case t == cty.String:
		return types.StringType
	case t == cty.Number:
		return types.NumberType
	case t == cty.Bool:
		return types.BoolType
	case t.IsListType():
		return types.ListType{ElemType: frameworkType(t.ElementType())}
	case t.IsMapType():
		return types.MapType{ElemType: frameworkType(t.ElementType())}
	}
	inner := map[string]attr.Type{}
	for name, of := range t.AttributeTypes() {
		inner[name] = frameworkType(of)
	}
	return types.ObjectType{AttrTypes: inner}
}
