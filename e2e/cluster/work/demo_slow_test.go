//go:build slow

package work

import (
	"cmp"
	"strings"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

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
