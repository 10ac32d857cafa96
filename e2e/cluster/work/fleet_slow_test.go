//go:build slow

package work

import (
	"cmp"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestFleetOutlivesTheLeaderAndItsAgent(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 3, WithoutWork)
	client := StartClient(t, servers)
	example, err := os.ReadFile(ModuleRoot + "/examples/web.hcl")
	Must(t, err)
	file := WriteFile(t, "web.hcl", strings.Replace(string(example), `["muster"`, "["+strconv.Quote(MusterBinary), 1))

	Must(t, Contains(client.Muster("apply", file), "fleet web: created"))
	addresses, err := client.Passing("web")
	Must(t, cmp.Or(err, Equal(len(addresses), 3)))
	first := client.AwaitReady("web", 3)
	ExpectServing(t, addresses, first)
	for _, network := range []string{"udp", "tcp"} {
		// DNS may be answered by a follower that is a moment behind.
		Eventually(t, "SRV records", func() error { return Equal(ResolveSRV(t, client, network, "web.service.consul"), addresses) })
	}

	LeaderOf(t, servers...).Kill()
	client.Muster("scale", "web", "5")
	all := client.AwaitReady("web", 5)
	Must(t, Equal(ProcessesOf(all[:3]), ProcessesOf(first)))
	addresses = client.AwaitPassing("web", 5)

	client.Kill()
	ExpectServing(t, addresses, all)
	client.Start()
	// Only an agent that has found its containers again can start a sixth, or read their logs.
	client.Muster("scale", "web", "6")
	more := client.AwaitReady("web", 6)
	Must(t, Equal(ProcessesOf(more[:5]), ProcessesOf(all)))
	ExpectServing(t, client.AwaitPassing("web", 6), more)
	Must(t, Contains(client.Muster("logs", first[0].ID), "listening on"))
}

func TestDrainStartsReplacementsFirstAndSaysWhatItWaitsFor(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 1)
	old := servers[0]
	old.Muster("apply", WebFleet(t, WebStandIn, "1", Updating()))
	old.Muster("apply", "-detach", WriteWorkload(t, `
job "slow" { command = %[1]s }
fleet "logs" {
  command    = %[1]s
  every_node = true
}`, IdleStandIn.HCL()))
	first := old.AwaitReady("web", 1)[0]
	old.AwaitReady("slow", 1)
	old.AwaitReady("logs", 1)
	Must(t, Contains(old.Refuses("drain", "nowhere"), `no node named "nowhere"`))

	draining := old.Background("drain", old.Name)
	draining.AwaitOutput(first.ID+": waiting for its replacement", "1 node being drained", "waiting for it to finish", "runs on every node")
	Must(t, Equal(ProcessesOf(old.AwaitReady("web", 1)), ProcessesOf([]api.Container{first})))

	other := StartClient(t, servers)
	Eventually(t, "the fleet to move", func() error { return Equal(old.AwaitReady("web", 1)[0].Node, other.Name) })
	both, err := old.Containers("web")
	Must(t, cmp.Or(err, Equal(both[0].EndedAt.After(both[1].Process.StartedAt), true)))
	old.AwaitReady("logs", 2)
	old.Muster("stop", "slow")
	Must(t, Contains(draining.Wait().String(), "exit status 0", ": empty"))
	Must(t, Equal(old.AwaitReady("logs", 1)[0].Node, other.Name))

	old.Muster("drain", "-cancel", old.Name)
	old.AwaitReady("logs", 2)
}

func TestDrainDeadlineMovesAJob(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 1)
	old := servers[0]
	old.Muster("apply", "-detach", WriteWorkload(t, `job "slow" { command = %s }`, IdleStandIn.HCL()))
	old.AwaitReady("slow", 1)
	other := StartClient(t, servers)
	old.Muster("drain", "-detach", old.Name)
	Must(t, Contains(old.Muster("drain", "-deadline", "300ms", old.Name), "even if held", ": empty"))
	Must(t, Equal(old.AwaitReady("slow", 1)[0].Node, other.Name))

	old.Restart()
	workers, _, err := LeaderOf(t, old).API().Workers(t.Context(), api.Query{})
	Must(t, cmp.Or(err, Equal(slices.ContainsFunc(workers, func(w api.Worker) bool { return w.Node == old.Name && w.Drain != nil }), true)))
}

func TestWorkAndDNSFollowANodeThatMoves(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 1, WithoutWork)
	server, node := servers[0], StartClient(t, servers, WithFlags("-port-range=21100-21199"))
	for name, program := range map[string]StandIn{"bound": WebStandIn, "anywhere": anywhereStandIn} {
		server.Muster("apply", WriteWorkload(t, `fleet %q {
			command        = %s
			shutdown_delay = "0s"
			port "http" {}
		}`, name, program.HCL()))
	}
	kept := server.AwaitReady("anywhere", 1)[0]
	Eventually(t, "it to listen", func() error {
		addresses, err := server.Passing("anywhere")
		return cmp.Or(err, Fetch(t.Context(), "GET", "http://"+strings.Join(addresses, ""), "", nil).Err)
	})
	moveTo([]*Agent{node}, LoopbackAddress())
	for _, name := range []string{"bound.service.consul", "anywhere.service.consul", node.Name + ".node.consul"} {
		Eventually(t, name+" to move", func() error {
			answer, err := server.Dig("udp", name, dns.TypeA)
			if err = cmp.Or(err, Equal(answer != nil && len(answer.Answer) == 1, true)); err != nil {
				return err
			}
			return Equal(answer.Answer[0].(*dns.A).A.String(), net.ParseIP(node.Address).String())
		})
	}
	for _, name := range []string{"bound", "anywhere"} {
		Eventually(t, name+" to answer", func() error {
			addresses, err := server.Passing(name)
			return cmp.Or(err, Fetch(t.Context(), "GET", "http://"+strings.Join(addresses, ""), "", nil).Err)
		})
	}
	Must(t, Equal(server.AwaitReady("anywhere", 1)[0].ID, kept.ID))
}
