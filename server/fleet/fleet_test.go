package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

const now = structs.Time(structs.Hour)

// having makes a container for each word, with rising indexes. Each is ready and
// current unless its word says otherwise. A number is a deletion cost.
func having(words string) (live containers) {
	for i, word := range strings.Fields(words) {
		c := &structs.Container{Identity: structs.Identity{ID: fmt.Sprint(i), Index: i, Revision: 2}, Process: structs.Process{StartedAt: 1}}
		for trait := range strings.SplitSeq(word, "+") {
			switch trait {
			case "old":
				c.Revision = 1
			case "unready":
				c.ReadinessGates = []string{"up"}
			case "young":
				c.RunningSince = now.Add(1 - structs.Second)
			case "recent":
				c.CreatedAt = now - 1
			case "claimed":
				c.Claim = &structs.Claim{}
			case "gated":
				c.WasReady, c.DeletableGates = true, []string{"retired"}
			case "1", "2":
				c.Process.GameStatus = &structs.GameStatus{}
				c.Process.GameStatus.SetAnnotation("carrier.ocgi.dev/gs-deletion-cost", trait)
			case "draining":
				c.Drain = &structs.Drain{}
			case "replaced":
				c.Drain = &structs.Drain{Successor: 2}
			case "displaced", "elsewhere":
				c.Node = trait
			case "writer":
				c.Writes = structs.Writes{{Path: "/data"}}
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

type fleet = structs.Application

// planCase is a fleet at revision 2, its containers, and the plan that they should give.
type planCase struct {
	fleet fleet
	live  string
	// since is when the leader took over.
	since         structs.Time
	outage        structs.Outage
	pins          map[int]Pin
	ask, fallback []int
	remove        string
	moves         string
	waiting       string
	wake          structs.Time
}

func checkPlans(t *testing.T, cases map[string]planCase) {
	t.Helper()
	for name, tc := range cases {
		spec := structs.Spec{
			Kind: structs.Fleet, Name: "web", Template: structs.Template{Command: []string{"x"}}, Update: tc.fleet.Update, Buffer: tc.fleet.Buffer, Placing: tc.fleet.Placing,
		}
		if err := spec.Normalize(); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		tc.fleet.Kind, tc.fleet.Revision, tc.fleet.LostAfter, tc.fleet.Update = structs.Fleet, 2, structs.Minute, spec.Update
		plan := Plan(&tc.fleet, having(tc.live), NewSettled(&tc.fleet, nil), Nodes{IsDraining: func(node string) bool { return node == "displaced" }, Pins: tc.pins}, Demand{}, structs.Clock{Now: now, Since: tc.since, Outage: tc.outage})
		var removed, moves []string
		for _, r := range plan.Removals {
			if removed = append(removed, r.Container); r.Drain.Force != tc.fleet.Force || r.IfSilent != (tc.live == "lost") {
				t.Errorf("%s: removal %+v", name, r)
			}
		}
		for _, m := range plan.Moves {
			moves = append(moves, describe(m))
		}
		if !slices.Equal(plan.Ask.Indexes, tc.ask) || plan.Ask.Count != len(tc.ask) ||
			!slices.Equal(plan.Fallback.Indexes, tc.fallback) || plan.Fallback.Count != len(tc.fallback) || strings.Join(removed, " ") != tc.remove || strings.Join(moves, " ") != tc.moves ||
			plan.WakeAt != tc.wake || !strings.Contains(plan.Waiting, tc.waiting) || (plan.Waiting == "") != (tc.waiting == "") {
			t.Errorf("%s: it asks for %v and old %v, removes %q, moves %q, wakes in %s and waits as %q",
				name, plan.Ask.Indexes, plan.Fallback.Indexes, removed, moves, cmp.Or(plan.WakeAt, now).Sub(now), plan.Waiting)
		}
	}
}

func describe(m wire.Move) string {
	switch {
	case m.Finish:
		return "finish"
	case m.Abandon:
		return "abandon"
	case m.Resize != nil && m.Resize.SurplusSince != 0:
		return fmt.Sprint("linger=", m.Resize.Count)
	case m.Resize != nil:
		return fmt.Sprint("count=", m.Resize.Count)
	case m.Headway.AwaitsPromotion:
		return "await"
	case m.Headway.StalledSince == now:
		return "start-clock"
	}
	return "stop-clock"
}

func TestKeepingTheCount(t *testing.T) {
	crashed := func(inARow int, ago structs.Duration) fleet {
		return fleet{Count: 1, Crashes: structs.Crashes{InARow: inARow, Last: now.Add(-ago)}}
	}
	checkPlans(t, map[string]planCase{
		"at its count":                   {fleet: fleet{Count: 2}, live: "ok unready"},
		"fills the lowest indexes":       {fleet: fleet{Count: 3}, live: "draining ok", ask: []int{0, 2}},
		"sheds the unready first":        {fleet: fleet{Count: 1}, live: "unready ok ok claimed", remove: "0 2 1"},
		"sheds the gated last":           {fleet: fleet{Count: 1}, live: "ok ok gated", remove: "1 0"},
		"sheds the cheapest first":       {fleet: fleet{Count: 1}, live: "1 2 ok", remove: "0 1"},
		"empties a node when packed":     {fleet: fleet{Count: 2, Placing: structs.Placing{Pack: true}}, live: "elsewhere ok ok", remove: "0"},
		"waits for a silent node":        {fleet: fleet{Count: 1}, live: "silent", wake: now + 1},
		"replaces after lost_after":      {fleet: fleet{Count: 1}, live: "lost", ask: []int{0}, remove: "0"},
		"but not just after an election": {fleet: fleet{Count: 1}, live: "lost", since: now, wake: now.Add(structs.FailoverGrace)},
		"scaled to none":                 {fleet: fleet{}, live: "old ok claimed", remove: "2 1 0"},
		"stopped":                        {fleet: fleet{Count: 3, Stopped: true}, live: "ok claimed+draining", remove: "0"},
		"stopped by force":               {fleet: fleet{Count: 3, Stopped: true, Force: true}, live: "claimed+draining", remove: "0"},
		"replaces one crash at once":     {fleet: crashed(1, 0), ask: []int{0}},
		"backs off":                      {fleet: crashed(3, 0), wake: now.Add(structs.Second), waiting: "backing off for 1s"},
		"has backed off":                 {fleet: crashed(3, structs.Second), ask: []int{0}},
	})
}

func TestLeavingADrainedNode(t *testing.T) {
	everyNode := fleet{Count: 1, Placing: structs.Placing{EveryNode: true}}
	checkPlans(t, map[string]planCase{
		"starts all replacements first": {fleet: fleet{Count: 4}, live: "displaced displaced ok ok", ask: []int{0, 1}},
		"lets one go for each":          {fleet: fleet{Count: 2}, live: "displaced displaced ok unready", remove: "1"},
		"waits for min_uptime":          {fleet: fleet{Count: 1}, live: "displaced young", wake: now + 1},
		"stops first under recreate":    {fleet: fleet{Count: 1, Update: structs.Update{Strategy: structs.Recreate}}, live: "displaced", remove: "0", waiting: "once 0 has ended"},
		"marks a claimed one":           {fleet: fleet{Count: 1}, live: "displaced+claimed", remove: "0"},
		"leaves every_node for last":    {fleet: everyNode, live: "displaced ok"},
	})
}

func TestBuffer(t *testing.T) {
	sized := func(count int, b structs.Buffer) fleet { return fleet{Count: count, Buffer: &b} }
	two := structs.Buffer{Ready: "2"}
	lingered := sized(3, two)
	lingered.SurplusSince = now.Add(-structs.DefaultShrinkAfter)
	checkPlans(t, map[string]planCase{
		"is full":                  {fleet: sized(3, two), live: "claimed ok ok"},
		"grows with a claim":       {fleet: sized(2, two), live: "claimed ok", ask: []int{2}, moves: "count=3"},
		"stops at max":             {fleet: sized(2, structs.Buffer{Ready: "2", Max: 2}), live: "claimed ok"},
		"keeps min":                {fleet: sized(3, structs.Buffer{Ready: "1", Min: 3}), live: "ok ok ok"},
		"rounds a share up":        {fleet: sized(3, structs.Buffer{Ready: "30%"}), live: "claimed claimed claimed", ask: []int{3, 4}, moves: "count=5"},
		"keeps one of a share":     {fleet: sized(1, structs.Buffer{Ready: "30%"}), ask: []int{0}},
		"overlooks the draining":   {fleet: sized(3, two), live: "claimed+draining ok ok", moves: "count=2"},
		"keeps a surplus at first": {fleet: sized(3, two), live: "ok ok ok", moves: "linger=3", wake: now.Add(structs.DefaultShrinkAfter)},
		"then sheds it":            {fleet: lingered, live: "ok ok ok", remove: "2", moves: "count=2"},
		"unless it is claimed":     {fleet: lingered, live: "ok ok claimed", moves: "count=3"},
	})
}
