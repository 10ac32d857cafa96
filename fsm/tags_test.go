package fsm

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/compat"
	"github.com/muster-cluster/muster/structs"
)

type stored interface {
	storedTypes() []reflect.Type
	format() int
}

func (t *table[T]) format() int { return t.since }

func (c *Command[In, Out]) format() int { return c.since }

func (*table[T]) storedTypes() []reflect.Type { return []reflect.Type{reflect.TypeFor[T]()} }

func (*Command[In, Out]) storedTypes() []reflect.Type {
	return []reflect.Type{reflect.TypeFor[entry[In]](), reflect.TypeFor[Out]()} // a receipt stores the result
}

// Without a tag, renaming a field would make old logs unreadable.
func TestEveryStoredFieldHasItsOwnTag(t *testing.T) {
	types := []reflect.Type{reflect.TypeFor[snapshotHeader](), reflect.TypeFor[tableHeader]()}
	for _, table := range tables {
		types = append(types, table.(stored).storedTypes()...)
	}
	for _, command := range commands {
		types = append(types, command.(stored).storedTypes()...)
	}
	for _, typ := range types {
		checkTags(t, typ, map[string]bool{})
	}
}

// checkTags is given the names that are taken, since embedded fields share their parent's.
func checkTags(t *testing.T, typ reflect.Type, taken map[string]bool) {
	switch typ.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		checkTags(t, typ.Elem(), taken)
	case reflect.Interface:
		t.Errorf("%s would not decode as the type that was stored", typ)
	case reflect.Struct:
		for field := range typ.Fields() {
			switch name, _, _ := strings.Cut(field.Tag.Get("codec"), ","); {
			case name == "-":
			case name == "" && field.Anonymous:
				checkTags(t, field.Type, taken)
			case name == "" || taken[name] || !field.IsExported():
				t.Errorf("%s.%s must be exported, with a codec tag of its own", typ, field.Name)
			default:
				taken[name] = true
				checkTags(t, field.Type, map[string]bool{})
			}
		}
	}
}

func TestCompatibleStoredFields(t *testing.T) {
	fields := compat.Fields(t, "header", structs.Format1, reflect.TypeFor[Header]())
	for name, table := range tables {
		fields = append(fields, compat.Fields(t, "table "+name, table.(stored).format(), table.(stored).storedTypes()[0])...)
	}
	for kind, command := range commands {
		since, types := command.(stored).format(), command.(stored).storedTypes()
		input, _ := types[0].FieldByName("Input")
		fields = append(fields, compat.Fields(t, fmt.Sprint("command ", kind), since, input.Type)...)
		fields = append(fields, compat.Fields(t, fmt.Sprint("result ", kind), since, types[1])...)
	}
	compat.Versions(t, "fields", fields)
}
