package e2e

import (
	"cmp"
	"fmt"
	"slices"
	"testing"

	"github.com/muster-cluster/muster/api"
)

func TestARestoreBringsBackNoOldForce(t *testing.T) {
	t.Parallel()
	server := startServers(t, 1)[0]
	fleet := witnessFleet(t, "arena", 1)
	server.muster("apply", fleet)
	server.muster("stop", "-force", "arena")
	forced := server.saveSnapshot()
	server.muster("apply", fleet)
	claim := server.claim("arena", api.ClaimRequest{})
	game := server.witnessOf(claim.ID, claim.Ports)

	server.muster("snapshot", "restore", forced)
	// Once this has run, the new planner has looked at every application, and the node has had its orders.
	server.muster("run", "--", "true")
	containers, err := server.containers("arena")
	must(t, err)
	match := containers[slices.IndexFunc(containers, func(c api.Container) bool { return c.ID == claim.ID })]
	must(t, cmp.Or(equal(match.Phase, api.PhaseRunning), equal(match.Drain.Force, false)))
	game.undisturbed("Allocated", "a restore")
}

func TestPortRangesAreBlocksThatDoNotOverlap(t *testing.T) {
	t.Parallel()
	dev := startDev(t, withFlags("-port-range=22000-22024"))
	dev.muster("apply", "-detach", writeWorkload(t, "fleet \"wide\" {\n count = 3\n command = %s\n port \"game\" { count = 10 }\n}", idleStandIn.hcl()))
	var firsts []int
	for _, c := range dev.awaitReady("wide", 2) {
		firsts = append(firsts, c.Ports["game"])
	}
	slices.Sort(firsts)
	must(t, equal(fmt.Sprint(firsts), "[22000 22010]"))
	eventually(t, "the third to wait", func() error { return contains(dev.muster("status", "wide"), "too few ports") })
}
