//go:build slow

package cluster

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"sync"
	"testing"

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
