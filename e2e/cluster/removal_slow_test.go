//go:build slow

package cluster

import (
	"cmp"
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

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
