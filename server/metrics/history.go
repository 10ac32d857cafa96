package metrics

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
)

const (
	historyInterval = 15 * time.Second
	// groupInterval is the pause between groups of nodes, so that the leader of thousands spends no more on each second.
	groupInterval = time.Second
	historySpan   = structs.Hour
	// maxHistories bounds the applications that have one. Fleets come first, and then what runs now.
	maxHistories = 2000
)

// History keeps the last hour of each application that has had containers in it.
type History struct {
	sampler  Sampler
	counters *Counters
	// restarts has what the counters said at the last sample. Only Run uses it.
	restarts map[identity]int

	mu sync.Mutex
	// series is replaced whole, and its lists are only appended to.
	series map[identity][]view.UsagePoint
}

// identity keeps a new application from inheriting the history of its namesake.
type identity struct {
	name    string
	created uint64
}

func identityOf(app *structs.Application) identity { return identity{app.Name, app.CreateIndex} }

// NewHistory returns a history that is empty until Run has sampled.
func NewHistory(call CallNode, counters *Counters) *History {
	return &History{sampler: Sampler{Call: call}, counters: counters}
}

// Run samples until ctx ends.
func (h *History) Run(ctx context.Context, state func() *fsm.State, now func() structs.Time) {
	for rpc.Sleep(ctx, historyInterval) {
		uses := h.measure(ctx, state, busyNodes(state()))
		h.record(state(), uses, now())
	}
}

// measure returns points that have only what was measured, by application.
func (h *History) measure(ctx context.Context, state func() *fsm.State, nodes []string) map[string]view.UsagePoint {
	sums := map[string]view.UsagePoint{}
	h.sampler.keepOnly(nodes)
	for first := 0; first < len(nodes) && (first == 0 || rpc.Sleep(ctx, groupInterval)); first += maxNodesAsked {
		h.sampler.ask(ctx, nodes[first:min(first+maxNodesAsked, len(nodes))], "", func(node string, uses []Use) {
			addUses(sums, state().ContainersOn(node), uses)
		})
	}
	return sums
}

// addUses takes both lists in the order of their IDs, which spares it a search of all containers for each.
func addUses(sums map[string]view.UsagePoint, containers []*structs.Container, uses []Use) {
	for _, c := range containers {
		for len(uses) > 0 && uses[0].container < c.ID {
			uses = uses[1:]
		}
		if len(uses) > 0 && uses[0].container == c.ID && !c.Ended() {
			sum := sums[c.Application]
			sum.Measured, sum.Used, sum.Granted = sum.Measured+1, sum.Used.Plus(uses[0].Resources), sum.Granted.Plus(c.Resources)
			sums[c.Application] = sum
		}
	}
}

func (h *History) record(state *fsm.State, uses map[string]view.UsagePoint, now structs.Time) {
	apps, next := state.Applications(), map[identity][]view.UsagePoint{}
	restarts := map[identity]int{}
	slices.SortStableFunc(apps, func(a, b *structs.Application) int {
		return cmp.Or(structs.FalseFirst(a.Kind != structs.Fleet, b.Kind != structs.Fleet), structs.FalseFirst(!a.Unfinished(), !b.Unfinished()))
	})
	for _, app := range apps {
		points := h.points(app)
		for len(points) > 0 && now.Sub(points[0].Time) > historySpan {
			points = points[1:]
		}
		restarts[identityOf(app)] = h.counters.restartsOf(app.Name)
		restarted := max(restarts[identityOf(app)]-h.restarts[identityOf(app)], 0)
		if n := state.Counts(app.Name); n.Live > 0 || restarted > 0 || app.Kind == structs.Fleet && !app.Stopped {
			point := uses[app.Name]
			point.Time, point.Wanted, point.Ready, point.Claimed, point.Restarts = now, wanted(app), n.Ready, n.Claimed, restarted
			points = append(points, point)
		}
		if len(points) > 0 && len(next) < maxHistories {
			next[identityOf(app)] = points
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.series, h.restarts = next, restarts
}

func (h *History) points(app *structs.Application) []view.UsagePoint {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.series[identityOf(app)]
}

// Of returns an application's points, oldest first.
func (h *History) Of(app *structs.Application) []view.UsagePoint { return slices.Clone(h.points(app)) }
