//go:build root

package mesh

import (
	"strings"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestARunCallsUnderItsJobsName(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	s.Muster("apply", s.db(`"invoice"`))
	s.Muster("apply", WriteWorkload(t, `job "invoice" {
		command    = %s
		parameters = { ORDER = "1" }
		upstream "db" {}
		%s
	}`, IdleStandIn.HCL(), on(s.source)))
	s.AwaitReady("db", 2)
	run := strings.TrimSpace(s.Muster("submit", "invoice"))
	Must(t, caller{s.AwaitReady(run, 1)[0]}.try())
}
