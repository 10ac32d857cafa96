//go:build slow

package cluster

import (
	"cmp"
	"net/http"
	"testing"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestOnlyStaleReadsAreAnsweredWithoutAQuorum(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 3, WithoutWork)
	survivor := LeaderOf(t, servers...)
	for _, server := range servers {
		Must(t, server.Put("/v1/kv/colour", server.Name).Err)
		for _, reader := range servers {
			Must(t, cmp.Or(reader.HoldsKey("colour", server.Name), reader.HoldsKey("colour", server.Name, "consistent")))
		}
	}
	last := servers[2].Name
	Eventually(t, "the survivor to have the last write", func() error { return survivor.HoldsKey("colour", last, "stale") })
	for _, server := range Except(servers, survivor) {
		server.Kill()
	}

	// The survivor may still believe that it leads, but it cannot have that confirmed.
	write := make(chan Reply, 1)
	go func() { write <- survivor.Put("/v1/kv/other", "x") }()
	for _, r := range []Reply{survivor.Get("/v1/kv/colour?consistent"), <-write} {
		Must(t, cmp.Or(Equal(r.Status, http.StatusInternalServerError), Contains(r.Body, "No cluster leader")))
	}
	stale := survivor.Get("/v1/kv/colour?raw&stale")
	Must(t, cmp.Or(Equal(stale.Body, last), Equal(stale.Header.Get("X-Consul-KnownLeader"), "false")))
}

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
