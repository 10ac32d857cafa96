//go:build slow

package cluster

import (
	"testing"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestFailedNodesAreCriticalUntilTheyReturnOrAreForcedOut(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 3, WithoutWork)
	leader := LeaderOf(t, servers...)
	client, dead := StartClient(t, servers, WithoutWork), Except(servers, leader)[0]
	Must(t, client.Put("/v1/agent/service/register", `{"Name": "db", "Port": 5432}`).Err)
	leader.AwaitPassing("db", 1)
	Must(t, Contains(leader.Refuses("force-leave", client.Name), "alive", "muster leave"))
	Must(t, Contains(leader.Refuses("force-leave", client.Name+"x"), "no member", `"`+client.Name+`"`))

	client.Kill()
	dead.Kill()
	leader.AwaitPassing("db", 0)
	Must(t, Contains(leader.Get("/v1/health/service/db").Body, "serfHealth", "critical"))
	Eventually(t, "it to leave DNS", func() error { return Equal(ResolveSRV(t, leader, "udp", "db.service.consul"), nil) })
	AwaitMemberStatus(t, leader, dead, api.MemberFailed)
	awaitRaftPeers(t, leader, servers...)

	client.Start()
	leader.AwaitPassing("db", 1)
	leader.Muster("force-leave", dead.Name)
	awaitRaftPeers(t, leader, Except(servers, dead)...)
	AwaitCatalogNodes(t, leader, append(Except(servers, dead), client)...)
}
