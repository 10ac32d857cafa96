package httpapi

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/muster-cluster/muster/agent/frontend/http/filter"
	"github.com/muster-cluster/muster/agent/gossip"
	"github.com/muster-cluster/muster/structs"
)

// distancesLast is how long requests with ?near share one order.
const distancesLast = 10 * time.Second

// filterOf reads ?filter, for views of type V.
func filterOf[V any](c *call) *filter.Filter[V] {
	f, err := filter.Parse[V](c.query.Get("filter"))
	c.err = cmp.Or(c.err, err)
	return f
}

// near returns the node by whose distance a list is sorted, or "".
func (c *call) near() string {
	if node := c.query.Get("near"); node != "_agent" {
		return node
	}
	return c.Agent.NodeName
}

// sortByDistance leaves what is on nodes of unknown distance last, in the order that it had.
func sortByDistance[V any](pool *gossip.Pool, from string, views []V, nodeOf func(V) string) {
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
