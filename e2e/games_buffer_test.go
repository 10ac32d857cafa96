package e2e

import (
	"testing"
	"time"

	"github.com/muster-cluster/muster/api"
)

func TestAGrowingBufferPreemptsBorrowedWork(t *testing.T) {
	t.Parallel()
	a := startServers(t, 1)[0]
	a.muster("apply", writeWorkload(t, `
		queue "live"  { guarantee = "75%%" }
		queue "batch" { guarantee = "25%%" }
		fleet "arena" {
			queue   = "live"
			sdk     = "agones"
			command = %s
			cpu     = 1
			port "http" {}
			health { failures = 20 }
			buffer { ready = 1 }
		}`, witnessStandIn.hcl("ready")))
	a.muster("apply", "-detach", writeWorkload(t, "job \"bake\" {\nqueue = \"batch\"\ncount = 9\ncpu = 1\ncommand = %s\n}", idleStandIn.hcl()))
	a.awaitReady("bake", 3)

	var games []*witness
	for claimed := 1; claimed <= 2; claimed++ {
		claim := a.claim("arena", api.ClaimRequest{Wait: api.Duration(waitLimit)})
		games = append(games, a.witnessOf(claim.ID, claim.Ports))
		a.awaitReady("arena", claimed+1)
		must(t, equal(a.phases("bake"), map[api.Phase]int{api.PhaseRunning: 3 - claimed, api.PhasePreempted: claimed}))
	}
	a.claim("arena", api.ClaimRequest{Wait: api.Duration(waitLimit)})
	eventually(t, "the buffer to stop at its queue's guarantee", func() error {
		return contains(a.muster("why", "arena"), "queue batch is within its guarantee")
	})
	for _, game := range games {
		game.undisturbed("Allocated", "its buffer's growth")
	}
}

func TestAPercentageBufferGrowsWithClaimsAndShrinksLate(t *testing.T) {
	t.Parallel()
	const shrinkAfter = 2 * time.Second
	dev := startDev(t)
	dev.muster("apply", writeWorkload(t, `
		fleet "arena" {
			command        = %s
			shutdown_delay = "0s"
			buffer {
				ready        = "50%%"
				min          = 2
				max          = 5
				shrink_after = %q
			}
		}`, idleStandIn.hcl(), shrinkAfter))
	var claims []api.Claim
	for _, size := range []int{2, 4, 5} {
		claims = append(claims, dev.claim("arena", api.ClaimRequest{Wait: api.Duration(waitLimit)}))
		dev.awaitReady("arena", size)
	}

	// With one claim left the fleet wants two servers. Of the five, only the released ones go at once.
	beforeSurplus := time.Now()
	dev.muster("release", claims[1].ClaimID)
	dev.muster("release", claims[2].ClaimID)
	dev.awaitReady("arena", 2)
	must(t, equal(time.Since(beforeSurplus) >= shrinkAfter, true))
	dev.awaitContainer(claims[0].ID, "still claimed", func(c api.Container) bool { return c.Claimed && c.Phase == api.PhaseRunning })
}
