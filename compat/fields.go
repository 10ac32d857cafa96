package compat

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/structs"
)

// Field is one value within an encoded record or message.
type Field struct {
	// Line gives its path by the names in the encoding, and its kind. No Go name is part of it.
	Line string
	// Since is the newest format version that it, or anything around it, names.
	Since int
}

// Fields lists what the MessagePack form of typ can hold. The name starts each line, and since is the format that brought the whole.
func Fields(t testing.TB, name string, since int, typ reflect.Type) []Field {
	t.Helper()
	return fieldsOf(t, name+" ", since, typ, nil)
}

func fieldsOf(t testing.TB, path string, since int, typ reflect.Type, within []reflect.Type) (fields []Field) {
	switch kind := typ.Kind(); {
	case slices.Contains(within, typ):
		return []Field{{path + " recursive", since}}
	case kind == reflect.Pointer:
		return fieldsOf(t, path, since, typ.Elem(), within)
	case kind == reflect.Slice || kind == reflect.Array:
		return fieldsOf(t, path+"[]", since, typ.Elem(), within)
	case kind == reflect.Map:
		return fieldsOf(t, path+"["+typ.Key().Kind().String()+"]", since, typ.Elem(), within)
	case kind != reflect.Struct:
		return []Field{{path + " " + kind.String(), since}}
	}
	if !slices.ContainsFunc(slices.Collect(typ.Fields()), func(f reflect.StructField) bool { return structs.SinceOf(f) <= since }) {
		fields = []Field{{path + " empty", since}}
	}
	for field := range typ.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("codec"), ",")
		own := structs.SinceOf(field)
		if own > structs.Format1 && options != "omitempty" {
			t.Errorf("%s.%s needs omitempty, or an older build would meet it even where it is not set", typ, field.Name)
		}
		switch {
		case name == "-" || !field.IsExported() && !field.Anonymous:
			continue
		case name != "":
			name = "." + name
		case !field.Anonymous:
			name = "." + field.Name
		}
		fields = append(fields, fieldsOf(t, path+name, max(since, own), field.Type, append(within, typ))...)
	}
	return fields
}

// Lines returns the line of each field.
func Lines(fields []Field) (lines []string) {
	for _, field := range fields {
		lines = append(lines, field.Line)
	}
	return lines
}

// Versions fails the test unless each field names the format that brought it. An earlier format has exactly
// the fields on its record, so a new field that names none, and so claims the first, is found.
func Versions(t testing.TB, name string, fields []Field) {
	t.Helper()
	byFormat := map[int][]string{}
	for _, field := range fields {
		if byFormat[field.Since] = append(byFormat[field.Since], field.Line); field.Since > structs.FormatVersion {
			t.Errorf("%s names format %d, and this build knows up to %d", field.Line, field.Since, structs.FormatVersion)
		}
	}
	for format := structs.Format1; format <= structs.FormatVersion; format++ {
		path := formatPath(t, format, name+".txt")
		current := format == structs.FormatVersion
		if current && *RecordBaselines {
			writeLines(t, path, slices.Sorted(slices.Values(byFormat[format])))
		}
		if _, err := os.Stat(path); err == nil || !current {
			checkFormat(t, path, byFormat[format], current)
		}
	}
}

func checkFormat(t testing.TB, path string, lines []string, mayGrow bool) {
	t.Helper()
	compare(t, path, lines, "A field keeps its name, its kind and its since tag for good.")
	if added := missing(lines, readLines(t, path)); len(added) > 0 && !mayGrow {
		t.Errorf("these are not in %s:\n%s\nGive each new field the tag since:\"%d\".",
			path, strings.Join(added[:min(len(added), mostShown)], "\n"), structs.FormatVersion)
	}
}

// FirstRecorded returns the first format whose named record has fields of the subject, or else the current one.
func FirstRecorded(t testing.TB, name, subject string) int {
	t.Helper()
	for format := structs.Format1; format < structs.FormatVersion; format++ {
		if slices.ContainsFunc(readLines(t, formatPath(t, format, name+".txt")), func(line string) bool { return strings.HasPrefix(line, subject+" ") }) {
			return format
		}
	}
	return structs.FormatVersion
}

func formatPath(t testing.TB, format int, name string) string {
	return Path(t, filepath.Join(fmt.Sprint("format-", format), name))
}
