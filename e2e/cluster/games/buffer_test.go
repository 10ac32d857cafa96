package games

import (
	"testing"
	"time"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestAGrowingBufferPreemptsBorrowedWork(t *testing.T) {
	t.Parallel()
	a := StartServers(t, 1)[0]
	a.Muster("apply", WriteWorkload(t, `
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
		}`, WitnessStandIn.HCL("ready")))
	a.Muster("apply", "-detach", WriteWorkload(t, "job \"bake\" {\nqueue = \"batch\"\ncount = 9\ncpu = 1\ncommand = %s\n}", IdleStandIn.HCL()))
	a.AwaitReady("bake", 3)

	var games []*Witness
	for claimed := 1; claimed <= 2; claimed++ {
		claim := a.Claim("arena", api.ClaimRequest{Wait: api.Duration(WaitLimit)})
		games = append(games, a.WitnessOf(claim.ID, claim.Ports))
		a.AwaitReady("arena", claimed+1)
		Must(t, Equal(a.Phases("bake"), map[api.Phase]int{api.PhaseRunning: 3 - claimed, api.PhasePreempted: claimed}))
	}
	a.Claim("arena", api.ClaimRequest{Wait: api.Duration(WaitLimit)})
	Eventually(t, "the buffer to stop at its queue's guarantee", func() error {
		return Contains(a.Muster("why", "arena"), "queue batch is within its guarantee")
	})
	for _, game := range games {
		game.Undisturbed("Allocated", "its buffer's growth")
	}
}

func TestAPercentageBufferGrowsWithClaimsAndShrinksLate(t *testing.T) {
	t.Parallel()
	const shrinkAfter = 2 * time.Second
	dev := StartDev(t)
	dev.Muster("apply", WriteWorkload(t, `
		fleet "arena" {
			command        = %s
			shutdown_delay = "0s"
			buffer {
				ready        = "50%%"
				min          = 2
				max          = 5
				shrink_after = %q
			}
		}`, IdleStandIn.HCL(), shrinkAfter))
	var claims []api.Claim
	for _, size := range []int{2, 4, 5} {
		claims = append(claims, dev.Claim("arena", api.ClaimRequest{Wait: api.Duration(WaitLimit)}))
		dev.AwaitReady("arena", size)
	}

	// With one claim left the fleet wants two servers. Of the five, only the released ones go at once.
	beforeSurplus := time.Now()
	dev.Muster("release", claims[1].ClaimID)
	dev.Muster("release", claims[2].ClaimID)
	dev.AwaitReady("arena", 2)
	Must(t, Equal(time.Since(beforeSurplus) >= shrinkAfter, true))
	dev.AwaitContainer(claims[0].ID, "still claimed", func(c api.Container) bool { return c.Claimed && c.Phase == api.PhaseRunning })
}
