package work

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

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

func TestFleetReplacesWhatDies(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	dev.Muster("apply", WriteWorkload(t, `fleet "web" {
  count   = 2
  command = %s
  port "http" {}
  check "open" { tcp = true }
}`, WebStandIn.HCL()))
	before := dev.AwaitReady("web", 2)

	victim, err := os.FindProcess(before[0].Process.PID)
	Must(t, err)
	Must(t, victim.Kill())
	Eventually(t, "the death to be recorded", func() error {
		list, err := dev.Containers("web")
		if err != nil {
			return err
		}
		return Equal(list[0].Phase, api.PhaseFailed)
	})
	after := dev.AwaitReady("web", 2)
	Must(t, Equal(ProcessesOf(after[:1]), ProcessesOf(before[1:])))
	ExpectServing(t, dev.AwaitPassing("web", 2), after)
}

var crashingStandIn = DeclareStandIn("crashing", func([]string) error { return errors.New("no database") })

func TestCrashingFleetBacksOff(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	file := WriteWorkload(t, `fleet "broken" {
  command = %s
  port "http" {}
  check "up" { http = "/" }
}`, crashingStandIn.HCL())
	Must(t, Contains(dev.Refuses("apply", file), "fleet broken", "muster logs broken"))
	Must(t, Contains(dev.Try("logs", "broken").Stderr, "no database"))

	client := dev.API()
	var (
		pause   time.Duration
		crashes int
	)
	Eventually(t, "a pause of a second", func() error {
		app, _, err := client.Application(t.Context(), "broken", api.Query{})
		if err != nil {
			return err
		}
		var text string
		if _, err := fmt.Sscanf(app.Waiting, "backing off for %s after %d crashes", &text, &crashes); err != nil {
			return fmt.Errorf("it waits for %q", app.Waiting)
		}
		if pause, err = time.ParseDuration(text); pause < time.Second {
			return cmp.Or(err, errors.New(app.Waiting))
		}
		return nil
	})
	Eventually(t, "the next try", func() error {
		list, err := dev.Containers("broken")
		if err != nil || len(list) <= crashes {
			return cmp.Or(err, fmt.Errorf("there have been %d", len(list)))
		}
		if gap := list[crashes].CreatedAt.Sub(list[crashes-1].EndedAt); gap < pause {
			t.Errorf("the try after crash %d came within %s, and not after %s", crashes, gap, pause)
		}
		return nil
	})
}

func TestUnreadyContainerStaysOutOfDiscovery(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	dev.Muster("apply", "-detach", WriteWorkload(t, `fleet "deaf" {
  command = %s
  port "http" {}
  check "up" { http = "/" }
}`, IdleStandIn.HCL()))
	Eventually(t, "the reason", func() error { return Contains(dev.Muster("status", "deaf"), "not ready: up", "refused") })
	addresses, err := dev.Passing("deaf")
	Must(t, cmp.Or(err, Equal(addresses, nil)))
	Must(t, Equal(ResolveSRV(t, dev, "udp", "deaf.service.consul"), nil))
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

// anywhereStandIn listens at every address, as most programs do.
var anywhereStandIn = DeclareStandIn("anywhere", func([]string) error {
	return http.ListenAndServe(":"+os.Getenv("MUSTER_PORT_HTTP"), http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
})

// moveTo stops the agents, and starts them at those addresses.
func moveTo(agents []*Agent, addresses ...string) {
	for i, a := range agents {
		a.Kill()
		a.Address = addresses[i]
	}
	for _, a := range agents {
		Joining(Except(agents, a)...)(a)
	}
	StartAll(agents...)
}

func awaitVotersAt(t *testing.T, servers []*Agent) {
	t.Helper()
	leader := LeaderOf(t, servers...)
	leader.AwaitPeers(servers...)
	Eventually(t, "all to be healthy", func() error { return Equal(leader.Try("operator", "autopilot", "health").Code, 0) })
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
