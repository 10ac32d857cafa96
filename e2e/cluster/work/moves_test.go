package work

import (
	"cmp"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/miekg/dns"

	. "github.com/muster-cluster/muster/e2e/harness"
)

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
