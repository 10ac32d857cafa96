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
	"slices"
	"strings"
	"testing"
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
	if err != nil {
		t.Fatal(err)
	}
}
