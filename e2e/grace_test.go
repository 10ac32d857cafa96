package e2e

import (
	"testing"
)

func TestALongGraceHoldsOffNoGuaranteeAndNoForce(t *testing.T) {
	t.Parallel()
	a := startDev(t)
	a.muster("apply", writeWorkload(t, `
		queue "games" { guarantee = "75%%" }
		queue "batch" { max_grace = "1s" }`))
	deaf := func(name string, cpu int) string {
		a.muster("apply", "-detach", writeWorkload(t, `job %q {
			queue   = "batch"
			cpu     = %d
			grace   = "1h"
			command = ["sh", "-c", "trap '' TERM; echo deaf; exec sleep 600"]
		}`, name, cpu))
		id := a.awaitReady(name, 1)[0].ID
		eventually(t, name+" to be deaf", func() error { return contains(a.muster("logs", name), "deaf") })
		return id
	}
	forced, stopping := deaf("forced", 1), deaf("stopping", 1)
	deaf("running", 2)
	a.muster("stop", "-detach", "forced")
	a.muster("stop", "-detach", "-force", "forced")
	a.muster("stop", "-detach", "stopping")
	a.muster("apply", writeWorkload(t, "fleet \"game\" {\nqueue = \"games\"\ncpu = 3\ncommand = %s\n}", idleStandIn.hcl()))
	a.awaitContainer(forced, "killed", isEnded)
	a.awaitContainer(stopping, "killed", isEnded)
}
