package scheduler

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster-cluster/muster/structs"
)

// explain says why no node can take the rest of an ask.
func (s *Scheduler) explain(a *ask) string {
	text := fmt.Sprintf("%d of %d waiting: each needs %s; ", a.Count, a.app.Count, a.Need.Resources)
	if len(s.workers.byName) == 0 {
		return text + "no node takes work, so start an agent without -work=false"
	}
	var (
		refusals  = map[structs.Refusal]int{}
		largest   structs.Resources
		bigEnough bool
	)
	for _, w := range s.workers.byName {
		refusals[w.Refuses(a.Need)]++
		largest = structs.Resources{CPU: max(largest.CPU, w.Capacity.CPU), Memory: max(largest.Memory, w.Capacity.Memory)}
		left := w.Capacity.Minus(a.Need.Resources)
		bigEnough = bigEnough || left.CPU >= 0 && left.Memory >= 0
	}
	if !bigEnough {
		return text + fmt.Sprintf("no node is that large, even when empty (at most %s), so ask for less or add one", largest)
	}
	var counts []string
	for _, refusal := range slices.Sorted(maps.Keys(refusals)) {
		counts = append(counts, structs.Plural(refusals[refusal], "node")+" "+string(refusal))
	}
	return text + strings.Join(counts, ", ")
}
