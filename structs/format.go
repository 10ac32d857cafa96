package structs

import (
	"iter"
	"reflect"
	"regexp"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
)

// The format versions. One covers all that is stored or sent: a new command, table, field or effect needs a new one.
//
// A field that the first format lacks names its own, as in `codec:"disk,omitempty" since:"2"`. A request that sets
// it is refused by a cluster of an older format, unless the tag is `since:"2,optional"`: then its sender can do without.
const (
	Format1 = 1
	// Format2 brings nodes' features, exclusive mounts, disk limits, and the survival of silent nodes' containers.
	Format2 = 2
	// FormatVersion is the newest that this build knows.
	FormatVersion = Format2
)

// NewField describes a field that the first format lacks.
type NewField struct {
	// Name is the field's name in the encoding.
	Name     string
	Since    int
	Optional bool
	// Feature, if set, is what a node needs to honour it.
	Feature Feature
}

// SinceOf returns the format version that a field's tag names.
func SinceOf(field reflect.StructField) int {
	number, _, _ := strings.Cut(field.Tag.Get("since"), ",")
	since, _ := strconv.Atoi(number) // one that is misspelt counts as the first, whose fields a test knows
	return max(since, Format1)
}

// NewFields yields each field that is set within v, and that the first format lacks.
// It looks only where the type can hold one.
func NewFields[T any](v *T) iter.Seq[*NewField] {
	return func(yield func(*NewField) bool) { visitNew(reflect.ValueOf(v), yield) }
}

func visitNew(v reflect.Value, yield func(*NewField) bool) bool {
	switch v.Kind() {
	case reflect.Pointer:
		return v.IsNil() || visitNew(v.Elem(), yield)
	case reflect.Slice, reflect.Array, reflect.Map:
		if len(routesIn(v.Type())) == 0 {
			return true
		}
		for _, item := range v.Seq2() {
			if !visitNew(item, yield) {
				return false
			}
		}
	case reflect.Struct:
		for _, route := range routesIn(v.Type()) {
			if field := v.Field(route.index); isSet(field) && (route.own != nil && !yield(route.own) || !visitNew(field, yield)) {
				return false
			}
		}
	}
	return true
}

// isSet is false for what omitempty leaves out.
func isSet(v reflect.Value) bool {
	if kind := v.Kind(); kind == reflect.Slice || kind == reflect.Map {
		return v.Len() > 0
	}
	return !v.IsZero()
}

// route is a field of a struct that is new, or may hold one that is.
type route struct {
	index int
	own   *NewField
}

// routes caches a []route for each reflect.Type.
var routes sync.Map

// routesIn returns the routes of a struct, or of the struct that a pointer, list or map holds.
func routesIn(typ reflect.Type) []route {
	known, ok := routes.Load(typ)
	if !ok {
		known, _ = routes.LoadOrStore(typ, findRoutes(typ, map[reflect.Type]bool{}))
	}
	return known.([]route)
}

func findRoutes(typ reflect.Type, within map[reflect.Type]bool) (found []route) {
	for kind := typ.Kind(); kind != reflect.Struct; kind = typ.Kind() {
		if kind != reflect.Pointer && kind != reflect.Slice && kind != reflect.Array && kind != reflect.Map {
			return nil
		}
		typ = typ.Elem()
	}
	if within[typ] {
		return []route{{}} // a type that holds itself may hold anything that it does
	}
	within[typ] = true
	defer delete(within, typ)
	for field := range typ.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("codec"), ",")
		switch since := SinceOf(field); {
		case name == "-" || !field.IsExported() && !field.Anonymous:
		case since > Format1:
			found = append(found, route{field.Index[0], &NewField{
				Name: name, Since: since, Optional: strings.HasSuffix(field.Tag.Get("since"), ",optional"),
				Feature: Feature(strings.TrimPrefix(field.Tag.Get("feature"), noFeature)),
			}})
		case len(findRoutes(field.Type, within)) > 0:
			found = append(found, route{index: field.Index[0]})
		}
	}
	return found
}

// Version is this build's. A package sets it with the linker's -X, and `go install` of a release by its tag.
var Version = "0.1.0-dev"

func init() {
	if info, ok := debug.ReadBuildInfo(); ok && regexp.MustCompile(`^v\d+\.\d+\.\d+$`).MatchString(info.Main.Version) {
		Version = info.Main.Version[1:]
	}
}
