//go:build slow

package fsm

import (
	"maps"
	"slices"
	"testing"
)

// The seeds are fixed, and there are several, since a given log may miss a rare state by chance.
func TestRandomLogReachesTheInterestingStates(t *testing.T) {
	t.Parallel()
	reached, missing := map[string]int{}, []string(nil)
	for seed := range uint64(64) {
		h := newHistory(t, seed)
		for h.reached = reached; len(h.logs) < logLength; {
			h.advance()
		}
		if missing = slices.DeleteFunc(slices.Sorted(maps.Keys(reached)), func(what string) bool { return reached[what] > 0 }); len(missing) == 0 {
			return
		}
	}
	t.Errorf("no log reached %q", missing)
}
