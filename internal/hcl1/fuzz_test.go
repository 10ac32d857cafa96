package hcl1

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
)

// asJSON leaves out lines, and writes numbers as text, since HCL has forms that JSON lacks.
func asJSON(v Value) string {
	quote := func(text string) string {
		quoted, _ := json.Marshal(strings.ToValidUTF8(text, "?")) // a string cannot fail
		return string(quoted)
	}
	var items []string
	for _, item := range v.Items {
		if v.Kind == Object {
			items = append(items, quote(item.Key)+":"+asJSON(item))
		} else {
			items = append(items, asJSON(item))
		}
	}
	switch v.Kind {
	case Object:
		return "{" + strings.Join(items, ",") + "}"
	case List:
		return "[" + strings.Join(items, ",") + "]"
	default:
		return quote(v.Text)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		"", "a =", `a "b" c { d = [1, 0x1f, 1e3, true, { e = "\u00e9${f}" }] } # g`, "a = <<-E\n  b\n  E\n", `a = "\777"`, "/*", "a { b = }",
		`{"a": [null, -1.5, {"a": 1, "a": 2}]}`, `{"a": 1,}`, `{} {}`, "a = " + strings.Repeat("[", 40), strings.Repeat("a ", 40) + "{}",
		strings.Repeat("a b c { ", 12) + strings.Repeat("}", 12),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		root, err := Parse([]byte(text))
		if err != nil {
			if at, ok := errors.AsType[*Error](err); !ok || at.Line < 1 || at.Line > 2+strings.Count(text, "\n") {
				t.Errorf("the error is not at a line of the text: %v", err)
			}
			return
		}
		written := asJSON(root)
		if again, err := Parse([]byte(written)); err == nil && asJSON(again) != written || err != nil && !strings.Contains(err.Error(), "nested") {
			t.Errorf("its JSON form %s is read as %s, %v", written, asJSON(again), err)
		}
	})
}
