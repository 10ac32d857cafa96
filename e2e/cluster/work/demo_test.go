package work

import (
	"cmp"
	"os"
	"strings"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func expectNothingLeftIn(t *testing.T, dir string) {
	t.Helper()
	Must(t, Equal(ProcessesIn(dir), nil))
	files, err := os.ReadDir(dir)
	Must(t, cmp.Or(err, Equal(len(files), 0)))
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

func TestDemoLeavesARunningAgentAlone(t *testing.T) {
	t.Parallel()
	dev, temp := StartDev(t, WithAddress(DemoAddress())), OpenDir(t, Sandbox(t), "temp")
	Must(t, Contains(Invocation{Env: []string{"TMPDIR=" + temp}}.Fails(t, "demo", "-bind", dev.Address), dev.Address, "in use", "-bind"))
	expectNothingLeftIn(t, temp)
	members, err := dev.API().Members(t.Context())
	Must(t, cmp.Or(err, Equal(len(members), 1)))
	Must(t, Contains(dev.Muster("status"), "no fleets or jobs"))
}
