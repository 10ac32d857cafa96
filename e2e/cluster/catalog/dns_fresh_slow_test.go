//go:build slow

package catalog

import (
	"fmt"
	"testing"

	"github.com/miekg/dns"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestDNSIsAsFreshAsTheLastWrite(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 3)
	leader := LeaderOf(t, servers...)
	followers := Except(servers, leader)
	leader.AwaitWorker()
	for i := range 6 {
		name := fmt.Sprint("web-", i)
		Must(t, followers[i%2].Resolves(name+".service.consul", dns.RcodeNameError))
		leader.Muster("apply", WriteWorkload(t, "fleet %q {\ncommand = %s\nport \"http\" {}\n}", name, IdleStandIn.HCL()))
		Must(t, followers[i%2].Resolves(name+".service.consul", dns.RcodeSuccess))

		Must(t, followers[i%2].Resolves("db.service.consul", dns.RcodeNameError))
		leader.RegisterInstance("box", "db", 1)
		Must(t, followers[i%2].Resolves("db.service.consul", dns.RcodeSuccess))
		Must(t, leader.Put("/v1/catalog/deregister", `{"Node": "box"}`).Err)
		Must(t, followers[i%2].Resolves("db.service.consul", dns.RcodeNameError))
	}

	// Without a leader, a server answers even for a name that nobody has asked it for.
	Eventually(t, "the follower's own copy", func() error { return Contains(followers[0].Get("/v1/catalog/services?stale").Body, "web-5") })
	leader.Kill()
	followers[1].Kill()
	Must(t, followers[0].Resolves("web-5.service.consul", dns.RcodeSuccess))
	Must(t, followers[0].Resolves("web-0.service.consul", dns.RcodeSuccess))
}
