package work

import (
	"cmp"
	"encoding/json"
	"os"
	"strings"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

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

func expectNothingLeftIn(t *testing.T, dir string) {
	t.Helper()
	Must(t, Equal(ProcessesIn(dir), nil))
	files, err := os.ReadDir(dir)
	Must(t, cmp.Or(err, Equal(len(files), 0)))
}

func TestDemoLeavesARunningAgentAlone(t *testing.T) {
	t.Parallel()
	dev, temp := StartDev(t, WithAddress(DemoAddress())), OpenDir(t, Sandbox(t), "temp")
	Must(t, Contains(Invocation{Env: []string{"TMPDIR=" + temp}}.Fails(t, "demo", "-bind", dev.Address), dev.Address, "in use", "-bind"))
	expectNothingLeftIn(t, temp)
	members, err := dev.API().Members(t.Context())
	Must(t, cmp.Or(err, Equal(len(members), 1)))
	Must(t, Contains(dev.Muster("status"), "no fleets or jobs"))
}
