//go:build slow

package workload

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/structs"
)

func TestOutsizedFilesGetShortRefusals(t *testing.T) {
	const deep = 50_000
	var many strings.Builder
	for i := range structs.MaxSpecsPerRequest + 1 {
		fmt.Fprintf(&many, "job \"j%d\" { command = [\"x\"] }\n", i)
	}
	for name, tc := range map[string]struct{ text, want string }{
		"lists":            {"a = " + strings.Repeat("[", deep), "nested more than 32 deep"},
		"blocks":           {strings.Repeat("a {\n", deep), "nested more than 32 deep"},
		"wrong closers":    {"a = " + strings.Repeat("[)", deep), "nested more than 32 deep"},
		"swallowed braces": {strings.Repeat("a {\nb = }\n", deep/4), "a value must follow"},
		"negations":        {"a = " + strings.Repeat("-", deep), "more than 256 operators"},
		"templates":        {"a = " + strings.Repeat(`"${`, deep/2), "nested more than 32 deep"},
		"JSON":             {strings.Repeat(`{"a":`, deep), "exceeded max depth"},
		"many problems":    {strings.Repeat("a {}\n", 100), "\nand 90 more problems"},
		"many jobs":        {many.String(), "f:1025: job \"j1024\": a file holds at most 1024"},
		"many bytes":       {strings.Repeat(" ", MaxFileBytes+1), "larger than the limit"},
	} {
		if got := refusal(t, "f", tc.text); !strings.Contains(got, tc.want) || len(got) > 2000 {
			t.Errorf("%s: got %.2000s, want a short error with %q", name, got, tc.want)
		}
	}
}
