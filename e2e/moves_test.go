package e2e

import (
	"cmp"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"
)

// anywhereStandIn listens at every address, as most programs do.
var anywhereStandIn = declareStandIn("anywhere", func([]string) error {
	return http.ListenAndServe(":"+os.Getenv("MUSTER_PORT_HTTP"), http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
})

// moveTo stops the agents, and starts them at those addresses.
func moveTo(agents []*agent, addresses ...string) {
	for i, a := range agents {
		a.kill()
		a.Address = addresses[i]
	}
	for _, a := range agents {
		joining(except(agents, a)...)(a)
	}
	startAll(agents...)
}

func awaitVotersAt(t *testing.T, servers []*agent) {
	t.Helper()
	leader := leaderOf(t, servers...)
	eventually(t, "Raft to have the new addresses", func() error {
		var got, want []string
		for _, server := range servers {
			want = append(want, server.Address+":8300")
		}
		err := leader.get("/v1/status/peers").decode(&got)
		return cmp.Or(err, equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))), equal(leader.try("operator", "autopilot", "health").Code, 0))
	})
}

func TestServersComeBackAtOtherAddresses(t *testing.T) {
	t.Parallel()
	servers := startServers(t, 3, withKeys(keygen(t)), withoutWork)
	must(t, servers[0].put("/v1/kv/colour", "red").Err)
	moveTo(servers, loopbackAddress(), loopbackAddress(), loopbackAddress())
	awaitVotersAt(t, servers)
	moveTo(servers, servers[1].Address, servers[2].Address, servers[0].Address)
	awaitVotersAt(t, servers)
	must(t, cmp.Or(servers[1].holdsKey("colour", "red"), servers[2].put("/v1/kv/colour", "blue").Err))

	servers[0].kill()
	servers[1].kill()
	eventually(t, "the way out to be named", func() error { return contains(servers[2].try("kv", "put", "k", "v").Stderr, "operator recover") })
}

func TestWorkAndDNSFollowANodeThatMoves(t *testing.T) {
	t.Parallel()
	servers := startServers(t, 1, withoutWork)
	server, node := servers[0], startClient(t, servers, withFlags("-port-range=21100-21199"))
	for name, program := range map[string]standIn{"bound": webStandIn, "anywhere": anywhereStandIn} {
		server.muster("apply", writeWorkload(t, `fleet %q {
			command        = %s
			shutdown_delay = "0s"
			port "http" {}
		}`, name, program.hcl()))
	}
	kept := server.awaitReady("anywhere", 1)[0]
	eventually(t, "it to listen", func() error {
		addresses, err := server.passing("anywhere")
		return cmp.Or(err, fetch(t.Context(), "GET", "http://"+strings.Join(addresses, ""), "", nil).Err)
	})
	moveTo([]*agent{node}, loopbackAddress())
	for _, name := range []string{"bound.service.consul", "anywhere.service.consul", node.Name + ".node.consul"} {
		eventually(t, name+" to move", func() error {
			answer, err := server.dig("udp", name, dns.TypeA)
			if err = cmp.Or(err, equal(answer != nil && len(answer.Answer) == 1, true)); err != nil {
				return err
			}
			return equal(answer.Answer[0].(*dns.A).A.String(), net.ParseIP(node.Address).String())
		})
	}
	for _, name := range []string{"bound", "anywhere"} {
		eventually(t, name+" to answer", func() error {
			addresses, err := server.passing(name)
			return cmp.Or(err, fetch(t.Context(), "GET", "http://"+strings.Join(addresses, ""), "", nil).Err)
		})
	}
	must(t, equal(server.awaitReady("anywhere", 1)[0].ID, kept.ID))
}
