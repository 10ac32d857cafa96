package games

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

// gatedFleet returns a workload file for Carrier games that are held until they open the gate "retired".
func gatedFleet(t *testing.T, name string, count int, settings ...string) string {
	return WriteWorkload(t, `fleet %q {
		count = %d
		sdk = "carrier"
		command = %s
		deletable_gates = ["retired"]
		shutdown_delay = "0s"
		port "http" {}
		%s
	}`, name, count, WitnessStandIn.HCL(), strings.Join(settings, "\n"))
}

func TestEveryStrategyWaitsForADeletableGate(t *testing.T) {
	t.Parallel()
	a := StartServers(t, 1)[0]
	for name, strategy := range map[string]api.Strategy{"rolling": api.Rolling, "canary": api.Canary, "recreate": api.Recreate, "in-place": api.InPlace} {
		version := func(v int) string {
			return gatedFleet(t, name, 1, fmt.Sprintf("env = { VERSION = %d }", v), Updating(fmt.Sprintf("strategy = %q", strategy)))
		}
		a.Muster("apply", version(1))
		old := a.AwaitReady(name, 1)[0]
		game := a.WitnessOf(old.ID, old.Ports)
		a.Muster("apply", "-detach", version(2))
		game.AwaitOutput("carrier: NotInService true")
		game.Undisturbed("Ready", "an update by "+name)
		game.Open("retired")
		game.AwaitOutput("signal: terminated")
		a.AwaitContainer(old.ID, "removed", IsEnded)
		Must(t, Equal(RevisionsOf(a.AwaitReady(name, 1)), []int{2}))
	}
}

func TestTheLowestDeletionCostGoesFirst(t *testing.T) {
	t.Parallel()
	a := StartServers(t, 1)[0]
	a.Muster("apply", gatedFleet(t, "arena", 3))
	servers := a.AwaitReady("arena", 3)
	for i, cost := range []string{"7", "-1", "30"} {
		a.WitnessOf(servers[i].ID, servers[i].Ports).Call("PUT /carrier/metadata/annotation", `{"key": "gs-deletion-cost", "value": "`+cost+`"}`)
		Eventually(t, "the leader to know the cost", func() error {
			return Contains(a.Get("/v1/containers?application=arena").Body, `gs-deletion-cost":"`+cost+`"`)
		})
	}
	for removed, next := range []int{1, 0} {
		a.Muster("scale", "arena", fmt.Sprint(2-removed))
		a.AwaitContainer(servers[next].ID, "draining", IsDraining)
	}
	a.AwaitContainer(servers[2].ID, "in service", func(c api.Container) bool { return !c.Draining })
}
