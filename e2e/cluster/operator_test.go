package cluster

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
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

func TestClusterFormsInAnyStartOrder(t *testing.T) {
	t.Parallel()
	role := WithFlags("-server", "-bootstrap-expect=3")
	// All know only the hub, which starts last and knows nobody.
	hub := NewAgent(t, WithoutWork, role)
	client := NewAgent(t, WithoutWork, Joining(hub)).Start()
	servers := []*Agent{NewAgent(t, WithoutWork, role, Joining(hub)).Start(), NewAgent(t, WithoutWork, role, Joining(hub)).Start(), hub}
	Must(t, Contains(servers[0].Get("/v1/status/leader").Body, `""`))
	hub.Start()

	LeaderOf(t, append(servers, client)...)
	Must(t, client.Put("/v1/kv/formed", "yes").Err)
	client.AwaitPeers(servers...)
	AwaitCatalogNodes(t, client, append(servers, client)...)
	client.AwaitPassing("consul", 3)
}

func TestAgentWithContainersStaysAMemberAtSIGTERM(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 1, WithoutWork)
	server, client := servers[0], StartClient(t, servers)
	server.Muster("apply", WriteWorkload(t, `fleet "idle" { command = %s }`, IdleStandIn.HCL()))
	before := server.AwaitReady("idle", 1)

	Must(t, Equal(client.Terminate().Code, 0))
	Must(t, Equal(ProcessRuns(before[0].Process.PID), true))
	AwaitCatalogNodes(t, server, server, client)
	client.Start().Muster("scale", "idle", "2")
	Must(t, Equal(ProcessesOf(server.AwaitReady("idle", 2)[:1]), ProcessesOf(before)))
}
