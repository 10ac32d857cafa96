package games

import (
	"cmp"
	"fmt"
	"slices"
	"testing"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestARestoreBringsBackNoOldForce(t *testing.T) {
	t.Parallel()
	server := StartServers(t, 1)[0]
	fleet := WitnessFleet(t, "arena", 1)
	server.Muster("apply", fleet)
	server.Muster("stop", "-force", "arena")
	forced := server.SaveSnapshot()
	server.Muster("apply", fleet)
	claim := server.Claim("arena", api.ClaimRequest{})
	game := server.WitnessOf(claim.ID, claim.Ports)

	server.Muster("snapshot", "restore", forced)
	// Once this has run, the new planner has looked at every application, and the node has had its orders.
	server.Muster("run", "--", "true")
	containers, err := server.Containers("arena")
	Must(t, err)
	match := containers[slices.IndexFunc(containers, func(c api.Container) bool { return c.ID == claim.ID })]
	Must(t, cmp.Or(Equal(match.Phase, api.PhaseRunning), Equal(match.Drain.Force, false)))
	game.Undisturbed("Allocated", "a restore")
}

func TestPortRangesAreBlocksThatDoNotOverlap(t *testing.T) {
	t.Parallel()
	dev := StartDev(t, WithFlags("-port-range=22000-22024"))
	dev.Muster("apply", "-detach", WriteWorkload(t, "fleet \"wide\" {\n count = 3\n command = %s\n port \"game\" { count = 10 }\n}", IdleStandIn.HCL()))
	var firsts []int
	for _, c := range dev.AwaitReady("wide", 2) {
		firsts = append(firsts, c.Ports["game"])
	}
	slices.Sort(firsts)
	Must(t, Equal(fmt.Sprint(firsts), "[22000 22010]"))
	Eventually(t, "the third to wait", func() error { return Contains(dev.Muster("status", "wide"), "too few ports") })
}
