package e2e

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"sync"
	"syscall"
	"testing"

	"github.com/miekg/dns"
)

func (a *agent) awaitHealthy(voters int) {
	a.t.Helper()
	eventually(a.t, "healthy voters", func() error {
		health, err := a.api().ClusterHealth(a.t.Context())
		return cmp.Or(err, equal([]any{health.Healthy, len(health.Servers), health.FailureTolerance}, []any{true, voters, (voters - 1) / 2}))
	})
}

func TestRollingRestartFailsNoRequest(t *testing.T) {
	t.Parallel()
	keys := keygen(t)
	servers := startServers(t, 3, withKeys(keys), withoutWork)
	client := startClient(t, servers, withKeys(keys), withoutWork)
	var (
		acknowledged ledger
		writers      sync.WaitGroup
		// running is held for writing while its server is down, so that no request is sent to it.
		running = map[*agent]*sync.RWMutex{}
	)
	writing, stop := context.WithCancel(t.Context())
	t.Cleanup(writers.Wait)
	for _, a := range append([]*agent{client}, servers...) {
		up := new(sync.RWMutex)
		running[a] = up
		writers.Go(func() {
			for n := 0; writing.Err() == nil; n++ {
				key := fmt.Sprintf("ledger/%s/%d", a.Name, n)
				up.RLock()
				r := a.put("/v1/kv/"+key+"?cas=0", key)
				err := cmp.Or(r.Err, equal(r.Body, "true"), a.holdsKey(key, key))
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
	leader := leaderOf(t, servers...)
	for _, server := range append([]*agent{leader}, except(servers, leader)...) {
		acknowledged.awaitMore(t, 40)
		func() {
			running[server].Lock()
			defer running[server].Unlock()
			must(t, equal(server.terminate().Code, 0))
			acknowledged.awaitMore(t, 20)
			server.start()
		}()
		client.awaitHealthy(3)
	}
	stop()
	writers.Wait()
	must(t, acknowledged.audit(client, "consistent"))
}

func TestOperatorCommandsGuardTheQuorum(t *testing.T) {
	t.Parallel()
	servers := startServers(t, 3, withoutWork)
	followers := except(servers, leaderOf(t, servers...))
	heir, doomed := followers[0], followers[1]
	heir.awaitHealthy(3)
	must(t, contains(heir.muster("operator", "raft", "list-peers"), servers[0].Name, servers[1].Name, servers[2].Name, "leader"))
	must(t, contains(doomed.muster("operator", "raft", "transfer-leader", heir.Name), "Server "+heir.Name+" leads"))
	must(t, contains(heir.refuses("operator", "raft", "remove-peer", doomed.Name), "is running", "muster leave"))

	doomed.kill()
	other := except(except(servers, heir), doomed)[0]
	report := heir.try("operator", "autopilot", "health")
	must(t, cmp.Or(equal(report.Code, 1), contains(report.Stdout, "Healthy: false", "tolerance: 0")))
	const numbers = "1 of the 2 voters left would be healthy, and 2 are needed"
	must(t, contains(heir.refuses("operator", "raft", "remove-peer", "-address", other.Address+":8300"), numbers))
	must(t, contains(other.refuses("leave"), numbers))
	must(t, contains(heir.refuses("operator", "raft", "transfer-leader", doomed.Name), "2 of 3 voters are healthy"))

	// A replacement is staged and promoted, and then the dead server is cleared away.
	newAgent(t, withoutWork, withFlags("-server"), joining(heir)).start()
	heir.awaitHealthy(3)

	other.kill()
	heir.muster("operator", "raft", "remove-peer", other.Name)
	heir.awaitHealthy(2)
}

func TestRecoverBringsBackTheSurvivor(t *testing.T) {
	t.Parallel()
	servers := startServers(t, 3, withoutWork)
	client := startClient(t, servers)
	client.muster("apply", writeWorkload(t, `fleet "idle" { command = %s }`, idleStandIn.hcl()))
	running := processesOf(client.awaitReady("idle", 1))
	must(t, client.put("/v1/kv/kept", "yes").Err)
	survivor := except(servers, leaderOf(t, servers...))[0]
	eventually(t, "the survivor to have the write", func() error { return survivor.holdsKey("kept", "yes", "stale") })
	for _, lost := range except(servers, survivor) {
		lost.kill()
		must(t, os.RemoveAll(lost.DataDir))
	}
	eventually(t, "the client to be unready", func() error { return equal(client.get("/v1/agent/ready").Status, http.StatusServiceUnavailable) })

	recovery := []string{"operator", "recover", "-data-dir", survivor.DataDir}
	must(t, contains(invocation{}.fails(t, recovery...), "locked"))
	survivor.terminate()
	must(t, contains(invocation{}.fails(t, recovery...), "nothing has changed"))
	invocation{}.ok(t, append(recovery, "-yes")...)
	survivor.start()
	eventually(t, "the client to be ready", func() error { return client.get("/v1/agent/ready").Err })
	must(t, client.holdsKey("kept", "yes"))
	client.muster("scale", "idle", "2")
	now := processesOf(client.awaitReady("idle", 2))
	for id, pid := range running {
		must(t, cmp.Or(equal(now[id], pid), equal(processRuns(pid), true)))
	}

	startAll(except(servers, survivor)...)
	client.awaitHealthy(3)
}

func TestAgentsForgetWhatARecoveryLost(t *testing.T) {
	t.Parallel()
	servers := startServers(t, 3, withoutWork)
	client := startClient(t, servers, withoutWork)
	client.awaitHealthy(3)
	must(t, client.put("/v1/kv/colour", "kept").Err)
	survivor := except(servers, leaderOf(t, servers...))[0]
	eventually(t, "the survivor to have the write", func() error { return survivor.holdsKey("colour", "kept", "stale") })
	survivor.terminate()
	for range 30 {
		must(t, client.put("/v1/kv/colour", "lost").Err)
	}
	lostAt := client.get("/v1/kv/colour?raw").index()
	for _, lost := range except(servers, survivor) {
		lost.kill()
	}

	invocation{}.ok(t, "operator", "recover", "-data-dir", survivor.DataDir, "-yes")
	survivor.start()
	eventually(t, "the client to be ready", func() error { return client.get("/v1/agent/ready").Err })
	recovered := client.get("/v1/kv/colour?raw")
	must(t, cmp.Or(equal(recovered.Body, "kept"), equal(recovered.index() > lostAt, true)))
	must(t, client.put("/v1/kv/colour", "new").Err)
	written := client.get("/v1/kv/colour?raw")
	must(t, cmp.Or(equal(written.Body, "new"), equal(written.index() > recovered.index(), true)))
}

func TestValidateTellsWorkloadsFromSettings(t *testing.T) {
	t.Parallel()
	for name, text := range map[string]string{
		"meta.hcl":  "node_meta {\n  job = \"api\"\n  queue-name = \"a\"\n}",
		"meta.json": "{\"node_meta\": {\n  \"fleet\": \"blue\"\n}}",
		"work.hcl":  `job "a" { command = ["true"] }`,
		"work.json": `{"job": {"a": {"command": ["true"]}}}`,
	} {
		invocation{}.ok(t, "validate", writeFile(t, name, text))
	}
}

func TestConfigFilesAreReadAgainAtAReload(t *testing.T) {
	t.Parallel()
	file := writeFile(t, "agent.hcl", "dns_config { node_ttl = \"5s\" }\ndisable_update_check = true")
	dev := startDev(t, withoutWork, withFlags("-config-file", file, "-log-json"))
	must(t, contains(dev.log(), `"level":"WARN"`, "disable_update_check has no effect"))
	hasTTL := func(seconds uint32) error {
		answer, err := dev.dig("udp", dev.Name+".node.consul.", dns.TypeA)
		if err != nil || len(answer.Answer) == 0 {
			return fmt.Errorf("got %v, %w", answer, err)
		}
		return equal(answer.Answer[0].Header().Ttl, seconds)
	}
	must(t, hasTTL(5))

	must(t, os.WriteFile(file, []byte(`dns_config { node_tl = "6s" }`), 0o600))
	must(t, contains(invocation{}.fails(t, "validate", file), "agent.hcl:1", `Did you mean "node_ttl"?`))
	must(t, contains(dev.refuses("reload"), `Did you mean "node_ttl"?`))
	must(t, hasTTL(5))

	must(t, os.WriteFile(file, []byte(`{"dns_config": {"node_ttl": "6s"}, "domain": "other"}`), 0o600))
	invocation{}.ok(t, "validate", file)
	dev.signal(syscall.SIGHUP)
	eventually(t, "the new TTL", func() error { return cmp.Or(hasTTL(6), contains(dev.log(), `"settings":["domain"]`)) })
}

func TestMetricsAndProfiles(t *testing.T) {
	t.Parallel()
	dev := startDev(t, withKeys(keygen(t)))
	dev.muster("apply", writeWorkload(t, `fleet "idle" { command = %s }`, idleStandIn.hcl()))
	must(t, contains(dev.get("/v1/agent/metrics?format=prometheus").Body,
		"muster_raft_leader 1", "muster_raft_commit_seconds_count", `muster_rpc_seconds_count{method="Work.Submit"} 1`,
		`muster_http_requests_total{failure="",route="PUT /v1/applications"} 1`, "muster_watch_upstream",
		"muster_scheduler_placements_total 1", `muster_containers{phase="running"} 1`, "go_goroutines"))
	must(t, contains(dev.get("/v1/agent/metrics").Body, `{"Name":"muster_raft_leader","Value":1`))
	must(t, contains(dev.get("/debug/pprof/goroutine?debug=1").Body, "goroutine profile"))
	reader := dev.newToken("reader", `operator = "write" agent_prefix "" { policy = "write" }`)
	must(t, equal(dev.get("/debug/pprof/heap", sending(reader.SecretID)).Status, http.StatusForbidden))
}
