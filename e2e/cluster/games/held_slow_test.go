//go:build slow

package games

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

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
	draining.AwaitOutput(second.ID+": held since ", "waiting for its claim to end")
	node.WitnessOf(second.ID, second.Ports).Undisturbed("Allocated", "a drain")
	node.Muster("drain", "-deadline", "0s", node.Name)
	Must(t, Equal(draining.Wait().Code, 0))
}

func TestAnUpgradeKeepsTheOldKeeperUntilItIsEmpty(t *testing.T) {
	t.Parallel()
	binary := filepath.Join(OpenDir(t, Sandbox(t), "bin"), "muster")
	// The copy is made by another process, since a fork of this one could hold it open for writing.
	replace := func() { Invocation{Binary: StandInBinary}.OK(t, copyStandIn.Argv(MusterBinary, binary)[1:]...) }
	replace()
	a := StartServers(t, 1, WithBinary(binary))[0]
	keeperOf := func(name string) (pid int) {
		a.Muster("apply", WriteWorkload(t, `fleet %q { command = %s }`, name, parentStandIn.HCL()))
		Eventually(t, "its parent", func() (err error) {
			pid, err = strconv.Atoi(strings.TrimSpace(a.Try("logs", name).Stdout))
			return err
		})
		return pid
	}
	old, before := keeperOf("old"), a.AwaitReady("old", 1)[0]
	replace()
	a.Restart()
	if LeaderOf(t, a); keeperOf("new") == old {
		t.Fatal("the old keeper has started a new container")
	}
	Must(t, Equal(a.AwaitReady("old", 1)[0].Process, before.Process))
	a.Muster("stop", "old")
	Eventually(t, "the old keeper to exit", func() error { return Equal(ProcessRuns(old), false) })
	a.AwaitReady("old", 0)
	containers, err := a.Containers("old")
	Must(t, cmp.Or(err, Equal(containers[0].Process.Exit.Code, 143)))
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
