package structs

import "testing"

func TestContainerPredicates(t *testing.T) {
	type facts struct {
		phase               Phase
		ready, held, active bool
	}
	for name, tc := range map[string]struct {
		change func(*Container)
		want   facts
	}{
		"in a match":           {func(*Container) {}, facts{PhaseRunning, true, true, true}},
		"not started":          {func(c *Container) { c.Process, c.WasReady = Process{}, false }, facts{PhasePending, false, false, true}},
		"never ready":          {func(c *Container) { c.Conditions, c.WasReady = nil, false }, facts{PhaseRunning, false, false, true}},
		"ready no longer":      {func(c *Container) { c.Conditions[0].True = false }, facts{PhaseRunning, false, true, true}},
		"retired":              {func(c *Container) { c.Conditions[1].True = true }, facts{PhaseRunning, true, false, true}},
		"claimed with no gate": {func(c *Container) { c.DeletableGates, c.Claim = nil, &Claim{} }, facts{PhaseRunning, true, true, true}},
		"draining":             {func(c *Container) { c.Drain = &Drain{} }, facts{PhaseRunning, true, true, false}},
		"forced":               {func(c *Container) { c.Drain, c.Stop = &Drain{}, &StopOrder{} }, facts{PhaseStopping, false, true, false}},
		"silent":               {func(c *Container) { c.SilentSince = 1 }, facts{PhaseUnknown, false, true, true}},
		"ended":                {func(c *Container) { c.SilentSince, c.Outcome = 1, PhaseLost }, facts{PhaseLost, false, false, false}},
	} {
		c := &Container{
			Identity: Identity{ReadinessGates: []string{"up"}, DeletableGates: []string{"retired"}},
			Process:  Process{StartedAt: 1}, WasReady: true, Conditions: []Condition{{Name: "up", True: true}, {Name: "retired"}},
		}
		tc.change(c)
		if got := (facts{c.Phase(), c.Ready(), c.Held(), c.Active()}); got != tc.want {
			t.Errorf("%s: got %+v, want %+v", name, got, tc.want)
		}
	}
}

func TestBackoffDoublesUpToItsLimit(t *testing.T) {
	for inARow, want := range map[int]Duration{1: 0, 2: Second / 2, 3: Second, 7: 16 * Second, 8: MaxBackoff, 1000: MaxBackoff} {
		if got := (Crashes{InARow: inARow}).RetryAt().Sub(0); got != want {
			t.Errorf("after %d crashes the wait is %s, want %s", inARow, got, want)
		}
	}
}
