package games

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/agent/node/keeper/keepertest"
	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
	"github.com/muster-cluster/muster/structs"
)

// awaitRunningOne returns the oldest container of a fleet, once that runs.
func awaitRunningOne(a *Agent, fleet string) api.Container {
	a.T.Helper()
	var list []api.Container
	Eventually(a.T, "a container of "+fleet, func() (err error) {
		list, err = a.Containers(fleet)
		return cmp.Or(err, Equal(len(list) > 0, true))
	})
	return a.AwaitContainer(list[0].ID, "running", func(c api.Container) bool { return c.Phase == api.PhaseRunning })
}

func TestACarrierServerFollowsItsGates(t *testing.T) {
	t.Parallel()
	a := StartServers(t, 1)[0]
	a.Muster("apply", "-detach", WriteWorkload(t, `fleet "arena" {
		sdk = "carrier"
		command = %s
		readiness_gates = ["loaded"]
		deletable_gates = ["retired"]
		shutdown_delay = "0s"
		port "http" {}
		port "voice" { count = 3 }
		service_port = "http"
		check "up" { port = "http" }
	}`, WitnessStandIn.HCL()))
	c := awaitRunningOne(a, "arena")
	game := a.WitnessOf(c.ID, c.Ports)
	a.AwaitContainer(c.ID, "probed", func(c api.Container) bool { return len(c.Conditions) == 1 && c.Conditions[0].True })
	Must(t, cmp.Or(Equal(a.Get("/v1/catalog/service/arena").Body, "[]"), Contains(a.Refuses("claim", "arena"), "no server free")))

	Must(t, Contains(Fetch(t.Context(), http.MethodGet, game.URL+"/carrier/gameserver", "", nil).Body,
		fmt.Sprintf(`"externalPortRange":{"minPort":%d,"maxPort":%d}`, c.Ports["voice"], c.Ports["voice"]+2)))

	game.Open("loaded")
	a.AwaitPassing("arena", 1)
	game.Call("PUT /carrier/condition", `{"key": "loaded", "value": "False"}`)
	a.AwaitPassing("arena", 0)
	game.Open("loaded")
	game.Call("PUT /carrier/metadata/label", `{"key": "map", "value": "dust"}`)
	a.AwaitBody("/v1/health/service/arena?passing", `"label_sdk_map":"dust"`, `"condition_loaded":"true"`, `"claim":"none"`)

	a.Muster("scale", "arena", "0")
	game.AwaitOutput("carrier: NotInService true")
	game.Undisturbed("Ready", "a scale to 0")
	Must(t, Equal(a.AwaitContainer(c.ID, "draining", IsDraining).Held, true))
	game.Open("retired")
	game.AwaitOutput("signal: terminated")
	Must(t, Equal(a.AwaitContainer(c.ID, "removed", IsEnded).Phase, api.PhaseStopped))
	a.AwaitPassing("arena", 0)
}

func TestTheKeeperRefusesToStopAGameThatHasClaimedItself(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 1, WithoutWork)
	leader, node := servers[0], StartClient(t, servers)
	leader.Muster("apply", WitnessFleet(t, "arena", 1))
	c := leader.AwaitReady("arena", 1)[0]
	game := node.WitnessOf(c.ID, c.Ports)
	node.Pause()
	game.Call("POST /agones/allocate", "{}")
	leader.Muster("scale", "arena", "0")
	leader.AwaitContainer(c.ID, "told to stop", func(c api.Container) bool { return c.Phase == api.PhaseStopping })
	node.Resume()
	leader.AwaitContainer(c.ID, "held again", func(c api.Container) bool { return c.Phase == api.PhaseRunning && c.Claimed })
	game.AwaitOutput("carrier: NotInService true")
	game.Undisturbed("Allocated", "a stop that crossed its claim")
	game.Call("POST /agones/ready", "{}")
	game.AwaitOutput("signal: terminated")
}

func TestAClaimOutlastsItsKeeper(t *testing.T) {
	t.Parallel()
	a := StartServers(t, 1)[0]
	a.Muster("apply", WitnessFleet(t, "arena", 1))
	claim := a.Claim("arena", api.ClaimRequest{})
	game := a.WitnessOf(claim.ID, claim.Ports)
	status := ReadText("/proc/" + strconv.Itoa(a.AwaitReady("arena", 1)[0].Process.PID) + "/status")
	_, parent, _ := strings.Cut(status, "PPid:")
	pid, err := strconv.Atoi(strings.Fields(parent)[0])
	Must(t, err)
	keepertest.Kill(t, pid)

	Must(t, Equal(a.AwaitContainer(claim.ID, "adopted", IsDraining).Claimed, true))
	game.Call("PUT /agones/metadata/label", `{"key": "still", "value": "here"}`)
	Must(t, Equal(strings.Contains(game.Output(), "signal:"), false))
	a.Muster("release", claim.ClaimID)
	game.AwaitOutput("signal: terminated")
}

func TestAGameWithoutHeartbeatsFails(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	dev.Muster("apply", "-detach", WriteWorkload(t, `fleet "mute" {
		sdk = "agones"
		command = %s
		health {
			initial_delay = "0s"
			period = "100ms"
		}
	}`, IdleStandIn.HCL()))
	Eventually(t, "the fleet to say why", func() error { return Contains(dev.Muster("status", "mute"), "the game sent no heartbeat for 300ms") })
	list, err := dev.Containers("mute")
	Must(t, err)
	Must(t, Equal(dev.AwaitContainer(list[0].ID, "ended", IsEnded).Phase, api.PhaseFailed))
}

func TestPortRangesAreBlocksThatDoNotOverlap(t *testing.T) {
	t.Parallel()
	dev := StartDev(t, WithFlags("-port-range=22000-22024"))
	dev.Muster("apply", "-detach", WriteWorkload(t, "fleet \"wide\" {\n count = 3\n command = %s\n port \"game\" { count = 10 }\n}", IdleStandIn.HCL()))
	firsts := structs.Each(dev.AwaitReady("wide", 2), func(c api.Container) int { return c.Ports["game"] })
	slices.Sort(firsts)
	Must(t, Equal(fmt.Sprint(firsts), "[22000 22010]"))
	Eventually(t, "the third to wait", func() error { return Contains(dev.Muster("status", "wide"), "too few ports") })
}
