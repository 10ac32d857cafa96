package cluster

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"slices"
	"syscall"
	"testing"

	"github.com/miekg/dns"

	"github.com/muster-cluster/muster/api"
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
