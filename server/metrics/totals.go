package metrics

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// keepTotals bounds how often callers can have every node asked.
const keepTotals = 2 * time.Second

// Totals asks the nodes what their running containers have used so far.
type Totals struct {
	Call CallNode

	mu     sync.Mutex
	last   map[string]structs.Consumption
	readAt time.Time
}

// Read returns them by ID, and they must not be changed. Callers share a reading, so ctx is the term's.
func (t *Totals) Read(ctx context.Context, state *fsm.State) map[string]structs.Consumption {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Since(t.readAt) > keepTotals {
		t.last = map[string]structs.Consumption{}
		for _, m := range slices.Concat(t.Call.read(ctx, busyNodes(state), wire.MeterQuery{Peak: true})...) {
			t.last[m.Container] = structs.Consumption{CPUTime: m.CPUTime, PeakMemory: m.PeakMemory}
		}
		t.readAt = time.Now()
	}
	return t.last
}
