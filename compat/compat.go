// Package compat holds later builds to what earlier ones offered and wrote. Only tests import it.
//
// A baseline is a committed list of lines. A build may add to it, and may drop none.
// A fixture is a committed archive of files, whose reading is such a baseline.
package compat

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/internal/testutil"
	"github.com/muster-cluster/muster/structs"
)

// RecordBaselines is the flag of `make baselines`.
var RecordBaselines = flag.Bool("record-baselines", false, "record what this build offers, in place of checking it")

// mostShown bounds the lines in a failure.
const mostShown = 20

// Path returns the place of a file in this package's testdata, from any package's tests.
func Path(t testing.TB, name string) string {
	t.Helper()
	dir, err := os.Getwd()
	check(t, err)
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	return filepath.Join(dir, "compat", "testdata", name)
}

// Baseline fails the test if any line of the named baseline is not among offered.
func Baseline(t testing.TB, name string, offered []string) {
	t.Helper()
	path := Path(t, name+".txt")
	if *RecordBaselines {
		writeLines(t, path, slices.Compact(slices.Sorted(slices.Values(offered))))
	}
	compare(t, path, offered, "Users rely on these, so keep them. If the break is meant, run `make baselines`.")
}

func compare(t testing.TB, path string, got []string, advice string) {
	t.Helper()
	want := readLines(t, path)
	if len(want) == 0 {
		t.Errorf("%s is empty", path)
	}
	if lost := missing(want, got); len(lost) > 0 {
		t.Errorf("this build has lost or changed %d of the lines in %s:\n%s\n%s",
			len(lost), path, strings.Join(lost[:min(len(lost), mostShown)], "\n"), advice)
	}
}

// missing returns the lines of want that are not in got.
func missing(want, got []string) []string {
	have := map[string]bool{}
	for _, line := range got {
		have[line] = true
	}
	return slices.DeleteFunc(slices.Clone(want), func(line string) bool { return have[line] })
}

func readLines(t testing.TB, path string) []string {
	t.Helper()
	recorded, err := os.ReadFile(path)
	check(t, err)
	return strings.FieldsFunc(string(recorded), func(r rune) bool { return r == '\n' || r == '\r' })
}

func writeLines(t testing.TB, path string, lines []string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o644))
}

// Facts returns a line for each value within the JSON form of v, so that a new field only adds lines.
func Facts[T any](t testing.TB, name string, v T) []string {
	t.Helper()
	data, err := json.Marshal(v)
	check(t, err)
	return flatten(name, data)
}

func flatten(name string, value json.RawMessage) (lines []string) {
	var (
		fields map[string]json.RawMessage
		items  []json.RawMessage
	)
	switch {
	case json.Unmarshal(value, &fields) == nil:
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			lines = append(lines, flatten(name+"."+key, fields[key])...)
		}
	case json.Unmarshal(value, &items) == nil:
		for i, item := range items {
			lines = append(lines, flatten(fmt.Sprintf("%s[%d]", name, i), item)...)
		}
	default:
		lines = append(lines, name+" = "+string(value))
	}
	return lines
}

func check(t testing.TB, err error) {
	t.Helper()
	testutil.Must(t, err)
}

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
