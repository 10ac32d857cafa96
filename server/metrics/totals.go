package metrics

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// keepTotals is the least time between two readings.
const keepTotals = 2 * time.Second

// Totals asks the nodes what their running containers have used so far.
type Totals struct {
	Call CallNode

	mu   sync.Mutex
	last map[string]structs.Consumption
	due  time.Time
}

// Read returns them by ID, and they must not be changed. Callers share a reading, so ctx is the term's.
func (t *Totals) Read(ctx context.Context, state *fsm.State) (map[string]structs.Consumption, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Now().After(t.due) {
		t.refresh(ctx, busyNodes(state), func(id string) bool {
			c := state.Container(id)
			return c != nil && !c.Ended()
		})
	}
	return t.last, ctx.Err()
}

// refresh keeps what a node said last if it does not answer, so that no total falls.
func (t *Totals) refresh(ctx context.Context, nodes []string, isLive func(container string) bool) {
	totals := make(map[string]structs.Consumption, len(t.last))
	maps.Copy(totals, t.last)
	for _, m := range slices.Concat(t.Call.read(ctx, nodes, wire.MeterQuery{Peak: true})...) {
		totals[m.Container] = structs.Consumption{CPUTime: m.CPUTime, PeakMemory: m.PeakMemory}
	}
	maps.DeleteFunc(totals, func(id string, _ structs.Consumption) bool { return !isLive(id) })
	// However many ask for reports, the nodes are asked no faster than for the history.
	t.last, t.due = totals, time.Now().Add(max(keepTotals, groupInterval*time.Duration(len(nodes))/maxNodesAsked))
}
