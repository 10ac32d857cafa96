package games

import (
	"fmt"
	"testing"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestEveryStrategySparesAClaimedServer(t *testing.T) {
	t.Parallel()
	node := StartServers(t, 1)[0]
	for name, strategy := range map[string]api.Strategy{"rolling": api.Rolling, "canary": api.Canary, "recreate": api.Recreate, "in-place": api.InPlace} {
		version := func(v int) string {
			return WitnessFleet(t, name, 2, fmt.Sprintf("env = { VERSION = %d }", v), Updating(fmt.Sprintf("strategy = %q", strategy)))
		}
		node.Muster("apply", version(1))
		claim := node.Claim(name, api.ClaimRequest{})
		if strategy == api.Canary {
			node.Muster("apply", version(2))
			node.WitnessOf(claim.ID, claim.Ports).Undisturbed("Allocated", "a canary")
			node.AwaitContainer(claim.ID, "in service until the promotion", func(c api.Container) bool { return c.Ready && !c.Draining })
			node.Muster("promote", name)
		} else {
			node.Muster("apply", "-detach", version(2))
		}
		node.AwaitContainer(claim.ID, "draining", IsDraining)
		if strategy == api.Recreate || strategy == api.InPlace {
			Eventually(t, "the reason", func() error { return Contains(node.Muster("why", name), "1 held, such as "+claim.ID) })
		} else {
			node.Muster("apply", version(2))
		}
		node.WitnessOf(claim.ID, claim.Ports).Undisturbed("Allocated", "an update by "+name)

		node.Muster("release", claim.ClaimID)
		node.Muster("apply", version(2))
		Must(t, Equal(RevisionsOf(node.AwaitReady(name, 2)), []int{2, 2}))
	}
}

func TestBufferFollowsClaimsAndDrainWaitsForThem(t *testing.T) {
	t.Parallel()
	node := StartServers(t, 1)[0]
	node.Muster("apply", WriteWorkload(t, `fleet "arena" {
  sdk            = "agones"
  command        = %s
  shutdown_delay = "0s"
  port "http" {}
  health { failures = 20 }
  buffer {
    ready = 1
    max   = 2
  }
}`, WitnessStandIn.HCL("ready")))
	first := node.Claim("arena", api.ClaimRequest{})
	node.AwaitReady("arena", 2)
	second := node.Claim("arena", api.ClaimRequest{})
	Must(t, Contains(node.Muster("status", "arena"), "2 of 2 ready, 2 claimed", "claimed for "))
	node.Muster("release", first.ClaimID)
	node.AwaitContainer(first.ID, "stopped", IsEnded)

	draining := node.Background("drain", node.Name)
	Eventually(t, "the reason", func() error {
		return Contains(draining.Output(), second.ID+": held since ", "waiting for its claim to end")
	})
	node.WitnessOf(second.ID, second.Ports).Undisturbed("Allocated", "a drain")
	node.Muster("drain", "-deadline", "0s", node.Name)
	Must(t, Equal(draining.Wait().Code, 0))
}
