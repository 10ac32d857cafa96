package work

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestFleetReplacesWhatDies(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	dev.Muster("apply", WriteWorkload(t, `fleet "web" {
  count   = 2
  command = %s
  port "http" {}
  check "open" { tcp = true }
}`, WebStandIn.HCL()))
	before := dev.AwaitReady("web", 2)

	victim, err := os.FindProcess(before[0].Process.PID)
	Must(t, err)
	Must(t, victim.Kill())
	Eventually(t, "the death to be recorded", func() error {
		list, err := dev.Containers("web")
		if err != nil {
			return err
		}
		return Equal(list[0].Phase, api.PhaseFailed)
	})
	after := dev.AwaitReady("web", 2)
	Must(t, Equal(ProcessesOf(after[:1]), ProcessesOf(before[1:])))
	ExpectServing(t, dev.AwaitPassing("web", 2), after)
}

var crashingStandIn = DeclareStandIn("crashing", func([]string) error { return errors.New("no database") })

func TestCrashingFleetBacksOff(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	file := WriteWorkload(t, `fleet "broken" {
  command = %s
  port "http" {}
  check "up" { http = "/" }
}`, crashingStandIn.HCL())
	Must(t, Contains(dev.Refuses("apply", file), "fleet broken", "muster logs broken"))
	Must(t, Contains(dev.Try("logs", "broken").Stderr, "no database"))

	client := dev.API()
	var (
		pause   time.Duration
		crashes int
	)
	Eventually(t, "a pause of a second", func() error {
		app, _, err := client.Application(t.Context(), "broken", api.Query{})
		if err != nil {
			return err
		}
		var text string
		if _, err := fmt.Sscanf(app.Waiting, "backing off for %s after %d crashes", &text, &crashes); err != nil {
			return fmt.Errorf("it waits for %q", app.Waiting)
		}
		if pause, err = time.ParseDuration(text); pause < time.Second {
			return cmp.Or(err, errors.New(app.Waiting))
		}
		return nil
	})
	Eventually(t, "the next try", func() error {
		list, err := dev.Containers("broken")
		if err != nil || len(list) <= crashes {
			return cmp.Or(err, fmt.Errorf("there have been %d", len(list)))
		}
		if gap := list[crashes].CreatedAt.Sub(list[crashes-1].EndedAt); gap < pause {
			t.Errorf("the try after crash %d came within %s, and not after %s", crashes, gap, pause)
		}
		return nil
	})
}

func TestUnreadyContainerStaysOutOfDiscovery(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	dev.Muster("apply", "-detach", WriteWorkload(t, `fleet "deaf" {
  command = %s
  port "http" {}
  check "up" { http = "/" }
}`, IdleStandIn.HCL()))
	Eventually(t, "the reason", func() error { return Contains(dev.Muster("status", "deaf"), "not ready: up", "refused") })
	addresses, err := dev.Passing("deaf")
	Must(t, cmp.Or(err, Equal(addresses, nil)))
	Must(t, Equal(ResolveSRV(t, dev, "udp", "deaf.service.consul"), nil))
}

// anywhereStandIn listens at every address, as most programs do.
var anywhereStandIn = DeclareStandIn("anywhere", func([]string) error {
	return http.ListenAndServe(":"+os.Getenv("MUSTER_PORT_HTTP"), http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
})

// moveTo stops the agents, and starts them at those addresses.
func moveTo(agents []*Agent, addresses ...string) {
	for i, a := range agents {
		a.Kill()
		a.Address = addresses[i]
	}
	for _, a := range agents {
		Joining(Except(agents, a)...)(a)
	}
	StartAll(agents...)
}

func awaitVotersAt(t *testing.T, servers []*Agent) {
	t.Helper()
	leader := LeaderOf(t, servers...)
	leader.AwaitPeers(servers...)
	Eventually(t, "all to be healthy", func() error { return Equal(leader.Try("operator", "autopilot", "health").Code, 0) })
}
