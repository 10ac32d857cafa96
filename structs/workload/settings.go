package workload

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/muster-cluster/muster/structs"
)

// settingsFor binds a setting to each field of a record, as structs.SettingTag describes.
func settingsFor[T any](record *T) []setting { return bindFields(reflect.ValueOf(record).Elem(), 0) }

// bindFields passes over the first fields, which hold the block's labels.
func bindFields(record reflect.Value, labels int) (settings []setting) {
	for field, value := range record.Fields() {
		tag, first := structs.SettingTagOf(field), len(settings)
		switch {
		case field.Index[0] < labels || tag.Name == "-" || field.Tag.Get("json") == "-":
		case tag.Inline:
			settings = append(settings, bindFields(value, 0)...)
		default:
			settings = append(settings, bind(tag, value))
		}
		for i := first; i < len(settings); i++ {
			settings[i].only = cmp.Or(settings[i].only, tag.Only)
		}
	}
	return settings
}

func bind(tag structs.SettingTag, field reflect.Value) setting {
	switch into := field.Addr().Interface().(type) {
	case *[]string:
		if tag.Command {
			return list(tag, into, commandAsList)
		}
		return list(tag, into, wordsAsList)
	case *map[string]string:
		return pairs(tag.Name, into)
	case *map[string]int:
		return counts(tag.Name, into)
	case *structs.Share:
		return share(tag, into)
	}
	switch t := field.Type(); {
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Struct:
		return setting{name: tag.Name, namespace: tag.Name, block: func(s *scope, block *hcl.Block) {
			record := reflect.New(t.Elem()).Elem()
			record.Field(0).SetString(block.Labels[0])
			s.readRecord(block, record)
			field.Set(reflect.Append(field, record))
		}}
	case t.Kind() == reflect.Struct || t.Kind() == reflect.Pointer && t.Elem().Kind() == reflect.Struct:
		return setting{name: tag.Name, block: func(s *scope, block *hcl.Block) { s.readRecord(block, allocate(field)) }}
	}
	return single(tag, field)
}

// allocate returns a field, or a new value that it then points to.
func allocate(field reflect.Value) reflect.Value {
	if field.Kind() == reflect.Pointer {
		field.Set(reflect.New(field.Type().Elem()))
	}
	return reflect.Indirect(field)
}

// defaultCapacity is that of a counter or a list that gives none, as in Agones.
const defaultCapacity = 1000

// readRecord fills a record from a block. It has the few rules that turn on what was written, and not on the values.
func (s *scope) readRecord(block *hcl.Block, record reflect.Value) {
	settings := bindFields(record, len(block.Labels))
	switch r := record.Addr().Interface().(type) {
	case *structs.Counter:
		r.Capacity = defaultCapacity
	case *structs.List:
		r.Capacity = defaultCapacity
	case *structs.Check:
		s.readCheck(block.Body, r, settings)
		return
	case *structs.Constraint:
		ok := s.read(block.Body, settings)
		if in := s.inner["in"]; ok && in != nil && len(r.In) == 0 {
			in.refuse(in.at, "no node could meet an empty list; give a value, or leave the setting out")
		}
		return
	}
	s.read(block.Body, settings)
}

// readCheck also takes tcp, which has no field since it only confirms that the other kinds are left out.
func (s *scope) readCheck(body hcl.Body, check *structs.Check, settings []setting) {
	var tcp *bool
	afterHTTP := slices.IndexFunc(settings, func(s setting) bool { return s.name == "http" }) + 1
	settings = slices.Insert(settings, afterHTTP, single(structs.SettingTag{Name: "tcp"}, reflect.ValueOf(&tcp).Elem()))
	if s.read(body, settings) && tcp != nil && *tcp != (check.Kind() == "tcp") {
		s.refuseField(&structs.FieldError{
			Path: []string{"tcp"}, Message: `a check is of one kind; give either tcp = true or another, such as http = "/health"`,
		})
	}
}

// setting is a name that a body may hold, bound to the field that it fills.
// It has either value or block.
type setting struct {
	name  string
	value func(*scope, hcl.Expression)
	block func(*scope, *hcl.Block)
	// namespace is shared by the blocks whose labels must differ. A block without one has no label.
	namespace string
	// isMap lets a value be written as a block too, as in env { A = "b" }.
	isMap bool
	// repeats leaves it to block to enter a scope, and to refuse a name that is taken.
	repeats bool
	// asWritten gives value the expression itself, and not its result.
	asWritten bool
	// only is set if one kind of application has it, and the other does not.
	only structs.Kind
}

// single is one value, read by the type of its field.
func single(tag structs.SettingTag, field reflect.Value) setting {
	parse := parserOf(field.Type())
	// A pointer tells zero from absence, and false is always the default.
	takesZero := tag.Zero || field.Kind() == reflect.Pointer || field.Kind() == reflect.Bool
	return setting{name: tag.Name, value: func(s *scope, expr hcl.Expression) {
		text, ok := s.text(expr)
		if !ok {
			return
		}
		switch err := parse(text, allocate(field)); {
		case err != nil:
			s.refuse(expr.Range(), "%v", err)
		case takesZero || !field.IsZero():
		case text == "":
			s.refuse(expr.Range(), "it cannot be empty; give a value, or leave the setting out")
		default:
			s.refuse(expr.Range(), "it cannot be %s; give more than that, or leave the setting out", text)
		}
	}}
}

type parser func(text string, into reflect.Value) error

func parserOf(t reflect.Type) parser {
	switch t {
	case reflect.TypeFor[structs.Duration]():
		return parseWith(structs.ParseDuration)
	case reflect.TypeFor[structs.Bytes]():
		return parseWith(structs.ParseBytes)
	case reflect.TypeFor[structs.MilliCPU]():
		return parseWith(structs.ParseCPU)
	case reflect.TypeFor[structs.Percent]():
		return parseWith(structs.ParsePercent)
	case reflect.TypeFor[structs.Amount]():
		return parseWith(parseAmount)
	case reflect.TypeFor[int](), reflect.TypeFor[int64]():
		return parseWith(parseWhole)
	case reflect.TypeFor[bool]():
		return parseWith(parseBool)
	}
	if t.Kind() == reflect.Pointer {
		return parserOf(t.Elem())
	} else if t.Kind() != reflect.String {
		panic(fmt.Sprintf("no setting can be a %s; add it to parserOf", t))
	}
	return parseWith(func(text string) (string, error) { return text, nil })
}

func parseWith[T any](parse func(string) (T, error)) parser {
	return func(text string, into reflect.Value) error {
		value, err := parse(text)
		into.Set(reflect.ValueOf(value).Convert(into.Type()))
		return err
	}
}

// list is a list of strings. asList suggests one in place of a lone string.
func list(tag structs.SettingTag, into *[]string, asList func(string) []string) setting {
	return setting{name: tag.Name, value: func(s *scope, expr hcl.Expression) {
		if tag.NotEmpty {
			*into = []string{}
		}
		items, notList := hcl.ExprList(expr)
		if notList.HasErrors() {
			example := []string{"one", "two"}
			if text, err := s.src.literal(expr); err == nil {
				example = asList(text)
			}
			s.refuse(expr.Range(), "this must be a list, such as %s", quoteList(example))
		}
		for _, item := range items {
			text, _ := s.text(item)
			*into = append(*into, text)
		}
	}}
}

// pairs is a map from strings to strings.
func pairs(name string, into *map[string]string) setting {
	return setting{name: name, isMap: true, value: func(s *scope, expr hcl.Expression) {
		items, notMap := hcl.ExprMap(expr)
		if notMap.HasErrors() {
			s.refuse(expr.Range(), `this must be names with values, such as { "NAME": "value" }`)
		}
		seen := map[string]hcl.Range{}
		for _, item := range items {
			key, ok := s.text(item.Key)
			if !ok || !s.isFirst(seen, key, key, item.Key.Range()) {
				continue
			}
			if *into == nil {
				*into = map[string]string{}
			}
			(*into)[key], _ = s.text(item.Value)
		}
	}}
}

// counts is a map from strings to whole numbers.
func counts(name string, into *map[string]int) setting {
	return setting{name: name, isMap: true, value: func(s *scope, expr hcl.Expression) {
		var texts map[string]string
		pairs(name, &texts).value(s, expr)
		for _, key := range slices.Sorted(maps.Keys(texts)) {
			n, err := parseWhole(texts[key])
			if err != nil {
				s.refuse(expr.Range(), "%s: %v", key, err)
			}
			if *into == nil {
				*into = map[string]int{}
			}
			(*into)[key] = n
		}
	}}
}

// share is one percentage for both resources, or one for each by its name.
func share(tag structs.SettingTag, into *structs.Share) setting {
	part := func(name string, percent *structs.Percent) setting {
		return single(structs.SettingTag{Name: name, Zero: tag.Zero}, reflect.ValueOf(percent).Elem())
	}
	parts := []setting{part("cpu", &into.CPU), part("memory", &into.Memory)}
	return setting{name: tag.Name, isMap: true, value: func(s *scope, expr hcl.Expression) {
		items, notMap := hcl.ExprMap(expr)
		if notMap.HasErrors() {
			parts[0].value(s, expr)
			into.Memory = into.CPU
		}
		seen := map[string]hcl.Range{}
		for _, item := range items {
			key, ok := s.text(item.Key)
			if part := find(parts, key); ok && part == nil {
				s.refuseName(key, item.Key.Range(), parts)
			} else if ok && s.isFirst(seen, key, key, item.Key.Range()) {
				part.value(s, item.Value)
			}
		}
	}}
}
