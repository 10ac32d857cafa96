//go:build slow

package peering

import (
	"cmp"
	"net"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
	"github.com/muster-cluster/muster/internal/testutil"
)

// through returns a flag for Peer, and the link that the peering then takes to an agent.
func through(acceptor *Agent) (flag string, _ *WAN) {
	wan := StartWAN(acceptor.T, testutil.Listen(acceptor.T), 0, func() (net.Conn, error) { return net.Dial("tcp", acceptor.Address+":8300") })
	return "-server-external-addresses=" + wan.Address, wan
}

func awaitOpened(a *Agent, peer string) {
	a.T.Helper()
	a.AwaitBody("/v1/peering/"+peer, `"Fleets":["arena"]`)
}

func TestAClaimSpillsInOrderAndOnlyToWhatIsOpened(t *testing.T) {
	t.Parallel()
	eu, us, asia := StartDev(t, InRegion("eu")), StartDev(t, InRegion("us")), StartDev(t, InRegion("asia"))
	Peer(eu, us)
	Peer(asia, eu)
	eu.Muster("apply", WitnessFleet(t, "arena", 1))
	us.Muster("apply", WitnessFleet(t, "arena", 1))
	asia.Muster("apply", WitnessFleet(t, "arena", 2, `claims_from = ["eu"]`, `claim_ttl = "1h"`))
	awaitOpened(eu, "asia")
	request := func(key string) api.ClaimRequest {
		return api.ClaimRequest{Key: key, TTL: api.Duration(time.Hour), Spill: []string{"us", "asia"}}
	}
	for args, want := range map[string]string{"-spill us -ttl 1h": "needs a key", "-spill us -key k": "needs a TTL", "-spill mars -key k -ttl 1h": `no peer "mars"`} {
		Must(t, Contains(eu.Refuses(strings.Fields("claim arena "+args)...), want))
	}
	Must(t, Equal(eu.Claim("arena", request("1")).Peer, ""))

	claims := make([]api.Claim, 8)
	var repeats errgroup.Group
	for i := range claims {
		repeats.Go(func() (err error) { claims[i], err = eu.API().Claim(t.Context(), "arena", request("2")); return err })
	}
	Must(t, repeats.Wait())
	spilled := eu.Claim("arena", api.ClaimRequest{Key: "2"}) // the key leads there by itself
	for _, c := range claims {
		Must(t, cmp.Or(Equal(c.ClaimID, spilled.ClaimID), Equal(c.Peer, "asia"), Equal(c.Until.IsZero(), false)))
	}
	Must(t, Contains(eu.Muster("status", "arena"), "Spilled to peers", "asia: 1 claim"))
	Must(t, Contains(asia.Muster("status", "arena"), "Claimed by peers", "eu: 1 container", "claimed by a peer for"))
	byAgones := eu.Request("POST", "/gameserverallocation", `{"multiClusterSetting": {"enabled": true}}`)
	Must(t, Contains(byAgones.Body, `"source":"asia"`))
	Must(t, Contains(eu.Refuses("claim", "arena", "-key", "3", "-ttl", "1h", "-spill", "us,asia"), "Peer us: it has opened no such fleet", `Peer asia: fleet "arena" has no server free`))

	// A key stays with its server when the peering is made again, with or without a deletion.
	Peer(asia, eu)
	asia.Muster("peering", "delete", "eu")
	eu.AwaitPeering("asia", api.PeeringTerminated)
	Peer(asia, eu)
	Must(t, Equal(eu.Claim("arena", request("2")).ClaimID, spilled.ClaimID))

	us.Muster("apply", WitnessFleet(t, "arena", 1, `claims_from = ["*"]`))
	awaitOpened(eu, "us")
	theirs := us.Claim("arena", api.ClaimRequest{})
	Must(t, Contains(eu.Muster("release", "us:"+theirs.ClaimID), "never was"))
	us.Muster("release", theirs.ClaimID)
	Must(t, Contains(eu.Muster("release", spilled.ClaimID), "released"))
	asia.AwaitContainer(spilled.ID, "to end", IsEnded)
	us.AwaitContainer(theirs.ID, "to end", IsEnded)
	us.AwaitReady("arena", 1)
	Must(t, Equal(eu.Claim("arena", request("2")).Peer, "us"))
}
