package work

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestRunGivesTheOutputAndTheExitStatus(t *testing.T) {
	t.Parallel()
	dev := StartDev(t, WithEnv("AGENT_SECRET=swordfish"))
	Must(t, Equal(dev.Try("run", "--", "sh", "-c", "echo hello; exit 7"), Result{Stdout: "hello\n", Code: 7}))

	const script = `echo "$COLOUR $MUSTER_INDEX $MUSTER_NODE [$AGENT_SECRET]"; echo aside >&2`
	Must(t, Equal(dev.Try("run", "-env", "COLOUR=red", "--", "sh", "-c", script), Result{Stdout: "red 0 " + dev.Name + " []\n", Stderr: "aside\n"}))

	missing := dev.Try("run", "--", "no-such-program")
	Must(t, cmp.Or(Equal(missing.Code, 127), Contains(missing.Stderr, "no-such-program", "PATH")))
}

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

var chattyStandIn = DeclareStandIn("chatty", func([]string) error {
	for range time.Tick(10 * time.Millisecond) {
		fmt.Println("again")
	}
	return nil
})

func TestRunEndsItsContainerWhenNobodyReads(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	piped := dev.Command()
	piped.Prefix = []string{"sh", "-c", `"$@" | read line`, "sh"}
	Must(t, Equal(piped.Run(t, append([]string{"run", "--"}, chattyStandIn.Argv()...)...), Result{}))
	Eventually(t, "the job to go", func() error { return Contains(dev.Muster("status"), "no fleets or jobs") })
}

func TestRunSaysWhyNoNodeFits(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	run := dev.Background("run", "-memory", "64GiB", "--", "true")
	run.AwaitLog("64 GiB", "8 GiB")
	run.Interrupt()

	Must(t, Contains(dev.Refuses("run", "-memory", "64GiB", "-timeout", "100ms", "--", "true"), "-timeout 100ms"))
	Eventually(t, "the jobs to go", func() error { return Contains(dev.Muster("status"), "no fleets or jobs") })
}

// callingStandIn fetches a URL.
var callingStandIn = DeclareStandIn("calling", func(args []string) error {
	return Fetch(context.Background(), http.MethodGet, args[0], "", nil).Err
})

// turnstile counts its callers, and holds them until it is opened.
type turnstile struct {
	open chan struct{}

	mu           sync.Mutex
	indexes      []int
	inside, most int
}

func (s *turnstile) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	index, _ := strconv.Atoi(r.URL.Path[1:])
	s.mu.Lock()
	s.indexes, s.inside = append(s.indexes, index), s.inside+1
	s.most = max(s.most, s.inside)
	s.mu.Unlock()
	select {
	case <-s.open:
	case <-r.Context().Done():
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inside--
}

func (s *turnstile) seen() (indexes []int, most int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(slices.Values(s.indexes)), s.most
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

func TestApplyFailsWithItsJob(t *testing.T) {
	t.Parallel()
	file := WriteWorkload(t, `job "bake" { command = %s }`, crashingStandIn.HCL())
	Must(t, Contains(StartDev(t).Refuses("apply", file), "job bake", "muster logs bake"))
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
