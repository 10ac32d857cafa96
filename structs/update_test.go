package structs

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func TestUpdateBufferAndLabelsAreChecked(t *testing.T) {
	for settings, want := range map[string]string{
		`"Update": {"Surge": 2, "Unavailable": "0%"}`:        "<nil>",
		`"Update": {"Strategy": "inplace"}`:                  `"in_place"?`,
		`"Update": {"Surge": 0, "Unavailable": 0}`:           "update.unavailable: with no surge",
		`"Update": {"Surge": -1}`:                            "update.surge: -1 is outside",
		`"Update": {"Surge": 1.5}`:                           "neither a whole number nor a percentage",
		`"Update": {"Surge": "101%"}`:                        "outside 0% to 100%",
		`"Update": {"Strategy": "recreate", "Surge": 1}`:     "recreate replaces all",
		`"Update": {"Strategy": "in_place", "Surge": 1}`:     "remove surge",
		`"Update": {"Surge": 1}, "EveryNode": true`:          "remove surge",
		`"Update": {"Strategy": "rolling", "Canaries": 1}`:   `set strategy = "canary"`,
		`"Update": {"Canaries": 0}`:                          "at least one",
		`"Update": {"Deadline": "1s"}`:                       "before a min_uptime of 1s",
		`"Buffer": {"Ready": "99.99%"}`:                      "<nil>",
		`"Buffer": {"Ready": "100%"}`:                        "buffer.ready: give how many",
		`"Buffer": {"Max": 4}`:                               "buffer.ready: give how many",
		`"Buffer": {"Ready": 5, "Max": 4}`:                   "raise it to 5",
		`"Buffer": {"Ready": 1}, "Count": 1`:                 "remove one of the two",
		`"Labels": {"example.com/cost centre": "R&D, east"}`: "<nil>",
		`"Labels": {"note": "two\nlines"}`:                   "control character",
	} {
		spec := someFleet()
		if err := json.Unmarshal([]byte("{"+settings+"}"), &spec); err != nil {
			t.Fatalf("%s: %v", settings, err)
		}
		if err := spec.Normalize(); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: Normalize = %v, want %q", settings, err, want)
		}
	}
}
