//go:build slow

package peering

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestAKeyWhoseOutcomeIsUnknownGoesNowhereElse(t *testing.T) {
	t.Parallel()
	eu, us := StartServers(t, 1, InRegion("eu"))[0], StartDev(t, InRegion("us"))
	flag, wan := through(us)
	Peer(us, eu, flag)
	us.Muster("apply", WitnessFleet(t, "arena", 2, `claims_from = ["eu"]`, `export_to = ["eu"]`))
	awaitOpened(eu, "us")
	eu.AwaitBody("/v1/health/service/arena?peer=us&passing", "arena")
	backup := eu.SaveSnapshot()
	claim := []string{"claim", "arena", "-key", "match", "-ttl", "1h", "-spill", "us"}

	wan.Back.Cut()
	Must(t, Contains(eu.Refuses(claim...), "the outcome is unknown"))
	us.AwaitBody("/v1/containers", `"Claimed":true`)
	eu.Restart()
	LeaderOf(t, eu).Muster("snapshot", "restore", backup)
	eu.Muster("apply", WitnessFleet(t, "arena", 1, `export_to = ["us"]`))
	Must(t, Contains(eu.Refuses(claim...), "the outcome is unknown"))
	Must(t, Equal(eu.Claim("arena", api.ClaimRequest{Key: "other"}).Peer, ""))

	eu.AwaitPeering("us", api.PeeringFailing)
	Must(t, cmp.Or(Equal(eu.Get("/v1/health/service/arena?peer=us&passing").Body, "[]"), Contains(eu.Muster("why", "arena"), "peer us: it has not been heard")))
	wan.Back.Heal()
	eu.AwaitPeering("us", api.PeeringActive)
	eu.AwaitBody("/v1/health/service/arena?peer=us&passing", "arena")
	Must(t, Contains(eu.Muster(claim...), `"Peer": "us"`))
	Must(t, Equal(strings.Count(us.Get("/v1/containers").Body, `"Claimed":true`), 1))

	// A deletion reaches a peer that was cut off.
	wan.Back.Cut()
	us.Muster("peering", "delete", "eu")
	eu.Restart()
	wan.Back.Heal()
	LeaderOf(t, eu).AwaitPeering("us", api.PeeringTerminated)
	Must(t, Contains(eu.Refuses(claim...), "that peering has ended"))
}

func TestAPeeringSurvivesElectionsNewAddressesAndNewKeys(t *testing.T) {
	t.Parallel()
	keys := Keygen(t)
	servers := StartServers(t, 3, InRegion("eu"), WithKeys(keys), WithoutWork)
	us, asia := StartServers(t, 1, InRegion("us"), WithKeys(Keygen(t)), WithoutWork)[0], StartDev(t, InRegion("asia"), WithoutWork)
	leader := LeaderOf(t, servers...)
	follower := Except(servers, leader)[0]
	Peer(leader, us)
	Peer(leader, asia, "-server-external-addresses="+follower.Address+":8300")
	leader.Muster("peering", "export", "*", "*")
	shown := 0
	check := func(in *Agent, peers ...*Agent) {
		t.Helper()
		shown++
		register(in, fmt.Sprint("s", shown), 1, "passing")
		for _, peer := range peers {
			awaitAddresses(peer, fmt.Sprint("s", shown, ".service.eu.peer.consul."), "10.0.0.1")
		}
	}
	check(leader, us, asia)
	Must(t, us.Resolves("consul.service.eu.peer.consul.", 3))

	for range 3 {
		keys = Keygen(t, "-rotate", keys.Path("server.key"))
		for _, server := range servers {
			server.InstallKeys(keys)
			server.Muster("reload")
			server.UseToken(keys.Token())
		}
	}
	leader.Muster("mesh", "rotate")
	leader.Kill()
	leader = LeaderOf(t, Except(servers, leader)...)
	check(leader, us, asia)

	// It learns of a server that was not in the token. What goes while it is away, goes.
	newcomer := NewAgent(t, InRegion("eu"), WithFlags("-server"), WithKeys(keys), WithoutWork, Joining(leader)).Start()
	us.AwaitBody("/v1/peering/eu", newcomer.Address+":8300")
	us.Kill()
	Must(t, leader.Put("/v1/catalog/deregister", `{"Node": "n1", "ServiceID": "s1"}`).Err)
	check(leader, LeaderOf(t, us.Start()))
	awaitAddresses(us, "s1.service.eu.peer.consul.")
}
