//go:build slow

package games

import (
	"cmp"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestAClaimedServerOutlastsEveryRemoval(t *testing.T) {
	t.Parallel()
	a := StartServers(t, 1, WithFlags("-cpu=1"))[0]
	a.Muster("apply", WriteWorkload(t, `queue "live" { guarantee = "100%%" }`))
	claimOne := func(fleet string) (api.Claim, *Witness) {
		a.Muster("apply", WitnessFleet(t, fleet, 2))
		claim := a.Claim(fleet, api.ClaimRequest{})
		return claim, a.WitnessOf(claim.ID, claim.Ports)
	}
	outlasts := func(claim api.Claim, game *Witness, event string) {
		t.Helper()
		game.Undisturbed("Allocated", event)
		a.Muster("release", claim.ClaimID)
		game.AwaitOutput("signal: terminated")
		a.AwaitContainer(claim.ID, "stopped", IsEnded)
		a.Muster("delete", claim.Fleet)
	}
	// sparesOnly waits for the fleet's other first container to go, which shows that the event has had its turn.
	sparesOnly := func(claim api.Claim) {
		t.Helper()
		list, err := a.Containers(claim.Fleet)
		Must(t, err)
		for _, c := range list[:2] {
			if c.ID != claim.ID {
				a.AwaitContainer(c.ID, "removed", IsEnded)
			}
		}
	}

	claim, game := claimOne("scaled")
	a.Muster("scale", "scaled", "0")
	sparesOnly(claim)
	game.AwaitOutput("carrier: NotInService true")
	outlasts(claim, game, "a scale to 0")

	for _, strategy := range []string{"rolling", "recreate", "in_place"} {
		name := strings.ReplaceAll(strategy, "_", "-")
		claim, game = claimOne(name)
		a.Muster("apply", "-detach", WitnessFleet(t, name, 2, `env = { V = "2" }`, "update {\nstrategy = \""+strategy+"\"\nmin_uptime = \"0s\"\n}"))
		sparesOnly(claim)
		game.AwaitOutput("carrier: NotInService true")
		outlasts(claim, game, "a rollout by "+strategy)
	}

	claim, game = claimOne("borrower")
	a.Muster("apply", "-detach", WriteWorkload(t, "fleet \"owner\" {\nqueue = \"live\"\ncount = 10\ncommand = %s\n}", IdleStandIn.HCL()))
	sparesOnly(claim)
	a.AwaitReady("owner", 9)
	outlasts(claim, game, "preemption")
	a.Muster("delete", "owner")

	claim, game = claimOne("drained")
	StartClient(t, []*Agent{a})
	Must(t, a.Put("/v1/worker/"+a.Name+"/drain", "{}").Err)
	sparesOnly(claim)
	game.AwaitOutput("carrier: NotInService true")
	outlasts(claim, game, "a drain of its node")
}

func TestAClaimedServerOutlastsTheClustersTroubles(t *testing.T) {
	t.Parallel()
	binary := filepath.Join(OpenDir(t, Sandbox(t), "bin"), "muster")
	replace := func() { Invocation{Binary: StandInBinary}.OK(t, copyStandIn.Argv(MusterBinary, binary)[1:]...) }
	replace()
	servers := StartServers(t, 3, WithoutWork)
	node := StartClient(t, servers, WithBinary(binary))
	beforeTheFleet := node.SaveSnapshot()
	node.Muster("apply", WitnessFleet(t, "arena", 2))
	beforeTheClaim := node.SaveSnapshot()
	claim := node.Claim("arena", api.ClaimRequest{Key: "final"})
	game := node.WitnessOf(claim.ID, claim.Ports)
	survives := func(event string) {
		t.Helper()
		game.Undisturbed("Allocated", event)
		// Once the leader shows this write, the node has had whatever orders came of the event.
		node.AwaitBody("/v1/containers?application=arena", `"agones.dev/sdk-echo":"n`+strconv.Itoa(game.Echoes)+`"`)
		Must(t, Equal(node.Claim("arena", api.ClaimRequest{Key: "final"}).ClaimID, claim.ClaimID))
		game.Undisturbed("Allocated", event)
	}

	node.Kill()
	game.Undisturbed("Allocated", "SIGKILL of its agent")
	node.Start()
	survives("its agent's restart")
	replace()
	node.Restart()
	survives("an upgrade")

	lost := Except(servers, Except(servers, LeaderOf(t, servers...))[0])
	for _, server := range lost {
		server.Kill()
	}
	game.Undisturbed("Allocated", "the loss of a quorum")
	StartAll(lost...)
	LeaderOf(t, servers...)
	survives("the return of a quorum")

	node.Muster("snapshot", "restore", beforeTheClaim)
	survives("a restore from before its claim")
	node.Muster("snapshot", "restore", beforeTheFleet)
	survives("a restore from before its fleet")
	node.Muster("release", claim.ClaimID)
	game.AwaitOutput("signal: terminated")
}

func TestARestoreBringsBackNoOldForce(t *testing.T) {
	t.Parallel()
	server := StartServers(t, 1)[0]
	fleet := WitnessFleet(t, "arena", 1)
	server.Muster("apply", fleet)
	server.Muster("stop", "-force", "arena")
	forced := server.SaveSnapshot()
	server.Muster("apply", fleet)
	claim := server.Claim("arena", api.ClaimRequest{})
	game := server.WitnessOf(claim.ID, claim.Ports)

	server.Muster("snapshot", "restore", forced)
	// Once this has run, the new planner has looked at every application, and the node has had its orders.
	server.Muster("run", "--", "true")
	containers, err := server.Containers("arena")
	Must(t, err)
	match := containers[slices.IndexFunc(containers, func(c api.Container) bool { return c.ID == claim.ID })]
	Must(t, cmp.Or(Equal(match.Phase, api.PhaseRunning), Equal(match.Drain.Force, false)))
	game.Undisturbed("Allocated", "a restore")
}
