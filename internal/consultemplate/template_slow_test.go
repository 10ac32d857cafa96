//go:build slow

package consultemplate

import (
	"errors"
	"strings"
	"testing"
)

func TestNoTemplatePassesTheBounds(t *testing.T) {
	const large = `{{ $s := "x" }}{{ range 20 }}{{ $s = print $s $s }}{{ end }}`
	for _, text := range []string{
		`{{ range 1000000000000 }}{{ end }}`,
		`{{ range 10000 }}{{ range 10000 }}{{ end }}{{ end }}`,
		`{{ range "1e3" | parseFloat | printf "%.0f000000" | parseUint }}{{ end }}`,
		`{{ define "x" }}{{ template "x" }}{{ end }}{{ template "x" }}`,
		`{{ range 100000 }}a line of output{{ end }}`,
		`{{ $s := "x" }}{{ range 99 }}{{ $s = printf "%s%s" $s $s }}{{ end }}`,
		`{{ printf "%999999d" 1 }}`, `{{ loop 1000000000000 }}`, `{{ "a" | indent 1000000000000 | len }}`,
		large + `{{ replaceAll "" $s $s }}`, large + `{{ regexReplaceAll "x" $s $s }}`, large + `{{ $s | split "" | join $s }}`,
		large + `{{ html` + strings.Repeat(" $s", 9999) + ` }}`, large + `{{ printf "` + strings.Repeat("%[1]s", 999) + `" $s }}`,
		`{{ "` + strings.Repeat("[", 9000) + strings.Repeat("]", 9000) + `" | parseJSON | toJSONPretty }}`,
	} {
		if _, err := render(t, text); !errors.Is(err, errLimit) {
			t.Errorf("%.200s ends with %.200v", text, err)
		}
	}
}
