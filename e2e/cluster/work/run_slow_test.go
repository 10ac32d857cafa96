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

func TestRunRefusesInputThatItWouldDrop(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	piped := dev.Command()
	piped.Prefix = []string{"sh", "-c", `{ "$@"; echo "status $?"; cat; } <"$0"`, WriteFile(t, "input", "all of it\n")}
	refused := piped.Run(t, "run", "--", "cat")
	Must(t, cmp.Or(Equal(refused.Stdout, "status 125\nall of it\n"), Contains(refused.Stderr, "standard input", "</dev/null"), Contains(dev.Muster("status"), "no fleets or jobs")))

	// This input comes only once the container runs, and that ends only once it has come.
	piped.Prefix = []string{"sh", "-c", `{ until [ -e "$0/runs" ]; do sleep 0.01; done; echo late; : >"$0/sent"; } | "$@"`, Sandbox(t)}
	late := piped.Run(t, "run", "--", "sh", "-c", `: >"$0/runs"; until [ -e "$0/sent" ]; do sleep 0.01; done`, Sandbox(t))
	Must(t, cmp.Or(Equal(late.Code, 125), Contains(late.Stderr, "did not get the data")))

	// This comes only once the job has succeeded.
	piped.Prefix = []string{"sh", "-c", `{ until "$1" status | grep -q "$0.*succeeded"; do sleep 0.01; done; echo later; } | "$@"`, "run-"}
	piped.Env = StartDev(t).Command().Env
	later := piped.Run(t, "run", "--", "true")
	Must(t, cmp.Or(Equal(later.Code, 125), Contains(later.Stderr, "did not get the data")))

	piped.Prefix = []string{"sh", "-c", `"$@" <"$0"`, WriteFile(t, "typed", "a\n")}
	Must(t, Contains(piped.Fails(t, "run", "-t", "--", "cat"), "a terminal would change"))

	piped.Prefix = []string{"sh", "-c", `: | "$@"`, "sh"}
	Must(t, Equal(piped.Run(t, "run", "--", "echo", "fine"), Result{Stdout: "fine\n"}))
}

func TestRunPassesInputOnRequest(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	piped := dev.Command()
	piped.Stdin = strings.Repeat("more than a pipe holds\n", 100_000)
	Must(t, Equal(piped.Run(t, "run", "-i", "--", "sh", "-c", "cksum </dev/stdin; exit 3"), Result{Stdout: Invocation{Binary: "cksum", Stdin: piped.Stdin}.OK(t), Code: 3}))
	Must(t, Equal(piped.Run(t, "run", "-i", "--", "head", "-c", "4"), Result{Stdout: "more"}))
	Must(t, Equal(piped.Run(t, "run", "-i", "--", "no-such-program").Code, 127))
	Must(t, Equal(dev.Try("run", "-i", "--", "cat"), Result{}))
	Must(t, Contains(dev.Refuses("run", "-i", "-detach", "--", "cat"), "-i", "with -detach"))

	// This input never ends, since the command itself holds its other end.
	piped.Stdin, piped.Prefix = "", endlessInput(t)
	Must(t, Equal(piped.Run(t, "run", "-i", "--", "head", "-n", "1"), Result{Stdout: "first\n"}))
}
