package work

import (
	"cmp"
	"os"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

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
