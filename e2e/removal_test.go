package e2e

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"testing"
	"time"

	"github.com/muster-cluster/muster/api"
)

// termIgnoringStandIn serves, and at SIGTERM only prints the time.
var termIgnoringStandIn = declareStandIn("term-ignoring", func([]string) error {
	terms := make(chan os.Signal, 1)
	signal.Notify(terms, syscall.SIGTERM)
	go func() {
		<-terms
		fmt.Println(time.Now().UnixNano())
	}()
	return serveHTTPPort(func(http.ResponseWriter, *http.Request) {})
})

const removableFleet = `fleet "web" {
  command        = %s
  shutdown_delay = %q
  grace          = %q
  port "http" {}
  check "up" { http = "/" }
}`

func TestContainerLeavesTheCatalogBeforeItIsSignalled(t *testing.T) {
	t.Parallel()
	dev := startDev(t)
	dev.muster("apply", writeWorkload(t, removableFleet, webStandIn.hcl(), "1h", "0s"))
	web, addresses := dev.awaitReady("web", 1), dev.awaitPassing("web", 1)

	dev.muster("scale", "web", "0")
	dev.awaitPassing("web", 0)
	must(t, equal(resolveSRV(t, dev, "udp", "web.service.consul"), nil))
	// A node takes its orders in turn, so by the end of this it has had the one to stop.
	dev.muster(append([]string{"run", "--"}, echoStandIn.argv()...)...)
	list, err := dev.containers("web")
	must(t, err)
	must(t, equal(list[0].Draining, true))
	expectServing(t, addresses, web)
}

func TestRemovalWaitsForTheDelayAndThenTheGrace(t *testing.T) {
	t.Parallel()
	const delay, grace = time.Second, 3 * time.Second
	dev := startDev(t)
	dev.muster("apply", writeWorkload(t, removableFleet, termIgnoringStandIn.hcl(), delay, grace))

	asked := time.Now()
	must(t, contains(dev.muster("stop", "web"), "web: stopped"))
	list, err := dev.containers("web")
	must(t, err)
	c := list[0]
	must(t, cmp.Or(equal(c.Phase, api.PhaseStopped), equal(processRuns(c.Process.PID), false)))
	must(t, equal(c.Process.Exit.Code, 128+int(syscall.SIGKILL)))

	var signalled int64
	if _, err := fmt.Sscan(dev.muster("logs", c.ID), &signalled); err != nil {
		t.Fatalf("the container saw no SIGTERM: %v", err)
	}
	if after := time.Unix(0, signalled).Sub(asked); after < delay {
		t.Errorf("SIGTERM came after %s, within the shutdown_delay of %s", after, delay)
	}
	if after := c.EndedAt.Sub(asked); after < delay+grace {
		t.Errorf("SIGKILL came after %s, within the delay and grace of %s", after, delay+grace)
	}
}

func TestStopKeepsAFleetAndDeleteForgetsIt(t *testing.T) {
	t.Parallel()
	dev := startDev(t)
	file := writeWorkload(t, removableFleet, webStandIn.hcl(), "0s", "1h")
	dev.muster("apply", file)
	first := dev.awaitReady("web", 1)[0]
	must(t, contains(dev.muster("apply", file), "unchanged"))

	dev.muster("stop", "web")
	must(t, equal(processRuns(first.Process.PID), false))
	must(t, contains(dev.muster("status", "web"), "fleet web: stopped"))

	dev.muster("apply", file)
	second := dev.awaitReady("web", 1)[0]
	must(t, contains(dev.muster("delete", "web"), "web: deleted"))
	must(t, equal(processRuns(second.Process.PID), false))
	must(t, contains(dev.refuses("status", "web"), `"web"`))
	must(t, contains(dev.muster("status"), "no fleets or jobs"))
	dev.awaitPassing("web", 0)
}
