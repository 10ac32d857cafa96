//go:build slow

package yarn

import (
	"cmp"
	"os"
	"slices"
	"testing"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
	pb "github.com/muster-cluster/muster/rpc/musterv1"
)

func TestExampleMasterFinishesAcrossAFailover(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 3, WithoutWork)
	client := StartClient(t, servers)
	const tasks = 20
	run := startExample(t, client, tasks, 3)
	leader := LeaderOf(t, servers...)
	run.letGo(0)
	Eventually(t, "the work to be under way", func() error { return Equal(len(run.started()) > 4, true) })
	leader.Kill()
	run.letGo(1)

	run.awaitSuccess(1)
	started := run.started()
	slices.Sort(started)
	Must(t, cmp.Or(Equal(len(started), tasks), Equal(len(slices.Compact(started)), tasks)))
	Must(t, Equal(client.Phases(run.name)[api.PhaseSucceeded], tasks+1))
}

func TestKilledMasterGetsAnotherAttempt(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	run := startExample(t, dev, 2, 2)
	master, err := os.FindProcess(dev.AwaitReady(run.name, 3)[0].Process.PID)
	Must(t, err)
	Must(t, master.Kill())
	run.awaitState(run.id, pb.YarnApplicationState_RUNNING, 2)
	run.awaitStarts(4)
	dev.AwaitReady(run.name, 3)
	Must(t, Contains(dev.Muster("why", run.name), "attempt 1: its master ended before it had finished", "exit status 137"))
	run.letGo(0)
	run.awaitSuccess(2)
}

func TestRestoreGivesAMasterAFreshAttempt(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	run := startExample(t, dev, 1, 1)
	dev.Muster("snapshot", "restore", dev.SaveSnapshot())
	run.awaitStarts(2)
	dev.AwaitReady(run.name, 2)
	Must(t, Contains(dev.Muster("status", run.name), "a snapshot was restored", "0 of at most 2 have failed"))
	run.letGo(0)
	run.awaitSuccess(2)
	if issued := called(run.GetNewApplication(t.Context(), nil)).ok(t).ApplicationId; issued.ClusterTimestamp <= run.id.ClusterTimestamp {
		t.Errorf("%v was issued after a restore, and %v before", issued, run.id)
	}
}
