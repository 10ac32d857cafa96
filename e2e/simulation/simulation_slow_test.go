//go:build slow

package simulation

import (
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
