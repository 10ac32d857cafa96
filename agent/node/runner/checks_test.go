package runner

import (
	"testing"
	"time"

	"github.com/muster-cluster/muster/agent/node/probe"
	"github.com/muster-cluster/muster/structs"
)

func TestGate(t *testing.T) {
	results := map[rune]probe.Result{
		'p': {Status: structs.Passing, Summary: "200"},
		'w': {Status: structs.Warning, Summary: "429"},
		'f': {Status: structs.Critical, Summary: "refused"},
		'e': {Status: structs.Critical, Summary: "500"},
	}
	// For each result, reports has T or F for the condition reported, or a dot for none.
	for name, tc := range map[string]struct {
		fresh            bool
		results, reports string
	}{
		"says at once why it is not ready":     {true, "ffeepp", "F.F.T."},
		"closes after failures in a row":       {true, "pfpfeep", "T...F.T"},
		"a warning does not open it":           {true, "wwp", "F.T"},
		"a warning does not close it":          {true, "pwwfwf", "T....."},
		"one failure after a restart is quiet": {false, "fp", ".T"},
		"enough failures after a restart":      {false, "wfff", "..F."},
	} {
		g, got := &gate{check: structs.Check{Name: "up", Failures: 2}, closed: tc.fresh}, ""
		for _, result := range tc.results {
			switch {
			case !g.take(results[result]):
				got += "."
			case g.condition.True:
				got += "T"
			default:
				got += "F"
			}
		}
		if got != tc.reports {
			t.Errorf("%s: %s gave %s, want %s", name, tc.results, got, tc.reports)
		}
	}
}

func TestGatePause(t *testing.T) {
	for name, tc := range map[string]struct {
		gate         gate
		waited, want time.Duration
	}{
		"just started":     {gate{closed: true}, 0, 10 * time.Millisecond},
		"starting":         {gate{closed: true}, time.Second, 50 * time.Millisecond},
		"never ready":      {gate{closed: true}, time.Hour, 2 * time.Second},
		"once ready":       {gate{closed: true, everPassed: true}, 0, 2 * time.Second},
		"may be ready yet": {gate{}, 0, 2 * time.Second},
	} {
		tc.gate.check.Interval = 2 * structs.Second
		if got := tc.gate.pause(tc.waited); got != tc.want {
			t.Errorf("%s: pause = %s, want %s", name, got, tc.want)
		}
	}
}
