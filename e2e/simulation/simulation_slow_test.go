//go:build slow

package simulation

import (
	"strings"
	"testing"
)

func TestHistoriesReachTheInterestingStates(t *testing.T) {
	t.Parallel()
	missing := map[string]bool{}
	for _, what := range []string{
		"claim", "refused offer", "withdrawal after acceptance", "refused stop", "forced signal", "late report", "restore", "adoption", "fallback",
		"phase preempted", "phase lost", "phase unknown", "fleet ready", "fleet canary", "missed deadline", "wait for room",
		"kept after silence", "overtaken in silence", "listed while silent", "delisted in time", "successor on its node", "chatter",
		"gang", "gang again", "device", "pool", "crowd", "resumed",
	} {
		missing[what] = true
	}
	for seed := uint64(0); seed < maxSearch && len(missing) > 0; seed++ {
		reached, _ := history(seed, none, nil) // judging is for TestHistories
		for what := range reached {
			delete(missing, what)
		}
	}
	if len(missing) > 0 {
		t.Errorf("no history came to %v", missing)
	}
}

func TestEachCheckCanFail(t *testing.T) {
	t.Parallel()
	for want, f := range map[string]flaw{
		"promise 2": overcommits, "promise 3": stopsHeld, "promise 4": forgetsClaims, "promise 5": skipsDelay, "rest": dropsReports,
		"promise 7": keepsFirstFormat, "promise 9": keepsFirstFormat, "promise 10": skipsPace, "devices": reusesDevices,
	} {
		caught := false
		for seed := uint64(0); seed < maxSearch && !caught; seed++ {
			_, err := history(seed, f, nil)
			caught = err != nil && strings.Contains(err.Error(), want+":")
		}
		if !caught {
			t.Errorf("no history fails the check of %q", want)
		}
	}
}
