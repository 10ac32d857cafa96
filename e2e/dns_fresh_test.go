package e2e

import (
	"fmt"
	"testing"

	"github.com/miekg/dns"
)

func TestDNSIsAsFreshAsTheLastWrite(t *testing.T) {
	t.Parallel()
	servers := startServers(t, 3)
	leader := leaderOf(t, servers...)
	followers := except(servers, leader)
	leader.awaitWorker()
	for i := range 6 {
		name := fmt.Sprint("web-", i)
		must(t, followers[i%2].resolves(name+".service.consul", dns.RcodeNameError))
		leader.muster("apply", writeWorkload(t, "fleet %q {\ncommand = %s\nport \"http\" {}\n}", name, idleStandIn.hcl()))
		must(t, followers[i%2].resolves(name+".service.consul", dns.RcodeSuccess))

		must(t, followers[i%2].resolves("db.service.consul", dns.RcodeNameError))
		leader.registerInstance("box", "db", 1)
		must(t, followers[i%2].resolves("db.service.consul", dns.RcodeSuccess))
		must(t, leader.put("/v1/catalog/deregister", `{"Node": "box"}`).Err)
		must(t, followers[i%2].resolves("db.service.consul", dns.RcodeNameError))
	}

	// Without a leader, a server answers even for a name that nobody has asked it for.
	eventually(t, "the follower's own copy", func() error { return contains(followers[0].get("/v1/catalog/services?stale").Body, "web-5") })
	leader.kill()
	followers[1].kill()
	must(t, followers[0].resolves("web-5.service.consul", dns.RcodeSuccess))
	must(t, followers[0].resolves("web-0.service.consul", dns.RcodeSuccess))
}
