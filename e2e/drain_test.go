package e2e

import (
	"cmp"
	"slices"
	"testing"

	"github.com/muster-cluster/muster/api"
)

func TestDrainStartsReplacementsFirstAndSaysWhatItWaitsFor(t *testing.T) {
	t.Parallel()
	servers := startServers(t, 1)
	old := servers[0]
	old.muster("apply", webFleet(t, webStandIn, "1", updating()))
	old.muster("apply", "-detach", writeWorkload(t, `
job "slow" { command = %[1]s }
fleet "logs" {
  command    = %[1]s
  every_node = true
}`, idleStandIn.hcl()))
	first := old.awaitReady("web", 1)[0]
	old.awaitReady("slow", 1)
	old.awaitReady("logs", 1)
	must(t, contains(old.refuses("drain", "nowhere"), `no node named "nowhere"`))

	draining := old.background("drain", old.Name)
	eventually(t, "the reasons", func() error {
		return contains(draining.output(), first.ID+": waiting for its replacement", "1 node being drained", "waiting for it to finish", "runs on every node")
	})
	must(t, equal(processesOf(old.awaitReady("web", 1)), processesOf([]api.Container{first})))

	other := startClient(t, servers)
	eventually(t, "the fleet to move", func() error { return equal(old.awaitReady("web", 1)[0].Node, other.Name) })
	both, err := old.containers("web")
	must(t, cmp.Or(err, equal(both[0].EndedAt.After(both[1].Process.StartedAt), true)))
	old.awaitReady("logs", 2)
	old.muster("stop", "slow")
	must(t, contains(draining.wait().String(), "exit status 0", ": empty"))
	must(t, equal(old.awaitReady("logs", 1)[0].Node, other.Name))

	old.muster("drain", "-cancel", old.Name)
	old.awaitReady("logs", 2)
}

func TestDrainDeadlineMovesAJob(t *testing.T) {
	t.Parallel()
	servers := startServers(t, 1)
	old := servers[0]
	old.muster("apply", "-detach", writeWorkload(t, `job "slow" { command = %s }`, idleStandIn.hcl()))
	old.awaitReady("slow", 1)
	other := startClient(t, servers)
	old.muster("drain", "-detach", old.Name)
	must(t, contains(old.muster("drain", "-deadline", "300ms", old.Name), "even if held", ": empty"))
	must(t, equal(old.awaitReady("slow", 1)[0].Node, other.Name))

	old.restart()
	workers, _, err := leaderOf(t, old).api().Workers(t.Context(), api.Query{})
	must(t, cmp.Or(err, equal(slices.ContainsFunc(workers, func(w api.Worker) bool { return w.Node == old.Name && w.Drain != nil }), true)))
}
