package work

import (
	"cmp"
	"slices"
	"testing"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestDrainStartsReplacementsFirstAndSaysWhatItWaitsFor(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 1)
	old := servers[0]
	old.Muster("apply", WebFleet(t, WebStandIn, "1", Updating()))
	old.Muster("apply", "-detach", WriteWorkload(t, `
job "slow" { command = %[1]s }
fleet "logs" {
  command    = %[1]s
  every_node = true
}`, IdleStandIn.HCL()))
	first := old.AwaitReady("web", 1)[0]
	old.AwaitReady("slow", 1)
	old.AwaitReady("logs", 1)
	Must(t, Contains(old.Refuses("drain", "nowhere"), `no node named "nowhere"`))

	draining := old.Background("drain", old.Name)
	Eventually(t, "the reasons", func() error {
		return Contains(draining.Output(), first.ID+": waiting for its replacement", "1 node being drained", "waiting for it to finish", "runs on every node")
	})
	Must(t, Equal(ProcessesOf(old.AwaitReady("web", 1)), ProcessesOf([]api.Container{first})))

	other := StartClient(t, servers)
	Eventually(t, "the fleet to move", func() error { return Equal(old.AwaitReady("web", 1)[0].Node, other.Name) })
	both, err := old.Containers("web")
	Must(t, cmp.Or(err, Equal(both[0].EndedAt.After(both[1].Process.StartedAt), true)))
	old.AwaitReady("logs", 2)
	old.Muster("stop", "slow")
	Must(t, Contains(draining.Wait().String(), "exit status 0", ": empty"))
	Must(t, Equal(old.AwaitReady("logs", 1)[0].Node, other.Name))

	old.Muster("drain", "-cancel", old.Name)
	old.AwaitReady("logs", 2)
}

func TestDrainDeadlineMovesAJob(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 1)
	old := servers[0]
	old.Muster("apply", "-detach", WriteWorkload(t, `job "slow" { command = %s }`, IdleStandIn.HCL()))
	old.AwaitReady("slow", 1)
	other := StartClient(t, servers)
	old.Muster("drain", "-detach", old.Name)
	Must(t, Contains(old.Muster("drain", "-deadline", "300ms", old.Name), "even if held", ": empty"))
	Must(t, Equal(old.AwaitReady("slow", 1)[0].Node, other.Name))

	old.Restart()
	workers, _, err := LeaderOf(t, old).API().Workers(t.Context(), api.Query{})
	Must(t, cmp.Or(err, Equal(slices.ContainsFunc(workers, func(w api.Worker) bool { return w.Node == old.Name && w.Drain != nil }), true)))
}
