//go:build root

package chaos

import (
	"cmp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

// workOf lists the live containers as the leader has them.
func (m *machine) workOf() (live []api.Container, _ error) {
	err := m.askWithin(WaitLimit, "GET", "/v1/containers", "").Decode(&live)
	return slices.DeleteFunc(live, func(c api.Container) bool { return c.Ended() }), err
}

func TestLosingTheServerPortCostsNoWork(t *testing.T) {
	t.Parallel()
	n := &nemesis{testbed: startTestbed(t)}
	via := n.servers()[0]
	// Nodes that are cut off together are found silent up to 10 s apart, by their last traffic. Until then the first is alone, and may be replaced.
	via.Muster("apply", "-detach", WriteWorkload(t, `
		fleet "web" {
			count      = 9
			memory     = "64MiB"
			lost_after = "12s"
			command    = %s
			port "http" {}
			check "up" { http = "/" }
		}
		job "crunch" {
			count      = 3
			memory     = "64MiB"
			lost_after = "12s"
			command    = %s
		}`, WebStandIn.HCL(), IdleStandIn.HCL()))
	var before []api.Container
	awaitPhase := func(phase api.Phase) {
		t.Helper()
		Eventually(t, "all to be "+string(phase), func() error {
			live, err := via.workOf()
			if before == nil && len(live) == 12 {
				before = live
			}
			for i, c := range live {
				if before != nil && (len(live) != len(before) || c.ID != before[i].ID || c.Draining) {
					t.Fatalf("the work was %+v, and is now %+v", before, live)
				}
				err = cmp.Or(err, Equal(c.Phase, phase))
			}
			passing := via.askWithin(WaitLimit, "GET", "/v1/health/service/web?passing", "")
			return cmp.Or(err, Equal(len(live), 12), Equal(strings.Count(passing.Body, `"Service":"web"`), 9))
		})
	}
	awaitPhase("running")

	cut := n.cutFromServerPort(n.servers())
	awaitPhase("unknown")
	Eventually(t, "lost_after to have passed", func() error {
		var workers []struct{ SilentSince time.Time }
		err := via.askWithin(WaitLimit, "GET", "/v1/workers", "").Decode(&workers)
		return cmp.Or(err, Equal(time.Since(workers[0].SilentSince) > 15*time.Second, true))
	})
	awaitPhase("unknown")
	Must(t, cmp.Or(Contains(via.Try("why", "web").Stdout, "3 of 3 nodes are silent"), Contains(via.Try("why", "crunch").Stdout, "3 of 3 nodes are silent")))
	Must(t, Equal(n.clients()[0].askWithin(WaitLimit, "GET", "/v1/agent/ready", "").Status, 503))
	cut.heal()
	awaitPhase("running")

	// With only the leader out of their reach, it hands over.
	leader := n.leader()
	defer n.cutFromServerPort([]*machine{leader}).heal()
	Eventually(t, "a hand-over", func() error { return Contains(leader.Log(), "handing over") })
	awaitPhase("running")
}
