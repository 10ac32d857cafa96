//go:build root

package e2e

import (
	"testing"

	"github.com/muster-cluster/muster/agent/node/keeper/keepertest"
)

func TestAGamesOwnClaimOutlastsAFullDiskAndItsKeeper(t *testing.T) {
	t.Parallel()
	servers := startServers(t, 1, withoutWork)
	node := startClient(t, servers, withFlags("-min-free-disk=1MiB"), func(a *agent) { a.DataDir = mountSmallDisk(t, a.Name) })
	node.muster("apply", witnessFleet(t, "arena", 1))
	c := node.awaitReady("arena", 1)[0]

	node.kill() // so that only the keeper hears of the claim
	fillUp(t, node.DataDir)
	node.witnessOf(c.ID, c.Ports).call("POST /agones/allocate", "{}")
	keepertest.Kill(t, keepertest.PID(node.DataDir+"/work"))
	makeRoom(t, node.DataDir)
	node.start()
	must(t, equal(node.awaitContainer(c.ID, "adopted", isDraining).Claimed, true))
}
