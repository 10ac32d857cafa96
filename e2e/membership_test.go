package e2e

import (
	"cmp"
	"encoding/json"
	"slices"
	"testing"

	"github.com/muster-cluster/muster/api"
)

func TestClusterFormsInAnyStartOrder(t *testing.T) {
	t.Parallel()
	role := withFlags("-server", "-bootstrap-expect=3")
	// All know only the hub, which starts last and knows nobody.
	hub := newAgent(t, withoutWork, role)
	client := newAgent(t, withoutWork, joining(hub)).start()
	servers := []*agent{newAgent(t, withoutWork, role, joining(hub)).start(), newAgent(t, withoutWork, role, joining(hub)).start(), hub}
	must(t, contains(servers[0].get("/v1/status/leader").Body, `""`))
	hub.start()

	leaderOf(t, append(servers, client)...)
	must(t, client.put("/v1/kv/formed", "yes").Err)
	awaitRaftPeers(t, client, servers...)
	awaitCatalogNodes(t, client, append(servers, client)...)
	client.awaitPassing("consul", 3)
}

func TestJoinAndLeave(t *testing.T) {
	t.Parallel()
	server := startServers(t, 1, withoutWork)[0]
	byFlag := newAgent(t, withoutWork, withFlags("-join", server.Address)).start()
	byCommand := newAgent(t).start()
	must(t, contains(byCommand.refuses("join", loopbackAddress()), "no agent answers"))
	must(t, contains(byCommand.muster("join", server.Address), "Joined 1 agent"))
	awaitCatalogNodes(t, server, server, byFlag, byCommand)
	must(t, contains(server.muster("members"), byFlag.Name, byCommand.Address+":8301", "alive", "server", "client"))

	server.muster("apply", writeWorkload(t, `fleet "idle" { command = %s }`, idleStandIn.hcl()))
	pid := server.awaitReady("idle", 1)[0].Process.PID
	byCommand.muster("leave")
	must(t, cmp.Or(equal(byCommand.wait().Code, 0), equal(processRuns(pid), false)))
	awaitMemberStatus(t, server, byCommand, api.MemberLeft)

	must(t, equal(byFlag.terminate().Code, 0))
	awaitMemberStatus(t, server, byFlag, api.MemberLeft)
	awaitCatalogNodes(t, server, server)

	byCommand.start().muster("join", server.Address)
	server.awaitReady("idle", 1)
}

func TestServersLeave(t *testing.T) {
	t.Parallel()
	servers := startServers(t, 3, withoutWork)
	leader := leaderOf(t, servers...)
	followers := except(servers, leader)
	must(t, leader.put("/v1/kv/colour", "red").Err)
	awaitCatalogNodes(t, leader, servers...)

	for _, leaver := range []*agent{followers[0], leader} {
		leaver.muster("leave")
		must(t, equal(leaver.wait().Code, 0))
		servers = except(servers, leaver)
		awaitRaftPeers(t, followers[1], servers...)
		awaitCatalogNodes(t, followers[1], servers...)
	}
	must(t, cmp.Or(followers[1].holdsKey("colour", "red", "consistent"), followers[1].put("/v1/kv/colour", "blue").Err))
}

func TestFailedNodesAreCriticalUntilTheyReturnOrAreForcedOut(t *testing.T) {
	t.Parallel()
	servers := startServers(t, 3, withoutWork)
	leader := leaderOf(t, servers...)
	client, dead := startClient(t, servers, withoutWork), except(servers, leader)[0]
	must(t, client.put("/v1/agent/service/register", `{"Name": "db", "Port": 5432}`).Err)
	leader.awaitPassing("db", 1)
	must(t, contains(leader.refuses("force-leave", client.Name), "alive", "muster leave"))
	must(t, contains(leader.refuses("force-leave", client.Name+"x"), "no member", `"`+client.Name+`"`))

	client.kill()
	dead.kill()
	leader.awaitPassing("db", 0)
	must(t, contains(leader.get("/v1/health/service/db").Body, "serfHealth", "critical"))
	eventually(t, "it to leave DNS", func() error { return equal(resolveSRV(t, leader, "udp", "db.service.consul"), nil) })
	awaitMemberStatus(t, leader, dead, api.MemberFailed)
	awaitRaftPeers(t, leader, servers...)

	client.start()
	leader.awaitPassing("db", 1)
	leader.muster("force-leave", dead.Name)
	awaitRaftPeers(t, leader, except(servers, dead)...)
	awaitCatalogNodes(t, leader, append(except(servers, dead), client)...)
}

func TestAgentWithContainersStaysAMemberAtSIGTERM(t *testing.T) {
	t.Parallel()
	servers := startServers(t, 1, withoutWork)
	server, client := servers[0], startClient(t, servers)
	server.muster("apply", writeWorkload(t, `fleet "idle" { command = %s }`, idleStandIn.hcl()))
	before := server.awaitReady("idle", 1)

	must(t, equal(client.terminate().Code, 0))
	must(t, equal(processRuns(before[0].Process.PID), true))
	awaitCatalogNodes(t, server, server, client)
	client.start().muster("scale", "idle", "2")
	must(t, equal(processesOf(server.awaitReady("idle", 2)[:1]), processesOf(before)))
}

func awaitMemberStatus(t *testing.T, asked, member *agent, want api.MemberStatus) {
	t.Helper()
	eventually(t, member.Name+" to be "+want.String(), func() error {
		var members []api.Member
		err := json.Unmarshal([]byte(asked.muster("members", "-json")), &members)
		statuses := map[string]api.MemberStatus{}
		for _, m := range members {
			statuses[m.Name] = m.Status
		}
		return cmp.Or(err, equal(statuses[member.Name], want))
	})
}

func awaitRaftPeers(t *testing.T, asked *agent, servers ...*agent) {
	t.Helper()
	var want []string
	for _, server := range servers {
		want = append(want, server.Address+":8300")
	}
	slices.Sort(want)
	eventually(t, "the Raft peers", func() error {
		var peers []string
		err := asked.get("/v1/status/peers").decode(&peers)
		slices.Sort(peers)
		return cmp.Or(err, equal(peers, want))
	})
}

func awaitCatalogNodes(t *testing.T, asked *agent, agents ...*agent) {
	t.Helper()
	type node struct{ Node, Address string }
	var want []node
	for _, a := range agents {
		want = append(want, node{a.Name, a.Address})
	}
	slices.SortFunc(want, func(a, b node) int { return cmp.Compare(a.Node, b.Node) })
	eventually(t, "the catalog's nodes", func() error {
		var nodes []node
		err := asked.get("/v1/catalog/nodes").decode(&nodes)
		return cmp.Or(err, equal(nodes, want))
	})
}
