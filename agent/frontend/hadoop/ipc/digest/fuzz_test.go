package digest

import (
	"maps"
	"strings"
	"testing"
)

func FuzzParse(f *testing.F) {
	for _, seed := range []string{Challenge("default", "n"), `username="YW5u", cnonce="a\"b\\",nc = 00000001`, `a="`, `a=1,A=2`, `,,=`, `a="b"c=d`} {
		f.Add(seed)
	}
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	f.Fuzz(func(t *testing.T, message string) {
		directives, err := Parse(message)
		if err != nil {
			return
		}
		var written strings.Builder
		for name, value := range directives {
			written.WriteString(name + `="` + escape.Replace(value) + `",`)
		}
		if again, err := Parse(written.String()); err != nil || !maps.Equal(again, directives) {
			t.Errorf("%q is read as %q, %v, and not %q", written.String(), again, err, directives)
		}
	})
}
