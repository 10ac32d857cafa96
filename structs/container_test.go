package structs

import (
	"slices"
	"testing"
)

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

func TestLaunch(t *testing.T) {
	c := Identity{ID: "web-a", Node: "n1", Address: "127.0.0.1", Index: 3, Lease: Lease{Ports: []LeasedPort{{Name: "admin-ui", Number: 9000}}}}
	env := map[string]string{"PATH": "/opt:$(PATH)", "RAW": "$$(MUSTER_NODE)"}
	for arg, want := range map[string]string{
		"$(MUSTER_ADDRESS):$(MUSTER_PORT_ADMIN_UI)": "127.0.0.1:9000",

		"$(PATH)":          "/opt:/bin",
		"$(RAW)":           "$(MUSTER_NODE)",
		"$$(MUSTER_INDEX)": "$(MUSTER_INDEX)",
		"$(date) $PATH $$": "$(date) $PATH $$",
		"$(MUSTER_INDEX":   "$(MUSTER_INDEX",
	} {
		argv, vars := (&Template{Command: []string{arg}, Env: env}).Launch(c, map[string]string{"PATH": "/bin"})
		if !slices.Equal(argv, []string{want}) {
			t.Errorf("%q became %q, want %q", arg, argv, want)
		}
		if !slices.Equal(vars, []string{
			"MUSTER_ADDRESS=127.0.0.1", "MUSTER_CONTAINER_ID=web-a", "MUSTER_HOSTPORT_ADMIN_UI=127.0.0.1:9000", "MUSTER_INDEX=3", "MUSTER_NODE=n1",
			"MUSTER_PORT_ADMIN_UI=9000", "PATH=/opt:/bin", "RAW=$(MUSTER_NODE)",
		}) {
			t.Errorf("the environment is %q", vars)
		}
	}
}
