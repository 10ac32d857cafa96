package gossip

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/hashicorp/serf/coordinate"

	"github.com/muster-cluster/muster/structs"
)

// Distance estimates the round trip between two members. It reports false until this agent has probed both.
func (p *Pool) Distance(from, to string) (time.Duration, bool) {
	a, b := p.coordinateOf(from), p.coordinateOf(to)
	if a == nil || b == nil || !a.IsCompatibleWith(b) {
		return 0, false
	}
	return a.DistanceTo(b), true
}

func (p *Pool) coordinateOf(member string) *coordinate.Coordinate {
	known, _ := p.serf.GetCachedCoordinate(member) // absent is nil
	return known
}

// Coordinate returns this agent's place in the network, or nil if it keeps none.
func (p *Pool) Coordinate() *coordinate.Coordinate {
	own, _ := p.serf.GetCoordinate() // absent is nil
	return own
}

// SortByDistance leaves what is on nodes of unknown distance last, in the order that it had.
func SortByDistance[V any](pool *Pool, from string, views []V, nodeOf func(V) string) {
	distances := map[string]time.Duration{}
	for _, view := range views {
		node := nodeOf(view)
		distance, known := pool.Distance(from, node)
		switch {
		case structs.Fold(node) == structs.Fold(from):
			distance = 0
		case !known:
			distance = math.MaxInt64
		}
		distances[node] = distance
	}
	slices.SortStableFunc(views, func(a, b V) int { return cmp.Compare(distances[nodeOf(a)], distances[nodeOf(b)]) })
}
