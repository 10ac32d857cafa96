package consensus

import (
	"testing"

	"github.com/muster-cluster/muster/structs"
)

// trueTime is when the tests' processes start.
const trueTime = structs.Time(1000 * structs.Hour)

// after returns a machine's clocks once so much time has passed, if its wall clock is off by so much.
func after(passed, off structs.Duration) reading { return reading{trueTime.Add(passed + off), passed} }

func TestALeaderTellsAStepFromTimeThatPasses(t *testing.T) {
	for off, want := range map[structs.Duration]structs.Duration{
		0: 0, clockTolerance: 0, -clockTolerance: 0, clockTolerance + 1: clockTolerance + 1, structs.Hour: structs.Hour, -structs.Hour: -structs.Hour,
	} {
		var c steadyClock
		c.lead(after(0, 0), 0)
		later := after(5*structs.Hour, off)
		if got := c.now(later, 0); got != trueTime.Add(5*structs.Hour) {
			t.Errorf("a wall clock that is off by %s moved the cluster's time to %s", off, got.Std())
		}
		if got := c.stepDue(later, 0); got != want || c.stepDue(later, got) != 0 {
			t.Errorf("a wall clock that is off by %s calls for a step of %s, and then of %s", off, got, c.stepDue(later, got))
		}
	}
}

func TestANewLeaderGoesOnFromTheLastOnesTime(t *testing.T) {
	const stepped, slow = 7 * structs.Hour, clockTolerance + 1
	for name, tc := range map[string]struct {
		off, took structs.Duration
		// ahead is how far the cluster's time jumps, and step is what the leader then records.
		ahead, step structs.Duration
	}{
		"the same clock":         {took: 100 * structs.Millisecond},
		"a little ahead":         {off: clockTolerance, ahead: clockTolerance},
		"an hour ahead":          {off: structs.Hour, took: clockTolerance, step: structs.Hour},
		"an hour behind":         {off: -structs.Hour, step: -structs.Hour},
		"no answer came in time": {off: structs.Hour, took: slow, ahead: structs.Hour},
	} {
		var leader, follower steadyClock
		leader.lead(after(0, 0), stepped)
		follower.follow(after(0, tc.off), after(tc.took, tc.off), leader.at(after(tc.took/2, 0)))
		elected := after(structs.Minute, tc.off)
		follower.lead(elected, stepped)
		ahead, step := follower.now(elected, stepped).Sub(trueTime.Add(structs.Minute)), follower.stepDue(elected, stepped)
		if ahead != tc.ahead || step != tc.step {
			t.Errorf("%s: the time jumps by %s and steps by %s; want %s and %s", name, ahead, step, tc.ahead, tc.step)
		}
	}
}
