//go:build slow

package cluster

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestRecoverBringsBackTheSurvivor(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 3, WithoutWork)
	client := StartClient(t, servers)
	client.Muster("apply", WriteWorkload(t, `fleet "idle" { command = %s }`, IdleStandIn.HCL()))
	running := ProcessesOf(client.AwaitReady("idle", 1))
	Must(t, client.Put("/v1/kv/kept", "yes").Err)
	survivor := Except(servers, LeaderOf(t, servers...))[0]
	Eventually(t, "the survivor to have the write", func() error { return survivor.HoldsKey("kept", "yes", "stale") })
	for _, lost := range Except(servers, survivor) {
		lost.Kill()
		Must(t, os.RemoveAll(lost.DataDir))
	}
	Eventually(t, "the client to be unready", func() error { return Equal(client.Get("/v1/agent/ready").Status, http.StatusServiceUnavailable) })

	recovery := []string{"operator", "recover", "-data-dir", survivor.DataDir}
	Must(t, Contains(Invocation{}.Fails(t, recovery...), "locked"))
	survivor.Terminate()
	Must(t, Contains(Invocation{}.Fails(t, recovery...), "nothing has changed"))
	Invocation{}.OK(t, append(recovery, "-yes")...)
	survivor.Start()
	Eventually(t, "the client to be ready", func() error { return client.Get("/v1/agent/ready").Err })
	Must(t, client.HoldsKey("kept", "yes"))
	client.Muster("scale", "idle", "2")
	now := ProcessesOf(client.AwaitReady("idle", 2))
	for id, pid := range running {
		Must(t, cmp.Or(Equal(now[id], pid), Equal(ProcessRuns(pid), true)))
	}

	StartAll(Except(servers, survivor)...)
	awaitHealthy(client, 3)
}

func TestRollingRestartFailsNoRequest(t *testing.T) {
	t.Parallel()
	keys := Keygen(t)
	servers := StartServers(t, 3, WithKeys(keys), WithoutWork)
	client := StartClient(t, servers, WithKeys(keys), WithoutWork)
	var (
		acknowledged ledger
		writers      sync.WaitGroup
		// running is held for writing while its server is down, so that no request is sent to it.
		running = map[*Agent]*sync.RWMutex{}
	)
	writing, stop := context.WithCancel(t.Context())
	t.Cleanup(writers.Wait)
	for _, a := range append([]*Agent{client}, servers...) {
		up := new(sync.RWMutex)
		running[a] = up
		writers.Go(func() {
			for n := 0; writing.Err() == nil; n++ {
				key := fmt.Sprintf("ledger/%s/%d", a.Name, n)
				up.RLock()
				r := a.Put("/v1/kv/"+key+"?cas=0", key)
				err := cmp.Or(r.Err, Equal(r.Body, "true"), a.HoldsKey(key, key))
				up.RUnlock()
				if err != nil && writing.Err() == nil {
					t.Errorf("through %s: %v", a.Name, err)
					return
				}
				acknowledged.mu.Lock()
				acknowledged.keys = append(acknowledged.keys, key)
				acknowledged.mu.Unlock()
			}
		})
	}
	leader := LeaderOf(t, servers...)
	for _, server := range append([]*Agent{leader}, Except(servers, leader)...) {
		acknowledged.awaitMore(t, 40)
		func() {
			running[server].Lock()
			defer running[server].Unlock()
			Must(t, Equal(server.Terminate().Code, 0))
			acknowledged.awaitMore(t, 20)
			server.Start()
		}()
		awaitHealthy(client, 3)
	}
	stop()
	writers.Wait()
	Must(t, acknowledged.audit(client, "consistent"))
}

func TestOperatorCommandsGuardTheQuorum(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 3, WithoutWork)
	followers := Except(servers, LeaderOf(t, servers...))
	heir, doomed := followers[0], followers[1]
	awaitHealthy(heir, 3)
	Must(t, Contains(heir.Muster("operator", "raft", "list-peers"), servers[0].Name, servers[1].Name, servers[2].Name, "leader"))
	Must(t, Contains(doomed.Muster("operator", "raft", "transfer-leader", heir.Name), "Server "+heir.Name+" leads"))
	Must(t, Contains(heir.Refuses("operator", "raft", "remove-peer", doomed.Name), "is running", "muster leave"))

	doomed.Kill()
	other := Except(Except(servers, heir), doomed)[0]
	report := heir.Try("operator", "autopilot", "health")
	Must(t, cmp.Or(Equal(report.Code, 1), Contains(report.Stdout, "Healthy: false", "tolerance: 0")))
	const numbers = "1 of the 2 voters left would be healthy, and 2 are needed"
	Must(t, Contains(heir.Refuses("operator", "raft", "remove-peer", "-address", other.Address+":8300"), numbers))
	Must(t, Contains(other.Refuses("leave"), numbers))
	Must(t, Contains(heir.Refuses("operator", "raft", "transfer-leader", doomed.Name), "2 of 3 voters are healthy"))

	// A replacement is staged and promoted, and then the dead server is cleared away.
	NewAgent(t, WithoutWork, WithFlags("-server"), Joining(heir)).Start()
	awaitHealthy(heir, 3)

	other.Kill()
	heir.Muster("operator", "raft", "remove-peer", other.Name)
	awaitHealthy(heir, 2)
}

func TestAgentsForgetWhatARecoveryLost(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 3, WithoutWork)
	client := StartClient(t, servers, WithoutWork)
	awaitHealthy(client, 3)
	Must(t, client.Put("/v1/kv/colour", "kept").Err)
	survivor := Except(servers, LeaderOf(t, servers...))[0]
	Eventually(t, "the survivor to have the write", func() error { return survivor.HoldsKey("colour", "kept", "stale") })
	survivor.Terminate()
	for range 30 {
		Must(t, client.Put("/v1/kv/colour", "lost").Err)
	}
	lostAt := client.Get("/v1/kv/colour?raw").Index()
	for _, lost := range Except(servers, survivor) {
		lost.Kill()
	}

	Invocation{}.OK(t, "operator", "recover", "-data-dir", survivor.DataDir, "-yes")
	survivor.Start()
	Eventually(t, "the client to be ready", func() error { return client.Get("/v1/agent/ready").Err })
	recovered := client.Get("/v1/kv/colour?raw")
	Must(t, cmp.Or(Equal(recovered.Body, "kept"), Equal(recovered.Index() > lostAt, true)))
	Must(t, client.Put("/v1/kv/colour", "new").Err)
	written := client.Get("/v1/kv/colour?raw")
	Must(t, cmp.Or(Equal(written.Body, "new"), Equal(written.Index() > recovered.Index(), true)))
}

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
	leader.AwaitPeers(servers...)

	client.Start()
	leader.AwaitPassing("db", 1)
	leader.Muster("force-leave", dead.Name)
	leader.AwaitPeers(Except(servers, dead)...)
	AwaitCatalogNodes(t, leader, append(Except(servers, dead), client)...)
}

func TestDamagedServerStopsAndNamesTheWayBack(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 3, WithoutWork, WithFlags("-raft-snapshot-threshold=16", "-raft-snapshot-interval=50ms"))
	victim := Except(servers, LeaderOf(t, servers...))[0]
	var acknowledged ledger
	stop := acknowledged.keepWriting(t, 2, servers)
	acknowledged.awaitMore(t, 40)
	Eventually(t, "a snapshot", func() error { return Contains(ReadText(snapshotOf(victim)), "ledger/") })
	stop()
	victim.Terminate()

	dir := filepath.Join(victim.DataDir, "raft")
	for _, path := range []string{snapshotOf(victim), logOf(victim)} {
		alterFile(t, path, "ledger/", "ledgar/")
		r := victim.Launch().Wait()
		Must(t, cmp.Or(Equal(r.Code, 1), Contains(r.Stderr, path+" is damaged", "remove-peer", "move "+dir+" away")))
		Must(t, Contains(Invocation{}.Fails(t, "operator", "recover", "-data-dir", victim.DataDir, "-yes"), path+" is damaged"))
		alterFile(t, path, "ledgar/", "ledger/")
	}

	Except(servers, victim)[0].Muster("operator", "raft", "remove-peer", victim.Name)
	Must(t, os.Rename(dir, dir+".damaged"))
	victim.Start()
	acknowledged.auditAll(t, servers)
}

func TestJoinAndLeave(t *testing.T) {
	t.Parallel()
	server := StartServers(t, 1, WithoutWork)[0]
	byFlag := NewAgent(t, WithoutWork, WithFlags("-join", server.Address)).Start()
	byCommand := NewAgent(t).Start()
	Must(t, Contains(byCommand.Refuses("join", LoopbackAddress()), "no agent answers"))
	Must(t, Contains(byCommand.Muster("join", server.Address), "Joined 1 agent"))
	AwaitCatalogNodes(t, server, server, byFlag, byCommand)
	Must(t, Contains(server.Muster("members"), byFlag.Name, byCommand.Address+":8301", "alive", "server", "client"))

	server.Muster("apply", WriteWorkload(t, `fleet "idle" { command = %s }`, IdleStandIn.HCL()))
	pid := server.AwaitReady("idle", 1)[0].Process.PID
	byCommand.Muster("leave")
	Must(t, cmp.Or(Equal(byCommand.Wait().Code, 0), Equal(ProcessRuns(pid), false)))
	AwaitMemberStatus(t, server, byCommand, api.MemberLeft)

	Must(t, Equal(byFlag.Terminate().Code, 0))
	AwaitMemberStatus(t, server, byFlag, api.MemberLeft)
	AwaitCatalogNodes(t, server, server)

	byCommand.Start().Muster("join", server.Address)
	server.AwaitReady("idle", 1)
}

func TestServersLeave(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 3, WithoutWork)
	leader := LeaderOf(t, servers...)
	followers := Except(servers, leader)
	Must(t, leader.Put("/v1/kv/colour", "red").Err)
	AwaitCatalogNodes(t, leader, servers...)

	for _, leaver := range []*Agent{followers[0], leader} {
		leaver.Muster("leave")
		Must(t, Equal(leaver.Wait().Code, 0))
		servers = Except(servers, leaver)
		followers[1].AwaitPeers(servers...)
		AwaitCatalogNodes(t, followers[1], servers...)
	}
	Must(t, cmp.Or(followers[1].HoldsKey("colour", "red", "consistent"), followers[1].Put("/v1/kv/colour", "blue").Err))
}

func TestADeadServerKeepsItsVoteUntilAnotherHasOne(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 3, WithoutWork)
	leader := LeaderOf(t, servers...)
	dead := Except(servers, leader)[0]
	dead.Kill()
	AwaitMemberStatus(t, leader, dead, api.MemberFailed)
	NewAgent(t, WithoutWork, WithFlags("-server"), Joining(leader)).Start()
	Eventually(t, "the dead server to be removed", func() error {
		var raft struct {
			Servers []struct {
				Address string
				Voter   bool
			}
		}
		if err := leader.Get("/v1/operator/raft/configuration").Decode(&raft); err != nil {
			return err
		}
		var voters []string
		for _, server := range raft.Servers {
			if server.Voter {
				voters = append(voters, server.Address)
			}
		}
		if len(voters) < len(servers) {
			t.Fatalf("only %v vote", voters)
		}
		return Equal(slices.Contains(voters, dead.Address+":8300"), false)
	})
}
