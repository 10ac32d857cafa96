package e2e

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

var echoStandIn = declareStandIn("print-args", func(args []string) error {
	fmt.Println("out", args)
	fmt.Fprintln(os.Stderr, "err", args)
	return nil
})

func TestRunGivesTheOutputAndTheExitStatus(t *testing.T) {
	t.Parallel()
	dev := startDev(t, withEnv("AGENT_SECRET=swordfish"))
	must(t, equal(dev.try("run", "--", "sh", "-c", "echo hello; exit 7"), result{Stdout: "hello\n", Code: 7}))

	const script = `echo "$COLOUR $MUSTER_INDEX $MUSTER_NODE [$AGENT_SECRET]"; echo aside >&2`
	must(t, equal(dev.try("run", "-env", "COLOUR=red", "--", "sh", "-c", script), result{Stdout: "red 0 " + dev.Name + " []\n", Stderr: "aside\n"}))

	missing := dev.try("run", "--", "no-such-program")
	must(t, cmp.Or(equal(missing.Code, 127), contains(missing.Stderr, "no-such-program", "PATH")))
}

func TestInterruptedRunEndsItsContainer(t *testing.T) {
	t.Parallel()
	dev := startDev(t)
	for _, stop := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		if stop == syscall.SIGHUP && signal.Ignored(stop) {
			continue // under nohup, which the command inherits and respects
		}
		run := dev.background(append([]string{"run", "--"}, idleStandIn.argv("started")...)...)
		eventually(t, "output while it runs", func() error { return equal(run.output(), "started\n") })
		pid := dev.awaitReady("", 1)[0].Process.PID

		run.signal(stop)
		must(t, equal(run.wait().Code, 130))
		eventually(t, "the container to end", func() error { return equal(processRuns(pid), false) })
		eventually(t, "the job to go", func() error { return contains(dev.muster("status"), "no fleets or jobs") })
	}
}

var chattyStandIn = declareStandIn("chatty", func([]string) error {
	for range time.Tick(10 * time.Millisecond) {
		fmt.Println("again")
	}
	return nil
})

func TestRunEndsItsContainerWhenNobodyReads(t *testing.T) {
	t.Parallel()
	dev := startDev(t)
	piped := dev.command()
	piped.Prefix = []string{"sh", "-c", `"$@" | read line`, "sh"}
	must(t, equal(piped.run(t, append([]string{"run", "--"}, chattyStandIn.argv()...)...), result{}))
	eventually(t, "the job to go", func() error { return contains(dev.muster("status"), "no fleets or jobs") })
}

func TestRunSaysWhyNoNodeFits(t *testing.T) {
	t.Parallel()
	dev := startDev(t)
	run := dev.background("run", "-memory", "64GiB", "--", "true")
	eventually(t, "the reason", func() error { return contains(run.log(), "64 GiB", "8 GiB") })
	run.interrupt()

	must(t, contains(dev.refuses("run", "-memory", "64GiB", "-timeout", "100ms", "--", "true"), "-timeout 100ms"))
	eventually(t, "the jobs to go", func() error { return contains(dev.muster("status"), "no fleets or jobs") })
}

// callingStandIn fetches a URL.
var callingStandIn = declareStandIn("calling", func(args []string) error {
	return fetch(context.Background(), http.MethodGet, args[0], "", nil).Err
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
	dev := startDev(t, withFlags("-cpu=1"))
	file := writeWorkload(t, "job \"bake\" {\n count = %d\n cpu = 0.1\n command = %s\n}", count, callingStandIn.hcl(server.URL+"/$(MUSTER_INDEX)"))

	apply := dev.background("apply", file)
	eventually(t, "the node to be full", func() error {
		_, most := gate.seen()
		return cmp.Or(equal(most, room), contains(strings.ToLower(apply.output()), "cpu"))
	})
	close(gate.open)
	must(t, equal(apply.wait().Code, 0))
	must(t, contains(dev.muster("apply", file), "unchanged"))

	var each []int
	for index := range count {
		each = append(each, index)
	}
	indexes, most := gate.seen()
	must(t, cmp.Or(equal(indexes, each), equal(most, room)))
}

func TestApplyFailsWithItsJob(t *testing.T) {
	t.Parallel()
	file := writeWorkload(t, `job "bake" { command = %s }`, crashingStandIn.hcl())
	must(t, contains(startDev(t).refuses("apply", file), "job bake", "muster logs bake"))
}

func TestLogsAreMergedAndRelayed(t *testing.T) {
	t.Parallel()
	servers := startServers(t, 1, withoutWork)
	startClient(t, servers)
	asker := startClient(t, servers, withoutWork)

	asker.muster("apply", writeWorkload(t, "job \"greet\" {\n count = 3\n command = %s\n}", echoStandIn.hcl("$(MUSTER_INDEX)")))
	greeters, err := asker.containers("greet")
	must(t, cmp.Or(err, equal(len(greeters), 3)))
	merged := asker.try("logs", "greet")
	for _, c := range greeters {
		must(t, contains(merged.Stdout, fmt.Sprintf("%s | out [%d]\n", c.ID, c.Index)))
		must(t, contains(merged.Stderr, fmt.Sprintf("%s | err [%d]\n", c.ID, c.Index)))
	}

	asker.muster("apply", writeWorkload(t, `fleet "idle" { command = %s }`, idleStandIn.hcl("I am $(MUSTER_INDEX)")))
	follower := asker.background("logs", "-f", "idle")
	eventually(t, "the first container's line", func() error { return contains(follower.output(), "I am 0") })
	asker.muster("scale", "idle", "2")
	eventually(t, "a later container's line", func() error { return contains(follower.output(), "I am 1") })
	asker.muster("stop", "idle")
	must(t, equal(follower.wait().Code, 0))
}
