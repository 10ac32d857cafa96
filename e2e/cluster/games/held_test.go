package games

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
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
		a.AwaitBody("/v1/containers?application=arena", `gs-deletion-cost":"`+cost+`"`)
	}
	for removed, next := range []int{1, 0} {
		a.Muster("scale", "arena", fmt.Sprint(2-removed))
		a.AwaitContainer(servers[next].ID, "draining", IsDraining)
	}
	a.AwaitContainer(servers[2].ID, "in service", func(c api.Container) bool { return !c.Draining })
}

var parentStandIn = DeclareStandIn("name-parent", func([]string) error {
	return StandIns[string(IdleStandIn)]([]string{strconv.Itoa(os.Getppid())})
})

var copyStandIn = DeclareStandIn("replace-file", func(args []string) error {
	return cmp.Or(os.WriteFile(args[1]+".new", []byte(ReadText(args[0])), 0o755), os.Rename(args[1]+".new", args[1]))
})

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
