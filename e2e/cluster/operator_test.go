package cluster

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

	. "github.com/muster-cluster/muster/e2e/harness"
)

func awaitHealthy(a *Agent, voters int) {
	a.T.Helper()
	Eventually(a.T, "healthy voters", func() error {
		health, err := a.API().ClusterHealth(a.T.Context())
		return cmp.Or(err, Equal([]any{health.Healthy, len(health.Servers), health.FailureTolerance}, []any{true, voters, (voters - 1) / 2}))
	})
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

func TestValidateTellsWorkloadsFromSettings(t *testing.T) {
	t.Parallel()
	for name, text := range map[string]string{
		"meta.hcl":  "node_meta {\n  job = \"api\"\n  queue-name = \"a\"\n}",
		"meta.json": "{\"node_meta\": {\n  \"fleet\": \"blue\"\n}}",
		"work.hcl":  `job "a" { command = ["true"] }`,
		"work.json": `{"job": {"a": {"command": ["true"]}}}`,
	} {
		Invocation{}.OK(t, "validate", WriteFile(t, name, text))
	}
}

func TestConfigFilesAreReadAgainAtAReload(t *testing.T) {
	t.Parallel()
	file := WriteFile(t, "agent.hcl", "dns_config { node_ttl = \"5s\" }\ndisable_update_check = true")
	dev := StartDev(t, WithoutWork, WithFlags("-config-file", file, "-log-json"))
	Must(t, Contains(dev.Log(), `"level":"WARN"`, "disable_update_check has no effect"))
	hasTTL := func(seconds uint32) error {
		answer, err := dev.Dig("udp", dev.Name+".node.consul.", dns.TypeA)
		if err != nil || len(answer.Answer) == 0 {
			return fmt.Errorf("got %v, %w", answer, err)
		}
		return Equal(answer.Answer[0].Header().Ttl, seconds)
	}
	Must(t, hasTTL(5))

	Must(t, os.WriteFile(file, []byte(`dns_config { node_tl = "6s" }`), 0o600))
	Must(t, Contains(Invocation{}.Fails(t, "validate", file), "agent.hcl:1", `Did you mean "node_ttl"?`))
	Must(t, Contains(dev.Refuses("reload"), `Did you mean "node_ttl"?`))
	Must(t, hasTTL(5))

	Must(t, os.WriteFile(file, []byte(`{"dns_config": {"node_ttl": "6s"}, "domain": "other"}`), 0o600))
	Invocation{}.OK(t, "validate", file)
	dev.Signal(syscall.SIGHUP)
	Eventually(t, "the new TTL", func() error { return cmp.Or(hasTTL(6), Contains(dev.Log(), `"settings":["domain"]`)) })
}

func TestMetricsAndProfiles(t *testing.T) {
	t.Parallel()
	dev := StartDev(t, WithKeys(Keygen(t)))
	dev.Muster("apply", WriteWorkload(t, `fleet "idle" { command = %s }`, IdleStandIn.HCL()))
	Must(t, Contains(dev.Get("/v1/agent/metrics?format=prometheus").Body,
		"muster_raft_leader 1", "muster_raft_commit_seconds_count", `muster_rpc_seconds_count{method="Work.Submit"} 1`,
		`muster_http_requests_total{failure="",route="PUT /v1/applications"} 1`, "muster_watch_upstream",
		"muster_scheduler_placements_total 1", `muster_containers{phase="running"} 1`, "go_goroutines"))
	Must(t, Contains(dev.Get("/v1/agent/metrics").Body, `{"Name":"muster_raft_leader","Value":1`))
	Must(t, Contains(dev.Get("/debug/pprof/goroutine?debug=1").Body, "goroutine profile"))
	reader := dev.NewToken("reader", `operator = "write" agent_prefix "" { policy = "write" }`)
	Must(t, Equal(dev.Get("/debug/pprof/heap", Sending(reader.SecretID)).Status, http.StatusForbidden))
}
