package e2e

import (
	"cmp"
	"fmt"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/agent/node/keeper/keepertest"
	"github.com/muster-cluster/muster/api"
)

// awaitRunningOne returns the oldest container of a fleet, once that runs.
func (a *agent) awaitRunningOne(fleet string) api.Container {
	a.t.Helper()
	var list []api.Container
	eventually(a.t, "a container of "+fleet, func() (err error) {
		list, err = a.containers(fleet)
		return cmp.Or(err, equal(len(list) > 0, true))
	})
	return a.awaitContainer(list[0].ID, "running", func(c api.Container) bool { return c.Phase == api.PhaseRunning })
}

func TestACarrierServerFollowsItsGates(t *testing.T) {
	t.Parallel()
	a := startServers(t, 1)[0]
	a.muster("apply", "-detach", writeWorkload(t, `fleet "arena" {
		sdk = "carrier"
		command = %s
		readiness_gates = ["loaded"]
		deletable_gates = ["retired"]
		shutdown_delay = "0s"
		port "http" {}
		port "voice" { count = 3 }
		service_port = "http"
		check "up" { port = "http" }
	}`, witnessStandIn.hcl()))
	c := a.awaitRunningOne("arena")
	game := a.witnessOf(c.ID, c.Ports)
	a.awaitContainer(c.ID, "probed", func(c api.Container) bool { return len(c.Conditions) == 1 && c.Conditions[0].True })
	must(t, cmp.Or(equal(a.get("/v1/catalog/service/arena").Body, "[]"), contains(a.refuses("claim", "arena"), "no server free")))

	must(t, contains(fetch(t.Context(), http.MethodGet, game.url+"/carrier/gameserver", "", nil).Body,
		fmt.Sprintf(`"externalPortRange":{"minPort":%d,"maxPort":%d}`, c.Ports["voice"], c.Ports["voice"]+2)))

	game.open("loaded")
	a.awaitPassing("arena", 1)
	game.call("PUT /carrier/condition", `{"key": "loaded", "value": "False"}`)
	a.awaitPassing("arena", 0)
	game.open("loaded")
	game.call("PUT /carrier/metadata/label", `{"key": "map", "value": "dust"}`)
	eventually(t, "its label", func() error {
		return contains(a.get("/v1/health/service/arena?passing").Body, `"label_sdk_map":"dust"`, `"condition_loaded":"true"`, `"claim":"none"`)
	})

	a.muster("scale", "arena", "0")
	game.awaitOutput("carrier: NotInService true")
	game.undisturbed("Ready", "a scale to 0")
	must(t, equal(a.awaitContainer(c.ID, "draining", isDraining).Held, true))
	game.open("retired")
	game.awaitOutput("signal: terminated")
	must(t, equal(a.awaitContainer(c.ID, "removed", isEnded).Phase, api.PhaseStopped))
	a.awaitPassing("arena", 0)
}

func TestAClaimedServerOutlastsEveryRemoval(t *testing.T) {
	t.Parallel()
	a := startServers(t, 1, withFlags("-cpu=1"))[0]
	a.muster("apply", writeWorkload(t, `queue "live" { guarantee = "100%%" }`))
	claimOne := func(fleet string) (api.Claim, *witness) {
		a.muster("apply", witnessFleet(t, fleet, 2))
		claim := a.claim(fleet, api.ClaimRequest{})
		return claim, a.witnessOf(claim.ID, claim.Ports)
	}
	outlasts := func(claim api.Claim, game *witness, event string) {
		t.Helper()
		game.undisturbed("Allocated", event)
		a.muster("release", claim.ClaimID)
		game.awaitOutput("signal: terminated")
		a.awaitContainer(claim.ID, "stopped", isEnded)
		a.muster("delete", claim.Fleet)
	}
	// sparesOnly waits for the fleet's other first container to go, which shows that the event has had its turn.
	sparesOnly := func(claim api.Claim) {
		t.Helper()
		list, err := a.containers(claim.Fleet)
		must(t, err)
		for _, c := range list[:2] {
			if c.ID != claim.ID {
				a.awaitContainer(c.ID, "removed", isEnded)
			}
		}
	}

	claim, game := claimOne("scaled")
	a.muster("scale", "scaled", "0")
	sparesOnly(claim)
	game.awaitOutput("carrier: NotInService true")
	outlasts(claim, game, "a scale to 0")

	for _, strategy := range []string{"rolling", "recreate", "in_place"} {
		name := strings.ReplaceAll(strategy, "_", "-")
		claim, game = claimOne(name)
		a.muster("apply", "-detach", witnessFleet(t, name, 2, `env = { V = "2" }`, "update {\nstrategy = \""+strategy+"\"\nmin_uptime = \"0s\"\n}"))
		sparesOnly(claim)
		game.awaitOutput("carrier: NotInService true")
		outlasts(claim, game, "a rollout by "+strategy)
	}

	claim, game = claimOne("borrower")
	a.muster("apply", "-detach", writeWorkload(t, "fleet \"owner\" {\nqueue = \"live\"\ncount = 10\ncommand = %s\n}", idleStandIn.hcl()))
	sparesOnly(claim)
	a.awaitReady("owner", 9)
	outlasts(claim, game, "preemption")
	a.muster("delete", "owner")

	claim, game = claimOne("drained")
	startClient(t, []*agent{a})
	must(t, a.put("/v1/worker/"+a.Name+"/drain", "{}").Err)
	sparesOnly(claim)
	game.awaitOutput("carrier: NotInService true")
	outlasts(claim, game, "a drain of its node")
}

func TestAClaimedServerOutlastsTheClustersTroubles(t *testing.T) {
	t.Parallel()
	binary := filepath.Join(openDir(t, sandbox(t), "bin"), "muster")
	replace := func() { invocation{Binary: standInBinary}.ok(t, copyStandIn.argv(musterBinary, binary)[1:]...) }
	replace()
	servers := startServers(t, 3, withoutWork)
	node := startClient(t, servers, withBinary(binary))
	beforeTheFleet := node.saveSnapshot()
	node.muster("apply", witnessFleet(t, "arena", 2))
	beforeTheClaim := node.saveSnapshot()
	claim := node.claim("arena", api.ClaimRequest{Key: "final"})
	game := node.witnessOf(claim.ID, claim.Ports)
	survives := func(event string) {
		t.Helper()
		game.undisturbed("Allocated", event)
		// Once the leader shows this write, the node has had whatever orders came of the event.
		eventually(t, "the leader to hear of it", func() error {
			return contains(node.get("/v1/containers?application=arena").Body, `"agones.dev/sdk-echo":"n`+strconv.Itoa(game.echoes)+`"`)
		})
		must(t, equal(node.claim("arena", api.ClaimRequest{Key: "final"}).ClaimID, claim.ClaimID))
		game.undisturbed("Allocated", event)
	}

	node.kill()
	game.undisturbed("Allocated", "SIGKILL of its agent")
	node.start()
	survives("its agent's restart")
	replace()
	node.restart()
	survives("an upgrade")

	lost := except(servers, except(servers, leaderOf(t, servers...))[0])
	for _, server := range lost {
		server.kill()
	}
	game.undisturbed("Allocated", "the loss of a quorum")
	startAll(lost...)
	leaderOf(t, servers...)
	survives("the return of a quorum")

	node.muster("snapshot", "restore", beforeTheClaim)
	survives("a restore from before its claim")
	node.muster("snapshot", "restore", beforeTheFleet)
	survives("a restore from before its fleet")
	node.muster("release", claim.ClaimID)
	game.awaitOutput("signal: terminated")
}

func TestTheKeeperRefusesToStopAGameThatHasClaimedItself(t *testing.T) {
	t.Parallel()
	servers := startServers(t, 1, withoutWork)
	leader, node := servers[0], startClient(t, servers)
	leader.muster("apply", witnessFleet(t, "arena", 1))
	c := leader.awaitReady("arena", 1)[0]
	game := node.witnessOf(c.ID, c.Ports)
	node.pause()
	game.call("POST /agones/allocate", "{}")
	leader.muster("scale", "arena", "0")
	leader.awaitContainer(c.ID, "told to stop", func(c api.Container) bool { return c.Phase == api.PhaseStopping })
	node.resume()
	leader.awaitContainer(c.ID, "held again", func(c api.Container) bool { return c.Phase == api.PhaseRunning && c.Claimed })
	game.awaitOutput("carrier: NotInService true")
	game.undisturbed("Allocated", "a stop that crossed its claim")
	game.call("POST /agones/ready", "{}")
	game.awaitOutput("signal: terminated")
}

func TestAClaimOutlastsItsKeeper(t *testing.T) {
	t.Parallel()
	a := startServers(t, 1)[0]
	a.muster("apply", witnessFleet(t, "arena", 1))
	claim := a.claim("arena", api.ClaimRequest{})
	game := a.witnessOf(claim.ID, claim.Ports)
	status := readText("/proc/" + strconv.Itoa(a.awaitReady("arena", 1)[0].Process.PID) + "/status")
	_, parent, _ := strings.Cut(status, "PPid:")
	pid, err := strconv.Atoi(strings.Fields(parent)[0])
	must(t, err)
	keepertest.Kill(t, pid)

	must(t, equal(a.awaitContainer(claim.ID, "adopted", isDraining).Claimed, true))
	game.call("PUT /agones/metadata/label", `{"key": "still", "value": "here"}`)
	must(t, equal(strings.Contains(game.output(), "signal:"), false))
	a.muster("release", claim.ClaimID)
	game.awaitOutput("signal: terminated")
}

func TestAGameWithoutHeartbeatsFails(t *testing.T) {
	t.Parallel()
	dev := startDev(t)
	dev.muster("apply", "-detach", writeWorkload(t, `fleet "mute" {
		sdk = "agones"
		command = %s
		health {
			initial_delay = "0s"
			period = "100ms"
		}
	}`, idleStandIn.hcl()))
	eventually(t, "the fleet to say why", func() error { return contains(dev.muster("status", "mute"), "the game sent no heartbeat for 300ms") })
	list, err := dev.containers("mute")
	must(t, err)
	must(t, equal(dev.awaitContainer(list[0].ID, "ended", isEnded).Phase, api.PhaseFailed))
}
