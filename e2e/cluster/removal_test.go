package cluster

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
	. "github.com/muster-cluster/muster/e2e/harness"
)

// termIgnoringStandIn serves, and at SIGTERM only prints the time.
var termIgnoringStandIn = DeclareStandIn("term-ignoring", func([]string) error {
	terms := make(chan os.Signal, 1)
	signal.Notify(terms, syscall.SIGTERM)
	go func() {
		<-terms
		fmt.Println(time.Now().UnixNano())
	}()
	return ServeHTTPPort(func(http.ResponseWriter, *http.Request) {})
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
	dev := StartDev(t)
	dev.Muster("apply", WriteWorkload(t, removableFleet, WebStandIn.HCL(), "1h", "0s"))
	web, addresses := dev.AwaitReady("web", 1), dev.AwaitPassing("web", 1)

	dev.Muster("scale", "web", "0")
	dev.AwaitPassing("web", 0)
	Must(t, Equal(ResolveSRV(t, dev, "udp", "web.service.consul"), nil))
	// A node takes its orders in turn, so by the end of this it has had the one to stop.
	dev.Muster(append([]string{"run", "--"}, EchoStandIn.Argv()...)...)
	list, err := dev.Containers("web")
	Must(t, err)
	Must(t, Equal(list[0].Draining, true))
	ExpectServing(t, addresses, web)
}

func TestRemovalWaitsForTheDelayAndThenTheGrace(t *testing.T) {
	t.Parallel()
	const delay, grace = time.Second, 3 * time.Second
	dev := StartDev(t)
	dev.Muster("apply", WriteWorkload(t, removableFleet, termIgnoringStandIn.HCL(), delay, grace))

	asked := time.Now()
	Must(t, Contains(dev.Muster("stop", "web"), "web: stopped"))
	list, err := dev.Containers("web")
	Must(t, err)
	c := list[0]
	Must(t, cmp.Or(Equal(c.Phase, api.PhaseStopped), Equal(ProcessRuns(c.Process.PID), false)))
	Must(t, Equal(c.Process.Exit.Code, 128+int(syscall.SIGKILL)))

	var signalled int64
	if _, err := fmt.Sscan(dev.Muster("logs", c.ID), &signalled); err != nil {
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
	dev := StartDev(t)
	file := WriteWorkload(t, removableFleet, WebStandIn.HCL(), "0s", "1h")
	dev.Muster("apply", file)
	first := dev.AwaitReady("web", 1)[0]
	Must(t, Contains(dev.Muster("apply", file), "unchanged"))

	dev.Muster("stop", "web")
	Must(t, Equal(ProcessRuns(first.Process.PID), false))
	Must(t, Contains(dev.Muster("status", "web"), "fleet web: stopped"))

	dev.Muster("apply", file)
	second := dev.AwaitReady("web", 1)[0]
	Must(t, Contains(dev.Muster("delete", "web"), "web: deleted"))
	Must(t, Equal(ProcessRuns(second.Process.PID), false))
	Must(t, Contains(dev.Refuses("status", "web"), `"web"`))
	Must(t, Contains(dev.Muster("status"), "no fleets or jobs"))
	dev.AwaitPassing("web", 0)
}
