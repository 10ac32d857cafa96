//go:build root

package e2e

import (
	"cmp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster-cluster/muster/api"
)

// workOf lists the live containers as the leader has them.
func (m *machine) workOf() (live []api.Container, _ error) {
	err := m.askWithin(waitLimit, "GET", "/v1/containers", "").decode(&live)
	return slices.DeleteFunc(live, func(c api.Container) bool { return c.Ended() }), err
}

func TestLosingTheServerPortCostsNoWork(t *testing.T) {
	t.Parallel()
	n := &nemesis{testbed: startTestbed(t)}
	via := n.servers()[0]
	via.muster("apply", "-detach", writeWorkload(t, `
		fleet "web" {
			count      = 9
			memory     = "64MiB"
			lost_after = "3s"
			command    = %s
			port "http" {}
			check "up" { http = "/" }
		}
		job "crunch" {
			count      = 3
			memory     = "64MiB"
			lost_after = "3s"
			command    = %s
		}`, webStandIn.hcl(), idleStandIn.hcl()))
	var before []api.Container
	awaitPhase := func(phase api.Phase) {
		t.Helper()
		eventually(t, "all to be "+string(phase), func() error {
			live, err := via.workOf()
			if before == nil && len(live) == 12 {
				before = live
			}
			for i, c := range live {
				if before != nil && (len(live) != len(before) || c.ID != before[i].ID || c.Draining) {
					t.Fatalf("the work was %+v, and is now %+v", before, live)
				}
				err = cmp.Or(err, equal(c.Phase, phase))
			}
			passing := via.askWithin(waitLimit, "GET", "/v1/health/service/web?passing", "")
			return cmp.Or(err, equal(len(live), 12), equal(strings.Count(passing.Body, `"Service":"web"`), 9))
		})
	}
	awaitPhase("running")

	cut := n.cutFromServerPort(n.servers())
	awaitPhase("unknown")
	eventually(t, "lost_after to have passed twice", func() error {
		var workers []struct{ SilentSince time.Time }
		err := via.askWithin(waitLimit, "GET", "/v1/workers", "").decode(&workers)
		return cmp.Or(err, equal(time.Since(workers[0].SilentSince) > 6*time.Second, true))
	})
	awaitPhase("unknown")
	must(t, cmp.Or(contains(via.try("why", "web").Stdout, "3 of 3 nodes are silent"), contains(via.try("why", "crunch").Stdout, "3 of 3 nodes are silent")))
	must(t, equal(n.clients()[0].askWithin(waitLimit, "GET", "/v1/agent/ready", "").Status, 503))
	cut.heal()
	awaitPhase("running")

	// With only the leader out of their reach, it hands over.
	leader := n.leader()
	defer n.cutFromServerPort([]*machine{leader}).heal()
	eventually(t, "a hand-over", func() error { return contains(leader.log(), "handing over") })
	awaitPhase("running")
}
