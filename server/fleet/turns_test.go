package fleet

import (
	"testing"

	"github.com/muster-cluster/muster/structs"
)

func TestOneWriter(t *testing.T) {
	on := func(troubles ...structs.Refusal) map[int]Pin {
		pins := map[int]Pin{}
		for index, trouble := range troubles {
			pins[index] = Pin{Node: "n", Path: "/data", Trouble: trouble}
		}
		return pins
	}
	fine, usual := structs.Fits, structs.Update{}
	checkPlans(t, map[string]planCase{
		"stops before it starts":      {fleet: rolling(1, usual), pins: on(fine), live: "old+writer", remove: "0", waiting: "index 0 starts once 0 has ended"},
		"one at a time":               {fleet: rolling(3, usual), pins: on(fine, fine, fine), live: "old+writer old+writer old+writer", remove: "2", waiting: "index 2"},
		"waits for the end":           {fleet: fleet{Count: 1}, pins: on(fine), live: "writer+draining", waiting: "once 0 has ended"},
		"stays on a drained node":     {fleet: fleet{Count: 1}, pins: on(structs.RefusedDraining), live: "writer+displaced", waiting: "which is being drained"},
		"even when it is outdated":    {fleet: rolling(1, usual), pins: on(structs.RefusedDraining), live: "old+writer+displaced", waiting: "which is being drained"},
		"outlasts lost_after":         {fleet: fleet{Count: 1}, pins: on(structs.RefusedSilent), live: "writer+lost", waiting: "/data on node n, which is silent"},
		"starts nowhere else":         {fleet: fleet{Count: 2}, pins: on(structs.RefusedSilent, fine), ask: []int{1}, waiting: "index 0 has its data"},
		"prefers an index with data":  {fleet: fleet{Count: 1}, pins: map[int]Pin{2: {Node: "n"}}, ask: []int{2}},
		"shrinks by the last indexes": {fleet: fleet{Count: 1}, pins: on(fine, fine), live: "writer+unready writer", remove: "1"},
	})
}

func TestSilence(t *testing.T) {
	recreate, spared := structs.Update{Strategy: structs.Recreate}, now.Add(structs.MaxOutage-structs.Minute)
	checkPlans(t, map[string]planCase{
		"recreate never overlaps":     {fleet: fleet{Count: 1, Update: recreate}, live: "lost", waiting: "force-leave"},
		"nor with one that drains":    {fleet: fleet{Count: 1, Update: recreate}, live: "draining", waiting: "once 0 has ended"},
		"a wide outage replaces none": {fleet: fleet{Count: 1}, live: "lost", outage: structs.Outage{Silent: 2, Workers: 5}, wake: spared, waiting: "2 of 5 nodes are silent"},
		"a third is not wide":         {fleet: fleet{Count: 1}, live: "lost", outage: structs.Outage{Silent: 2, Workers: 6}, remove: "0", ask: []int{0}},
		"nor is one node":             {fleet: fleet{Count: 1}, live: "lost", outage: structs.Outage{Silent: 1, Workers: 1}, remove: "0", ask: []int{0}},
		"the last to return has time": {fleet: fleet{Count: 1}, live: "lost", outage: structs.Outage{Silent: 1, Workers: 3, EndedAt: now}, wake: now.Add(structs.FailoverGrace)},
	})
}
