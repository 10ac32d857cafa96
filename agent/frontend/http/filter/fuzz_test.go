package filter

import (
	"testing"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
)

func FuzzFilter(f *testing.F) {
	for _, seed := range []string{
		`Service.Port == 80`, `v2 in Service.Tags or Checks is empty`, "Node.Meta[`path`] matches \"^/\\(\"", `not (Checks.Status != passing)`,
		`Service.Proxy.Mode == x`, `Service.Weights == 1`, `Service.Tags.a is empty`, `Node.Node == "\"(((((("`, `))((`, "\xff", nested(24, ""),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, expression string) {
		matches := func(expression string) (matches, valid bool) {
			f, err := Parse[view.CheckServiceNode](expression)
			if err == nil {
				matches, err = f.Matches(web)
			}
			if err != nil && structs.CodeOf(err) != structs.Invalid {
				t.Fatalf("the error is not a refusal: %v", err)
			}
			return matches, err == nil
		}
		if plain, valid := matches(expression); valid {
			if negated, valid := matches("not (" + expression + ")"); valid && negated == plain {
				t.Errorf("both it and its negation give %t", plain)
			}
		}
	})
}
