//go:build slow

package work

import (
	"cmp"
	"fmt"
	"net/http/httptest"
	"os/signal"
	"strings"
	"syscall"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestInterruptedRunEndsItsContainer(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	for _, stop := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		if stop == syscall.SIGHUP && signal.Ignored(stop) {
			continue // under nohup, which the command inherits and respects
		}
		run := dev.Background(append([]string{"run", "--"}, IdleStandIn.Argv("started")...)...)
		Eventually(t, "output while it runs", func() error { return Equal(run.Output(), "started\n") })
		pid := dev.AwaitReady("", 1)[0].Process.PID

		run.Signal(stop)
		Must(t, Equal(run.Wait().Code, 130))
		Eventually(t, "the container to end", func() error { return Equal(ProcessRuns(pid), false) })
		Eventually(t, "the job to go", func() error { return Contains(dev.Muster("status"), "no fleets or jobs") })
	}
}

func TestJobRunsEachIndexInTheRoomThatThereIs(t *testing.T) {
	t.Parallel()
	const count, room = 200, 10
	gate := &turnstile{open: make(chan struct{})}
	server := httptest.NewServer(gate)
	t.Cleanup(server.Close)
	dev := StartDev(t, WithFlags("-cpu=1"))
	file := WriteWorkload(t, "job \"bake\" {\n count = %d\n cpu = 0.1\n command = %s\n}", count, callingStandIn.HCL(server.URL+"/$(MUSTER_INDEX)"))

	apply := dev.Background("apply", file)
	Eventually(t, "the node to be full", func() error {
		_, most := gate.seen()
		return cmp.Or(Equal(most, room), Contains(strings.ToLower(apply.Output()), "cpu"))
	})
	close(gate.open)
	Must(t, Equal(apply.Wait().Code, 0))
	Must(t, Contains(dev.Muster("apply", file), "unchanged"))

	var each []int
	for index := range count {
		each = append(each, index)
	}
	indexes, most := gate.seen()
	Must(t, cmp.Or(Equal(indexes, each), Equal(most, room)))
}

func TestLogsAreMergedAndRelayed(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 1, WithoutWork)
	StartClient(t, servers)
	asker := StartClient(t, servers, WithoutWork)

	asker.Muster("apply", WriteWorkload(t, "job \"greet\" {\n count = 3\n command = %s\n}", EchoStandIn.HCL("$(MUSTER_INDEX)")))
	greeters, err := asker.Containers("greet")
	Must(t, cmp.Or(err, Equal(len(greeters), 3)))
	merged := asker.Try("logs", "greet")
	for _, c := range greeters {
		Must(t, Contains(merged.Stdout, fmt.Sprintf("%s | out [%d]\n", c.ID, c.Index)))
		Must(t, Contains(merged.Stderr, fmt.Sprintf("%s | err [%d]\n", c.ID, c.Index)))
	}

	asker.Muster("apply", WriteWorkload(t, `fleet "idle" { command = %s }`, IdleStandIn.HCL("I am $(MUSTER_INDEX)")))
	follower := asker.Background("logs", "-f", "idle")
	follower.AwaitOutput("I am 0")
	asker.Muster("scale", "idle", "2")
	follower.AwaitOutput("I am 1")
	asker.Muster("stop", "idle")
	Must(t, Equal(follower.Wait().Code, 0))
}
