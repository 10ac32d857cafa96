//go:build slow

package node

import (
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestALongGraceHoldsOffNoGuaranteeAndNoForce(t *testing.T) {
	t.Parallel()
	a := StartDev(t)
	a.Muster("apply", WriteWorkload(t, `
		queue "games" { guarantee = "75%%" }
		queue "batch" { max_grace = "1s" }`))
	deaf := func(name string, cpu int) string {
		a.Muster("apply", "-detach", WriteWorkload(t, `job %q {
			queue   = "batch"
			cpu     = %d
			grace   = "1h"
			command = ["sh", "-c", "trap '' TERM; echo deaf; exec sleep 600"]
		}`, name, cpu))
		id := a.AwaitReady(name, 1)[0].ID
		Eventually(t, name+" to be deaf", func() error { return Contains(a.Muster("logs", name), "deaf") })
		return id
	}
	forced, stopping := deaf("forced", 1), deaf("stopping", 1)
	deaf("running", 2)
	a.Muster("stop", "-detach", "forced")
	a.Muster("stop", "-detach", "-force", "forced")
	a.Muster("stop", "-detach", "stopping")
	a.Muster("apply", WriteWorkload(t, "fleet \"game\" {\nqueue = \"games\"\ncpu = 3\ncommand = %s\n}", IdleStandIn.HCL()))
	a.AwaitContainer(forced, "killed", IsEnded)
	a.AwaitContainer(stopping, "killed", IsEnded)
}
