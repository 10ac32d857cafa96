package structs

import (
	"strings"
	"testing"
)

func TestAbridgeOutput(t *testing.T) {
	full := strings.Repeat("x", MaxCheckOutputBytes)
	for _, tc := range []struct {
		name, output string
		limit        int
		want         string
	}{
		{"at the limit", full, MaxCheckOutputBytes, full},
		{"one over", full + "x", MaxCheckOutputBytes, full + " ... (captured 4096 of 4097 bytes)"},
		{"a lower limit", "abcdef", 5, "abcde ... (captured 5 of 6 bytes)"},
		{"a higher limit", full + "x", 1 << 20, full + " ... (captured 4096 of 4097 bytes)"},
		{"half a character", full[1:] + "é", MaxCheckOutputBytes, full[1:] + " ... (captured 4095 of 4097 bytes)"},
		{"a note past the limit", full + "x ... (captured 1 of 2 bytes)", MaxCheckOutputBytes, full + " ... (captured 4096 of 4125 bytes)"},
	} {
		stored := HealthCheck{CheckID: "c", Output: AbridgeOutput(tc.output, tc.limit)}
		if stored.Output != tc.want {
			t.Errorf("%s: got %q", tc.name, strings.TrimLeft(stored.Output, "x"))
		}
		if err := stored.Normalize(); err != nil || stored.Output != tc.want {
			t.Errorf("%s: the catalog makes it %q (%v)", tc.name, strings.TrimLeft(stored.Output, "x"), err)
		}
	}
}
