package workload

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/muster-cluster/muster/structs"
)

func fileSettings(f *File) []setting {
	return []setting{
		{name: string(structs.QueueKind), namespace: "queue", block: f.addQueue},
		{name: string(structs.Fleet), namespace: "application", block: f.addSpec},
		{name: string(structs.Job), namespace: "application", block: f.addSpec},
	}
}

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
			return list(tag.Name, into, commandAsList)
		}
		return list(tag.Name, into, wordsAsList)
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

// readCheck also takes tcp, which has no field since it only confirms that http is left out.
func (s *scope) readCheck(body hcl.Body, check *structs.Check, settings []setting) {
	var tcp *bool
	afterHTTP := slices.IndexFunc(settings, func(s setting) bool { return s.name == "http" }) + 1
	settings = slices.Insert(settings, afterHTTP, single(structs.SettingTag{Name: "tcp"}, reflect.ValueOf(&tcp).Elem()))
	if s.read(body, settings) && tcp != nil && *tcp != (check.HTTP == "") {
		s.refuseField(&structs.FieldError{
			Path: []string{"tcp"}, Message: `a check is of one kind; give either tcp = true or a path, such as http = "/health"`,
		})
	}
}
