package structs

import (
	"reflect"
	"slices"
	"testing"
)

// An older node passes over a field that it does not know, so each new one in a template must say what it asks of a node.
func TestEachNewSettingNamesAFeature(t *testing.T) {
	var check func(reflect.Type)
	check = func(typ reflect.Type) {
		switch typ.Kind() {
		case reflect.Pointer, reflect.Slice, reflect.Map:
			check(typ.Elem())
		case reflect.Struct:
			for field := range typ.Fields() {
				if feature := field.Tag.Get("feature"); SinceOf(field) == Format1 {
					check(field.Type)
				} else if feature != noFeature && !slices.Contains(Features, Feature(feature)) {
					t.Errorf(`%s.%s needs a feature tag that names one of %q, or "-" if only the leader reads it`, typ, field.Name, Features)
				}
			}
		}
	}
	check(reflect.TypeFor[Template]())
}

func TestANodeGetsOnlyWhatItUnderstands(t *testing.T) {
	old, current := &Fingerprint{}, &Fingerprint{Features: Features}
	plain, limited := (&Template{}).Demands(), (&Template{Disk: MiB}).Demands()
	if old.Lacks(plain) != Fits || current.Lacks(limited) != Fits {
		t.Errorf("got %q and %q, and both should fit", old.Lacks(plain), current.Lacks(limited))
	}
	if got, want := old.Lacks(limited), Refusal("running a muster too old for disk (upgrade its agent)"); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
