package fleet

import (
	"testing"

	"github.com/muster-cluster/muster/structs"
)

func rolling(count int, u structs.Update) fleet {
	return fleet{Name: "web", Count: count, Update: u, Rollout: &structs.Rollout{From: 1}}
}

func with(f fleet, change func(*fleet)) fleet {
	change(&f)
	return f
}

func TestRolling(t *testing.T) {
	var usual structs.Update
	everyNode := func(f *fleet) { f.EveryNode = true }
	buffered := func(f *fleet) { f.Buffer = &structs.Buffer{Ready: "2"} }
	paused := func(f *fleet) { f.Rollout.Paused = true }
	checkPlans(t, map[string]planCase{
		"surges before it retires": {fleet: rolling(1, usual), live: "old", ask: []int{0}, moves: "start-clock"},
		"waits for the new one":    {fleet: rolling(2, usual), live: "old old unready", moves: "start-clock"},
		"and for its min_uptime":   {fleet: rolling(2, usual), live: "old old young", moves: "start-clock", wake: now + 1},
		"retires once it is ready": {fleet: rolling(2, usual), live: "old old ok", ask: []int{0}, remove: "1", moves: "start-clock"},
		"spares a quarter":         {fleet: rolling(4, usual), live: "old old old old", ask: []int{0, 1}, remove: "3", moves: "start-clock"},
		"retires the unready":      {fleet: rolling(1, usual), live: "old+unready", ask: []int{0}, remove: "0", moves: "start-clock"},
		"retires the gated last":   {fleet: rolling(2, usual), live: "old old+gated ok", ask: []int{0}, remove: "0", moves: "start-clock"},
		"retires the cheapest":     {fleet: rolling(2, usual), live: "old+1 old+2 ok", ask: []int{0}, remove: "0", moves: "start-clock"},
		"stops first when told to": {fleet: rolling(1, structs.Update{Surge: "0", Unavailable: "1"}), live: "old", ask: []int{0}, remove: "0", moves: "start-clock"},
		"has no surge on every node": {
			fleet: with(rolling(2, usual), everyNode), live: "old old", ask: []int{0}, remove: "1", moves: "start-clock",
		},
		"keeps the last free server": {
			fleet: rolling(4, usual), live: "old+claimed old+claimed old+claimed old", ask: []int{3},
		},
		"marks the claimed at the end": {fleet: rolling(2, usual), live: "old+claimed ok", remove: "0"},
		"ends with matches going on":   {fleet: rolling(1, usual), live: "old+claimed+draining ok", moves: "finish"},
		"ends in a busy buffer":        {fleet: with(rolling(3, usual), buffered), live: "claimed unready unready", moves: "finish"},
		"starts nothing when paused":   {fleet: with(rolling(4, usual), paused), live: "old old old old", waiting: "muster resume web"},
		"ends its step when paused":    {fleet: with(rolling(2, usual), paused), live: "old old ok", remove: "1", waiting: "paused"},
	})
}

func TestCanary(t *testing.T) {
	one := structs.Update{Strategy: structs.Canary}
	promoted := func(f *fleet) { f.Rollout.Promoted = true }
	checkPlans(t, map[string]planCase{
		"starts one":           {fleet: rolling(3, one), live: "old old old", ask: []int{2}, moves: "start-clock"},
		"starts a share":       {fleet: rolling(3, structs.Update{Canaries: "50%", Surge: "100%"}), live: "old old old", ask: []int{1, 2}, moves: "start-clock"},
		"retires the cheapest": {fleet: rolling(2, one), live: "old+1 old+2 ok", remove: "0"},
		"retires one":          {fleet: rolling(3, one), live: "old old old ok", remove: "2"},
		"awaits promotion":     {fleet: rolling(3, one), live: "old old ok", moves: "await", waiting: "muster promote web"},
		"leaves the claimed":   {fleet: rolling(2, one), live: "old+claimed ok", moves: "await", waiting: "muster promote web"},
		"counts a claimed one": {fleet: rolling(3, one), live: "old old claimed", moves: "await", waiting: "muster promote web"},
		"rolls on if promoted": {fleet: with(rolling(3, one), promoted), live: "old old ok", ask: []int{0}, moves: "start-clock"},
	})
}

func TestARolloutThatIsHeldBackDoesNotDrift(t *testing.T) {
	one, inPlace := structs.Update{Canaries: "1"}, structs.Update{Strategy: structs.InPlace, Canaries: "1"}
	paused := func(f *fleet) { f.Rollout.Paused = true }
	checkPlans(t, map[string]planCase{
		"replaces an old one by its like": {fleet: rolling(3, one), live: "old ok", fallback: []int{2}, moves: "await", waiting: "muster promote web"},
		"and a canary by its like":        {fleet: rolling(3, one), live: "old", ask: []int{1}, fallback: []int{2}, moves: "start-clock"},
		"does not end when all old have":  {fleet: rolling(3, one), live: "ok", fallback: []int{1, 2}, moves: "await", waiting: "muster promote web"},
		"moves an old one off a node":     {fleet: rolling(2, one), live: "old+displaced ok", fallback: []int{0}},
		"fills a pause with the old":      {fleet: with(rolling(3, structs.Update{}), paused), live: "old ok", fallback: []int{2}, waiting: "paused"},
		"keeps no place for a successor":  {fleet: rolling(2, inPlace), live: "old+draining ok", fallback: []int{0}, moves: "await", waiting: "muster promote web"},
		"other than its canary":           {fleet: rolling(2, inPlace), live: "old+replaced old"},
		"has no old one that worked":      {fleet: with(rolling(2, one), func(f *fleet) { f.Rollout.From = 0 }), live: "ok", ask: []int{1}, moves: "start-clock"},
	})
}

func TestRecreate(t *testing.T) {
	all := structs.Update{Strategy: structs.Recreate}
	checkPlans(t, map[string]planCase{
		"stops all":                {fleet: rolling(2, all), live: "old old+claimed", remove: "0 1", waiting: "waits for 2 outdated containers"},
		"waits for the held":       {fleet: rolling(2, all), live: "old+claimed+draining", waiting: "1 held, such as 0"},
		"and for a silent one":     {fleet: rolling(1, all), live: "old+lost+draining", waiting: "force-leave"},
		"and stops none meanwhile": {fleet: rolling(2, all), live: "old+lost old", waiting: "force-leave"},
		"then starts all":          {fleet: rolling(2, all), ask: []int{0, 1}, moves: "start-clock"},
	})
}

func TestInPlace(t *testing.T) {
	inPlace := structs.Update{Strategy: structs.InPlace}
	checkPlans(t, map[string]planCase{
		"stops one, and asks for none": {fleet: rolling(2, inPlace), live: "old old", remove: "1"},
		"takes the unheld first":       {fleet: rolling(2, inPlace), live: "old old+gated", remove: "0"},
		"takes the cheapest first":     {fleet: rolling(2, inPlace), live: "old+1 old+2", remove: "0"},
		"waits for a gate":             {fleet: rolling(2, inPlace), live: "old old+gated+draining", waiting: "1 held, such as 1"},
		"goes on after the successor":  {fleet: rolling(2, inPlace), live: "old ok", remove: "0"},
		"replaces a crash":             {fleet: rolling(2, inPlace), live: "old+draining", ask: []int{1}},
		"stops at its canaries": {
			fleet: rolling(2, structs.Update{Strategy: structs.InPlace, Canaries: "1"}), live: "old ok", moves: "await", waiting: "muster promote web",
		},
	})
}

func TestDeadline(t *testing.T) {
	stalled := func(d structs.Duration, change func(*fleet)) fleet {
		f := rolling(2, structs.Update{})
		f.Rollout.StalledSince = now.Add(-d)
		return with(f, change)
	}
	due, asIs := structs.DefaultDeadline, func(*fleet) {}
	checkPlans(t, map[string]planCase{
		"is near":                   {fleet: stalled(due-1, asIs), live: "old old unready", wake: now + 1},
		"has come":                  {fleet: stalled(due, asIs), live: "old old unready", moves: "abandon"},
		"waits after an election":   {fleet: stalled(due, asIs), live: "old old unready", since: now, wake: now.Add(structs.FailoverGrace)},
		"has come for lack of room": {fleet: stalled(due, asIs), live: "old old", moves: "abandon"},
		"moves with progress":       {fleet: stalled(due, asIs), live: "old recent unready", moves: "start-clock"},
		"overlooks a silent node":   {fleet: stalled(due, asIs), live: "old old silent", moves: "stop-clock", wake: now + 1},
		"overlooks held room":       {fleet: stalled(due, asIs), live: "old+gated+draining ok", ask: []int{0}, moves: "stop-clock"},
		"but not crashes":           {fleet: stalled(due, func(f *fleet) { f.LastFailed = "x" }), live: "old+gated+draining ok", moves: "abandon"},
		"has nowhere to go back to": {fleet: stalled(due, func(f *fleet) { f.Rollout.From = 0 }), live: "old old unready"},
		"is off":                    {fleet: stalled(due, func(f *fleet) { f.Update.Deadline = new(structs.Duration(0)) }), live: "old old unready"},
	})
}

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
