//go:build slow

package work

import (
	"cmp"
	"strings"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestFailuresSayWhatToDo(t *testing.T) {
	t.Parallel()
	a := StartDev(t, WithKeys(Keygen(t)), WithoutWork)
	powerless, nowhere := "-token="+a.NewToken("nobody", "# no rules").SecretID, "-http-addr="+LoopbackAddress()+":8500"
	for _, tc := range []struct {
		line, advice string
		status       int
	}{
		{"status web", "`muster status` lists them", 1},
		{"stauts", `Did you mean "status"`, 2},
		{"status -jsno", `Did you mean "-json"`, 2},
		{"scale web", "COUNT is missing", 2},
		{"status " + nowhere, "MUSTER_HTTP_ADDR", 3},
		{"queues " + powerless, "an administrator can attach a policy", 4},
		{"queues -token=stale", "MUSTER_TOKEN", 4},
		{"run " + powerless + " true", "queue:submit", 125},
		{"kv get -jsno", `Did you mean "-json"`, 1},
		{"kv get a " + powerless, "key:read", 1},
	} {
		r := a.Try(strings.Fields(tc.line)...)
		if err := cmp.Or(Contains(r.Stderr, tc.advice), Equal(r.Code, tc.status), Equal(r.Stdout, "")); err != nil {
			t.Errorf("%s: %v", tc.line, err)
		}
	}
}
