package fleet

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/structs"
)

const now = structs.Time(structs.Hour)

// containers makes one for each word, with rising indexes. Each is ready and
// current unless its word says otherwise.
func containers(words string) (live []*structs.Container) {
	for i, word := range strings.Fields(words) {
		c := &structs.Container{Identity: structs.Identity{ID: fmt.Sprint(i), Index: i, Revision: 2}, Process: structs.Process{StartedAt: 1}}
		for trait := range strings.SplitSeq(word, "+") {
			switch trait {
			case "old":
				c.Revision = 1
			case "unready":
				c.ReadinessGates = []string{"up"}
			case "held":
				c.Claim = &structs.Claim{}
			case "draining":
				c.Drain = &structs.Drain{}
			case "silent":
				c.SilentSince = now.Add(1 - structs.Minute)
			case "lost":
				c.SilentSince = now.Add(-structs.Minute)
			}
		}
		live = append(live, c)
	}
	return live
}

func TestPlan(t *testing.T) {
	type fleet = structs.Application
	for name, tc := range map[string]struct {
		fleet  fleet
		live   string
		ask    []int
		remove string
		wake   structs.Time
	}{
		"at its count":               {fleet: fleet{Count: 2}, live: "ok unready"},
		"fills the lowest indexes":   {fleet: fleet{Count: 3}, live: "draining ok", ask: []int{0, 2}},
		"sheds the unready first":    {fleet: fleet{Count: 1}, live: "unready ok ok held", remove: "0 2 1"},
		"waits for a silent node":    {fleet: fleet{Count: 1}, live: "silent", wake: now + 1},
		"replaces after lost_after":  {fleet: fleet{Count: 1}, live: "lost", ask: []int{0}, remove: "0"},
		"surges before it retires":   {fleet: fleet{Count: 1}, live: "old", ask: []int{0}},
		"waits for the new one":      {fleet: fleet{Count: 2}, live: "old old unready"},
		"retires once it is ready":   {fleet: fleet{Count: 2}, live: "old old ok", ask: []int{0}, remove: "1"},
		"spares a quarter":           {fleet: fleet{Count: 4}, live: "old old old old", ask: []int{0, 1}, remove: "3"},
		"retires the unready":        {fleet: fleet{Count: 1}, live: "old+unready", ask: []int{0}, remove: "0"},
		"scaled to none":             {fleet: fleet{}, live: "old ok", remove: "1 0"},
		"stopped":                    {fleet: fleet{Count: 3, Stopped: true}, live: "ok held+draining", remove: "0"},
		"stopped by force":           {fleet: fleet{Count: 3, Stopped: true, Force: true}, live: "held+draining", remove: "0"},
		"replaces one crash at once": {fleet: fleet{Count: 1, Crashes: structs.Crashes{InARow: 1, Last: now}}, ask: []int{0}},
		"backs off":                  {fleet: fleet{Count: 1, Crashes: structs.Crashes{InARow: 3, Last: now}}, wake: now.Add(structs.Second)},
		"has backed off":             {fleet: fleet{Count: 1, Crashes: structs.Crashes{InARow: 3, Last: now.Add(-structs.Second)}}, ask: []int{0}},
	} {
		tc.fleet.Revision, tc.fleet.LostAfter = 2, structs.Minute
		plan := Plan(&tc.fleet, containers(tc.live), now)
		var removed []string
		for _, r := range plan.Removals {
			if removed = append(removed, r.Container); r.Drain.Force != tc.fleet.Force || r.IfSilent != (tc.live == "lost") {
				t.Errorf("%s: removal %+v", name, r)
			}
		}
		if !slices.Equal(plan.Ask.Indexes, tc.ask) || plan.Ask.Count != len(tc.ask) || strings.Join(removed, " ") != tc.remove ||
			plan.WakeAt != tc.wake || (plan.Waiting != "") != (name == "backs off") {
			t.Errorf("%s: Plan = %+v", name, plan)
		}
	}
}
