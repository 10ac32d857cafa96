package structs

import (
	"strings"
	"testing"
)

func TestTiedPathsAreClosedToOtherQueues(t *testing.T) {
	allows := Allowance{Paths: Roots{"/srv", "/srv/eng/public"}, Ties: []Tie{
		{"/srv/eng", "eng"}, {"/srv/eng/db", "eng.db"}, {"/both", "eng"}, {"/both", "ops"},
	}}
	for use, want := range map[string]string{
		"ops /srv/other": "", "ops /srv/english": "", "ops /srv/eng/public/a": "", "ops /both/a": "",
		"eng.web /srv/eng/web": "", "eng.db /srv/eng/db": "", "eng.db /srv": "", "eng.web /both": "",
		"ops /srv/eng":          "with /srv/eng tied to queue eng by -allow-path, which closes /srv/eng to queue ops",
		"ops /srv/eng/a":        "with /srv/eng tied",
		"ops /srv":              "with /srv/eng tied",
		"engine /srv/eng":       "with /srv/eng tied",
		"eng.web /srv/eng":      "with /srv/eng/db tied to queue eng.db",
		"eng.web /srv/eng/db/a": "with /srv/eng/db tied",
		"default /both":         "with /both tied to queue eng and queue ops",
		"eng.web /etc":          "without an -allow-path over /etc",
	} {
		queue, path, _ := strings.Cut(use, " ")
		if got := string(allows.Lacks(Demands{Paths: []string{path}}.In(queue))); !strings.HasPrefix(got, want) || want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", use, got, want)
		}
	}
}
