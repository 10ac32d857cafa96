//go:build slow

package fsm

import (
	"maps"
	"slices"
	"testing"

	"github.com/muster-cluster/muster/structs"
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

func TestRaisingTheFormatStopsNothing(t *testing.T) {
	t.Parallel()
	pinned, shared := 0, 0
	for seed := uint64(0); seed < 8 || seed < 200 && min(pinned, shared) == 0; seed++ {
		h := newHistoryAt(t, seed, structs.Format1)
		run := func(steps int) {
			for range steps {
				if err := h.step(); err != nil {
					t.Fatalf("seed %d, entry %d: %v", seed, h.last, err)
				}
			}
		}
		run(300)
		before := h.State()
		h.forced = h.encode(Header{}, propose(Establish, structs.Cluster{Format: FormatVersion}))
		run(1)
		after := h.State()
		for c := range containers.scan(after, "") {
			if was := before.Container(c.ID); was.Drain != c.Drain || was.Revision != c.Revision {
				t.Errorf("seed %d: %+v became %+v", seed, was, c)
			}
		}
		for _, app := range after.Applications() {
			if err := after.checkSharing(app); err != nil {
				t.Errorf("seed %d: %v", seed, err)
			}
			if mounts := after.Template(app.Name, app.Revision).Mounts; len(mounts) > 0 && mounts[0].Shared != nil {
				shared++
			}
		}
		pinned += pins.size(after)
		run(100)
		h.replay()
	}
	if pinned == 0 || shared == 0 {
		t.Errorf("the logs came to %d pins and %d shared mounts", pinned, shared)
	}
}
