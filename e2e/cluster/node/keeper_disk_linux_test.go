//go:build root

package node

import (
	"testing"

	"github.com/muster-cluster/muster/agent/node/keeper/keepertest"
	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestAGamesOwnClaimOutlastsAFullDiskAndItsKeeper(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 1, WithoutWork)
	node := StartClient(t, servers, WithFlags("-min-free-disk=1MiB"), func(a *Agent) { a.DataDir = MountSmallDisk(t, a.Name) })
	node.Muster("apply", WitnessFleet(t, "arena", 1))
	c := node.AwaitReady("arena", 1)[0]

	node.Kill() // so that only the keeper hears of the claim
	FillUp(t, node.DataDir)
	node.WitnessOf(c.ID, c.Ports).Call("POST /agones/allocate", "{}")
	keepertest.Kill(t, keepertest.PID(node.DataDir+"/work"))
	MakeRoom(t, node.DataDir)
	node.Start()
	Must(t, Equal(node.AwaitContainer(c.ID, "adopted", IsDraining).Claimed, true))
}
