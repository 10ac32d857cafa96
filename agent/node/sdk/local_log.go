package sdk

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/muster-cluster/muster/structs"
)

// narrate returns a line for each thing that has changed.
func narrate(old, next *structs.GameServer) []string {
	if old.Process.StartedAt != next.Process.StartedAt {
		return []string{"reset: a fresh game server is " + describe(next)}
	}
	lines := slices.Concat(
		differences("label %s = %q", old.Labels, next.Labels),
		differences("annotation %s = %q", old.Annotations, next.Annotations),
		differences("counter %s = %+v", old.Counters, next.Counters),
		differences("list %s = %+v", old.Lists, next.Lists),
		changedConditions(old, next),
	)
	if describe(old) != describe(next) || old.Allocations != next.Allocations {
		lines = append(lines, "the game server is "+describe(next))
	}
	if removable(next) && !removable(old) {
		lines = append(lines, "a cluster would now send SIGTERM; `muster sdk reset` gives a fresh game server")
	}
	return lines
}

func differences[V any](format string, old, next map[string]V) (lines []string) {
	for _, key := range slices.Sorted(maps.Keys(next)) {
		if was, had := old[key]; !had || !reflect.DeepEqual(was, next[key]) {
			lines = append(lines, fmt.Sprintf(format, key, next[key]))
		}
	}
	return lines
}

// changedConditions keeps the order in which they were first set, so that a cause comes before its effect.
func changedConditions(old, next *structs.GameServer) (lines []string) {
	before := old.PlainConditions()
	for _, c := range next.PlainConditions() {
		line := fmt.Sprintf("condition %s = %t", c.Name, c.True)
		if c.Message != "" {
			line += " (" + c.Message + ")"
		}
		if !slices.Contains(before, c) {
			lines = append(lines, line)
		}
	}
	return lines
}

func describe(g *structs.GameServer) string {
	text := string(g.State())
	if g.State() == structs.GameRunning {
		text += fmt.Sprintf(", but not ready until %q are true", g.Identity.ReadinessGates)
	}
	if g.Drain != nil && !g.Finished() {
		text += ", and draining"
	}
	return text
}

func removable(g *structs.GameServer) bool { return g.Finished() || g.Drain != nil && !g.Held() }
