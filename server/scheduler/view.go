package scheduler

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/tidwall/btree"

	"github.com/muster-cluster/muster/structs"
)

// keptViews is how many views outlive their asks, since building one looks at every node.
const keptViews = 64

const refusedTwice structs.Refusal = "with one already"

// shape is all that decides which node an ask gets.
type shape struct {
	need                   structs.Need
	prefer                 []structs.Constraint
	spread                 string
	pack, onePerNode, gang bool
	// application is set only if it matters where its containers are.
	application string
}

// view ranks the nodes that fit one shape. It catches up with the nodes that have
// changed since it was last used, so a placement costs the same in any cluster.
type view struct {
	shape
	asks int
	seen uint64
	// domains holds the nodes by their value of the key to spread over, and ranking the domains that have room.
	candidates map[*node]*candidate
	domains    map[string]*domain
	ranking    *btree.BTreeG[*domain]
	census     *census
}

// candidate is a node as a view last saw it.
type candidate struct {
	node   *node
	domain *domain
	name   string
	// tier is lower for a node that is preferred, and mine counts the application's containers on it.
	tier, mine int
	load       float64
}

type domain struct {
	value string
	// mine counts the application's containers on all its nodes, and open holds those that have room.
	mine int
	open *btree.BTreeG[*candidate]
	best *candidate
}

func compareSeats(a, b *candidate) int {
	return cmp.Or(cmp.Compare(a.tier, b.tier), cmp.Compare(a.mine, b.mine), cmp.Compare(a.load, b.load), cmp.Compare(a.name, b.name))
}

func compareDomains(a, b *domain) int {
	return cmp.Or(cmp.Compare(a.best.tier, b.best.tier), cmp.Compare(a.mine, b.mine), compareSeats(a.best, b.best))
}

func newTree[T any](compare func(a, b T) int) *btree.BTreeG[T] {
	return btree.NewBTreeGOptions(func(a, b T) bool { return compare(a, b) < 0 }, btree.Options{NoLocks: true})
}

func (s *Scheduler) viewFor(application string, a structs.Ask) *view {
	sh := shape{need: a.Need, prefer: a.Prefer, spread: a.Spread, pack: a.Pack, onePerNode: a.OnePerNode, gang: a.Gang}
	if sh.spread != "" || sh.onePerNode {
		sh.application = application
	}
	key := fmt.Sprintf("%#v", sh)
	if s.views[key] == nil {
		s.views[key] = &view{shape: sh, candidates: map[*node]*candidate{}, domains: map[string]*domain{}, ranking: newTree(compareDomains)}
	}
	return s.views[key]
}

// pruneViews drops the unused views that are most out of date.
func (s *Scheduler) pruneViews() {
	unused := slices.DeleteFunc(slices.Collect(maps.Keys(s.views)), func(key string) bool { return s.views[key].asks > 0 })
	slices.SortFunc(unused, func(a, b string) int { return cmp.Compare(s.views[b].seen, s.views[a].seen) })
	for _, key := range unused[min(len(unused), keptViews):] {
		delete(s.views, key)
	}
}

// best returns the node that the view's asks get next, or nil if none has room.
func (s *Scheduler) best(v *view) *node {
	for e := s.recent.Back(); e != nil && e.Value.(*node).changed > v.seen; e = e.Prev() {
		v.drop(e.Value.(*node))
		v.add(e.Value.(*node))
	}
	v.seen = s.clock
	if d, ok := v.ranking.Min(); ok {
		return d.best.node
	}
	return nil
}

func (sh *shape) refusal(n *node, w *structs.Worker) structs.Refusal {
	if sh.onePerNode && n.active[sh.application] > 0 {
		return refusedTwice
	}
	return w.Refuses(sh.need)
}

func (v *view) add(n *node) {
	w := n.open()
	fits, mine := v.refusal(n, w) == structs.Fits, n.active[v.application]
	if !fits && mine == 0 {
		return
	}
	value, hasKey := "", true
	if v.spread != "" && v.spread != structs.NodeKey {
		value, hasKey = w.Value(v.spread)
	}
	if v.domains[value] == nil {
		v.domains[value] = &domain{value: value, open: newTree(compareSeats)}
	}
	st := &candidate{node: n, domain: v.domains[value], name: w.Node, tier: v.tier(w, hasKey), load: w.Used.DominantShare(w.Capacity)}
	if st.mine = mine; v.pack {
		st.mine, st.load = -mine, -st.load
	}
	v.candidates[n] = st
	v.rerank(st.domain, func(d *domain) {
		if d.mine += mine; fits {
			d.open.Set(st)
		}
	})
}

// tier counts the preferences that come before the first one met. Among equals, a node that lacks the key to spread over is last.
func (v *view) tier(w *structs.Worker, hasKey bool) int {
	tier := slices.IndexFunc(v.prefer, func(c structs.Constraint) bool { return c.MetBy(w) })
	if tier < 0 {
		tier = len(v.prefer)
	}
	if hasKey {
		return 2 * tier
	}
	return 2*tier + 1
}

func (v *view) drop(n *node) {
	if st := v.candidates[n]; st != nil {
		delete(v.candidates, n)
		v.rerank(st.domain, func(d *domain) {
			d.mine -= max(st.mine, -st.mine)
			d.open.Delete(st)
		})
	}
}

// rerank keeps a domain out of the ranking while its key changes.
func (v *view) rerank(d *domain, change func(*domain)) {
	if d.best != nil {
		v.ranking.Delete(d)
	}
	change(d)
	if d.best, _ = d.open.Min(); d.best != nil {
		v.ranking.Set(d)
	} else if d.mine == 0 {
		delete(v.domains, d.value)
	}
}
