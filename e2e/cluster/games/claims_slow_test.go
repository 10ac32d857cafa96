//go:build slow

package games

import (
	"cmp"
	"testing"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestAKeyGivesTheSameServerAcrossTheLeadersDeath(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 3, WithoutWork)
	client := StartClient(t, servers)
	client.Muster("apply", WitnessFleet(t, "arena", 3))
	claims, refused := race(client, 8, `{"Key": "final"}`)
	Must(t, cmp.Or(Equal(refused, 0), Equal(perContainer(claims), map[string]int{claims[0].ID: 8})))

	LeaderOf(t, servers...).Kill()
	LeaderOf(t, servers...)
	Must(t, Equal(client.Claim("arena", api.ClaimRequest{Key: "final"}), claims[0]))
	Must(t, Equal(client.Claim("arena", api.ClaimRequest{Key: "other"}).ID == claims[0].ID, false))
	client.Muster("release", claims[0].ClaimID)
	Must(t, Equal(client.Claim("arena", api.ClaimRequest{Key: "final"}).ID == claims[0].ID, false))
}

func TestASilentKeepersOfferIsWithdrawn(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 1, WithoutWork)
	nodes := []*Agent{StartClient(t, servers), StartClient(t, servers)}
	leader := servers[0]
	leader.Muster("apply", WitnessFleet(t, "arena", 4, `spread = "node"`))
	// Packing then sends the next claim to the same node.
	first := leader.Claim("arena", api.ClaimRequest{})
	slow := nodes[0]
	if slow.Name != first.Node {
		slow = nodes[1]
	}
	slow.Pause()
	second := leader.Claim("arena", api.ClaimRequest{Wait: api.Duration(WaitLimit)})
	Must(t, Equal(second.Node == slow.Name, false))
	slow.Resume()
	Eventually(t, "only the claims that were given to stand", func() error {
		list, err := leader.Containers("arena")
		claimed := map[string]int{}
		for _, c := range list {
			if c.Claimed {
				claimed[c.ID]++
			}
		}
		return cmp.Or(err, Equal(claimed, perContainer([]api.Claim{first, second})))
	})
}
