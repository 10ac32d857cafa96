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

func TestCtrlCOnTheDemoLeavesNothing(t *testing.T) {
	t.Parallel()
	for name, sign := range map[string]string{"while it starts": "Starting", "while it applies": "fleet web: created", "once it is ready": "Ctrl-C"} {
		t.Run(name, func(t *testing.T) {
			temp, first := OpenDir(t, Sandbox(t), "temp"), NewAgent(t, WithAddress(DemoAddress()))
			demo := Invocation{Env: []string{"TMPDIR=" + temp}}.Start(t, "demo", "-bind", first.Address)
			Eventually(t, sign, func() error {
				if demo.Exited() {
					t.Fatal(demo.Wait())
				}
				return Contains(demo.Output(), sign)
			})
			if sign == "Ctrl-C" {
				ExpectServing(t, first.AwaitPassing("web", 3), first.AwaitReady("web", 3))
				Must(t, Equal(strings.Count(first.Muster("logs", "primes"), "primes from"), 12))
				Must(t, Equal(len(ProcessesIn(temp)) >= 6, true))
			}
			r := demo.Interrupt()
			Must(t, cmp.Or(Equal(r.Stderr, ""), Equal(r.Code, 0)))
			expectNothingLeftIn(t, temp)
		})
	}
}

func TestBadCommandsSayWhatToDo(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	dev.Muster("apply", WriteWorkload(t, `fleet "idle" { command = %s }`, IdleStandIn.HCL()))
	for line, hint := range map[string]string{
		"statsu": `"status"`, "status -jsno": "-json", "scale idle": "Usage", "scale idle many": `"many"`, "scale idle -1": "-1",
		"status idel": `"idle"`, "logs idel": `"idle"`, "scale idel 2": `"idle"`, "stop idel": `"idle"`, "delete idel": `"idle"`,
		"members -http-addr " + LoopbackAddress() + ":8500": "MUSTER_HTTP_ADDR",
	} {
		if err := Contains(dev.Refuses(strings.Fields(line)...), hint); err != nil {
			t.Errorf("muster %s: %v", line, err)
		}
	}
	Must(t, Contains(dev.Refuses("stop", ""), "argument is empty"))
	nowhere := LoopbackAddress() + ":8500"
	Must(t, Contains(dev.Command("MUSTER_HTTP_ADDR="+nowhere).Fails(t, "status"), "no agent answers at "+nowhere))
	dev.AwaitReady("idle", 1)
}
