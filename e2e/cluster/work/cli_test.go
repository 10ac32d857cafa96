package work

import (
	"cmp"
	"encoding/json"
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

func TestJSONIsAloneOnStandardOutput(t *testing.T) {
	t.Parallel()
	a := StartDev(t)
	Must(t, Equal(a.Muster("status", "-json"), "[]\n"))
	Must(t, Equal(a.Muster("kv", "get", "-recurse", "-json"), "[]\n"))
	file := WriteWorkload(t, `fleet "web" { command = %s }`, IdleStandIn.HCL())
	for _, line := range []string{
		"apply " + file, "plan " + file, "restart -wait web", "status", "status web", "why web", "usage web", "revisions web", "queues", "nodes", "members",
		"drain -detach " + a.Name, "drain -cancel " + a.Name, "catalog nodes", "catalog services", "services list", "maint", "kv export", "version",
	} {
		if output := a.Muster(append(strings.Fields(line), "-json")...); !json.Valid([]byte(output)) || output == "null\n" {
			t.Errorf("%s -json prints %s", line, output)
		}
	}
}

func TestCompletionOffersLiveNames(t *testing.T) {
	t.Parallel()
	a := StartDev(t)
	a.Muster("apply", "-detach", WriteWorkload(t, "queue \"live\" {}\nfleet \"web\" { command = %s }\njob \"warm\" { command = %[1]s }", IdleStandIn.HCL()))
	for line, want := range map[string]string{
		"sta": "status", "help operator raft l": "list-peers", "keep": "", "logs -": "-all -f -previous -since -tail -timestamps -ca-file -http-addr -token -token-file",
		"logs -f w": "warm web", "scale ": "web", "scale web ": "", "drain -deadline 1h ": a.Name, "drain -deadline ": "",
		"run -queue l": "live", "run -queue=l": "-queue=live", "run ls -": "", "delete -queue ": "default live", "apply ": ":files",
		"status -http-addr " + LoopbackAddress() + ":8500 ": "",
	} {
		var words []string
		for offer := range strings.Lines(a.Muster(strings.Split("completion offers "+line, " ")...)) {
			words = append(words, strings.Fields(offer)[0])
		}
		if err := Equal(strings.Join(words, " "), want); err != nil {
			t.Errorf("%q: %v", line, err)
		}
	}
}
