package httpapi

import (
	"cmp"
	"slices"
	"time"

	"github.com/muster-cluster/muster/agent/filter"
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

// sortByDistance puts what is on the node itself first, and leaves the rest in the order that it had.
func sortByDistance[V any](from string, views []V, nodeOf func(V) string) {
	hops := func(view V) int {
		if structs.Fold(nodeOf(view)) == structs.Fold(from) {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(views, func(a, b V) int { return cmp.Compare(hops(a), hops(b)) })
}
