package definition

import (
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-cluster/muster/internal/hcl1"
	"github.com/muster-cluster/muster/structs"
)

// decoder reads definitions. As in Consul, one that is loose, for files, takes a number or a boolean
// in quotes, either of them for a string, and one value for a list.
type decoder struct{ loose bool }

// decode fills target from v. A key names a field in any case, with or without
// underscores, while the keys of a map are data. Repeated blocks make up a list.
func (d decoder) decode(v hcl1.Value, target reflect.Value) error {
	switch target.Type() {
	case reflect.TypeFor[structs.Duration]():
		return d.decodeDuration(v, target)
	case reflect.TypeFor[structs.JSONObject]():
		return decodeOpaque(v, target.Addr().Interface().(*structs.JSONObject))
	}
	switch target.Kind() {
	case reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		return d.decode(v, target.Elem())
	case reflect.Struct:
		return d.decodeStruct(v, target)
	case reflect.Map:
		return d.decodeMap(v, target)
	case reflect.Slice:
		return d.decodeList(v, target)
	default:
		return d.decodeScalar(v, target)
	}
}

func mismatch(v hcl1.Value, want hcl1.Kind) error {
	return v.Errorf("%s must be %s, not %s", v.Key, want, v.Kind)
}

func (d decoder) decodeScalar(v hcl1.Value, target reflect.Value) error {
	if d.loose {
		v.Kind = kindFor(v, target.Kind())
	}
	switch {
	case target.Kind() == reflect.String && v.Kind == hcl1.String:
		target.SetString(v.Text)
	case target.Kind() == reflect.String:
		return mismatch(v, hcl1.String)
	case target.Kind() == reflect.Bool && v.Kind == hcl1.Bool:
		target.SetBool(strings.EqualFold(v.Text, "true"))
	case target.Kind() == reflect.Bool:
		return mismatch(v, hcl1.Bool)
	case v.Kind != hcl1.Number:
		return mismatch(v, hcl1.Number)
	default:
		n, err := strconv.ParseInt(strings.TrimSuffix(v.Text, ".0"), 10, target.Type().Bits())
		if err != nil {
			return v.Errorf("%s is %s, which is too large or not a whole number", v.Key, v.Text)
		}
		target.SetInt(n)
	}
	return nil
}

var wholeNumber = regexp.MustCompile(`^-?\d+$`)

// kindFor returns the kind that v can be read as, if that is the one wanted, and else its own.
func kindFor(v hcl1.Value, wanted reflect.Kind) hcl1.Kind {
	switch {
	case wanted == reflect.String:
		if v.Kind == hcl1.Number || v.Kind == hcl1.Bool {
			return hcl1.String
		}
	case wanted == reflect.Bool:
		if strings.EqualFold(v.Text, "true") || strings.EqualFold(v.Text, "false") {
			return hcl1.Bool
		}
	case wholeNumber.MatchString(v.Text):
		return hcl1.Number
	}
	return v.Kind
}

// decodeDuration also takes nanoseconds as a number, as some of Consul's clients send them.
func (d decoder) decodeDuration(v hcl1.Value, target reflect.Value) error {
	switch {
	case v.Kind == hcl1.Number:
		return d.decodeScalar(v, target)
	case v.Kind != hcl1.String:
		return mismatch(v, `a duration such as "30s"`)
	case v.Text == "":
		return nil
	}
	parsed, err := structs.ParseDuration(v.Text)
	if err != nil {
		return v.Errorf("%s: %v", v.Key, err)
	}
	target.SetInt(int64(parsed))
	return nil
}

// entries returns the settings of a block, or of a list of blocks, which is how JSON that was made from HCL has one.
func entries(v hcl1.Value) (items []hcl1.Value, _ error) {
	blocks, err := v.Objects()
	for _, block := range blocks {
		items = append(items, block.Items...)
	}
	return items, err
}

func (d decoder) decodeStruct(v hcl1.Value, target reflect.Value) error {
	items, err := entries(v)
	if err != nil {
		return err
	}
	fields := slices.DeleteFunc(reflect.VisibleFields(target.Type()), func(f reflect.StructField) bool { return f.Anonymous })
	given := make([]string, len(fields)) // the key by which each was set
	for _, item := range items {
		name := strings.ReplaceAll(item.Key, "_", "")
		i := slices.IndexFunc(fields, func(f reflect.StructField) bool { return strings.EqualFold(f.Name, name) })
		switch {
		case i < 0:
			return item.Errorf("%q is not a setting of %s.%s", item.Key, v.Key, suggest(item.Key, fields))
		case item.Kind == hcl1.Null:
			continue
		case given[i] == "" || d.loose && isCollection(fields[i].Type):
		case given[i] != item.Key: // some clients send both ID and Id. As in Consul, the later counts
			if item.Text == "" && len(item.Items) == 0 {
				continue
			}
			target.FieldByIndex(fields[i].Index).SetZero()
		case !isCollection(fields[i].Type):
			return item.Errorf("%s is given twice in %s; keep one", item.Key, v.Key)
		}
		given[i] = item.Key
		if err := d.decode(item, target.FieldByIndex(fields[i].Index)); err != nil {
			return err
		}
	}
	return nil
}

func isCollection(t reflect.Type) bool { return t.Kind() == reflect.Slice || t.Kind() == reflect.Map }

var wordStart = regexp.MustCompile(`([a-z])([A-Z])|([A-Z])([A-Z][a-z])`)

// suggest names the nearest field, in the style of the key that was given.
func suggest(key string, fields []reflect.StructField) string {
	names := make([]string, len(fields))
	for i, f := range fields {
		if names[i] = f.Name; key == strings.ToLower(key) {
			names[i] = strings.ToLower(wordStart.ReplaceAllString(f.Name, "${1}${3}_${2}${4}"))
		}
	}
	return structs.DidYouMean(key, names)
}

func (d decoder) decodeMap(v hcl1.Value, target reflect.Value) error {
	items, err := entries(v)
	if len(items) > 0 && target.IsNil() {
		target.Set(reflect.MakeMap(target.Type()))
	}
	for _, item := range items {
		value := reflect.New(target.Type().Elem()).Elem()
		if item.Kind != hcl1.Null {
			if err := d.decode(item, value); err != nil {
				return err
			}
		}
		target.SetMapIndex(reflect.ValueOf(item.Key), value)
	}
	return err
}

func (d decoder) decodeList(v hcl1.Value, target reflect.Value) error {
	items := v.Items
	ofBlocks := target.Type().Elem().Kind() == reflect.Struct
	if v.Kind == hcl1.Object && ofBlocks || v.Kind == hcl1.String && d.loose && !ofBlocks {
		items = []hcl1.Value{v}
	} else if v.Kind != hcl1.List {
		return mismatch(v, hcl1.List)
	}
	for _, item := range items {
		value := reflect.New(target.Type().Elem()).Elem()
		switch item.Key = v.Key; {
		case item.Kind != hcl1.Null:
			if err := d.decode(item, value); err != nil {
				return err
			}
		case ofBlocks:
			continue
		}
		target.Set(reflect.Append(target, value))
	}
	return nil
}

func decodeOpaque(v hcl1.Value, target *structs.JSONObject) error {
	items, err := entries(v)
	if err != nil {
		return err
	}
	text, err := json.Marshal(plain(hcl1.Value{Kind: hcl1.Object, Items: items}))
	if err != nil {
		return v.Errorf("%s: %v", v.Key, err)
	}
	return target.UnmarshalJSON(text)
}

// plain converts v to what package json encodes.
func plain(v hcl1.Value) any {
	switch v.Kind {
	case hcl1.Object:
		object := map[string]any{}
		for _, item := range v.Items {
			object[item.Key] = plain(item)
		}
		return object
	case hcl1.List:
		list := make([]any, len(v.Items))
		for i, item := range v.Items {
			list[i] = plain(item)
		}
		return list
	case hcl1.String:
		return v.Text
	case hcl1.Null:
		return nil
	default:
		return json.RawMessage(v.Text)
	}
}
