package cluster

import (
	"fmt"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"testing"
	"time"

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
