//go:build slow

package access

import (
	"cmp"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestGossipCannotGiveUpANodesContainers(t *testing.T) {
	t.Parallel()
	dir := Keygen(t)
	server := StartDev(t, WithKeys(dir), WithoutWork)
	victim := StartClient(t, []*Agent{server}, WithKeys(dir))
	server.Muster("apply", WriteWorkload(t, `fleet "idle" { command = %s }`, IdleStandIn.HCL()))
	container := server.AwaitReady("idle", 1)[0]
	pool := newKeyHolder(t, dir, "rumour", server).gossip(server, map[string]string{"role": "node"})

	victim.Kill() // so that it cannot deny what is said of it
	Must(t, pool.RemoveFailedNode(victim.Name))
	Eventually(t, "gossip to say that it left", func() error { return Contains(server.Muster("members"), " left ") })
	Eventually(t, "the leader to count it as failed", func() error {
		var workers []struct{ Node string }
		Must(t, cmp.Or(server.Get("/v1/workers").Decode(&workers), Equal(len(workers), 1)))
		list, err := server.Containers("idle")
		return cmp.Or(err, Equal(string(list[0].Phase), "unknown"))
	})
	victim.Start()
	Must(t, Equal(server.AwaitReady("idle", 1)[0].ID, container.ID))
}
