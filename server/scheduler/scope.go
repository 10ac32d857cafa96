package scheduler

import (
	"fmt"
	"maps"
	"slices"

	"github.com/muster-cluster/muster/structs"
)

// scope is a part of the cluster: a pool, or the nodes to which an ask's constraints and counted resources keep it.
type scope struct {
	constraints []structs.Constraint
	kinds       map[string]int
	nodes       map[*node]bool
	capacity    structs.Quantity
	// used and going are each queue's, on these nodes. They are nil until they are asked for.
	used, going map[*queue]structs.Quantity
	guarantees  map[*queue]structs.Quantity
}

func (s *Scheduler) scopeOf(constraints []structs.Constraint, kinds map[string]int) *scope {
	key := fmt.Sprintf("%q %q", constraints, slices.Sorted(maps.Keys(kinds)))
	if s.scopes[key] != nil {
		return s.scopes[key]
	}
	sc := &scope{constraints: constraints, kinds: kinds, nodes: map[*node]bool{}, guarantees: map[*queue]structs.Quantity{}}
	for _, n := range s.nodes {
		in := n.worker.Meets(constraints)
		for kind := range kinds {
			in = in && n.worker.Counted[kind] > 0
		}
		if in {
			sc.nodes[n], sc.capacity = true, sc.capacity.Plus(n.worker.SharedQuantity())
		}
	}
	s.scopes[key] = sc
	return sc
}

// narrowScope is scopeOf, or nil if that would have every node.
func (s *Scheduler) narrowScope(constraints []structs.Constraint, kinds map[string]int) *scope {
	if len(constraints)+len(kinds) == 0 || s.firstFormat {
		return nil
	}
	sc := s.scopeOf(constraints, kinds)
	if len(sc.nodes) == len(s.nodes) {
		return nil
	}
	if sc.used == nil {
		sc.used, sc.going = map[*queue]structs.Quantity{}, map[*queue]structs.Quantity{}
		for n := range sc.nodes {
			for _, t := range n.allocs {
				if sc.charge(t, t.lease.Quantity(), none); t.going {
					sc.charge(t, none, t.lease.Quantity())
				}
			}
		}
	}
	return sc
}

func (sc *scope) charge(t *alloc, used, going structs.Quantity) {
	for q := range t.queue.path() {
		sc.used[q], sc.going[q] = sc.used[q].Plus(used), sc.going[q].Plus(going)
	}
}

func (s *Scheduler) chargeScopes(t *alloc, used, going structs.Quantity) {
	for _, sc := range s.scopes {
		if sc.used != nil && sc.nodes[t.node] {
			sc.charge(t, used, going)
		}
	}
}

// pool returns the constraints of the queue's pool, and of its ancestors'.
func (q *queue) pool() (all []structs.Constraint) {
	for at := range q.path() {
		all = append(all, at.ownPool...)
	}
	return all
}

// capacityOf returns the room that a queue's shares are of.
func (s *Scheduler) capacityOf(q *queue) structs.Quantity {
	if pool := q.pool(); len(pool) > 0 {
		return s.scopeOf(pool, nil).capacity
	} else if s.firstFormat {
		return structs.Quantity{Resources: s.capacity.Resources}
	}
	return s.capacity
}

// guaranteeIn returns the part of a queue's guarantee that falls on a scope.
func (s *Scheduler) guaranteeIn(sc *scope, q *queue) structs.Quantity {
	guarantee, known := sc.guarantees[q]
	if !known {
		guarantee = structs.Allot(q.specs, s.scopeOf(slices.Concat(sc.constraints, q.pool()), sc.kinds).capacity).Guarantee
		sc.guarantees[q] = guarantee
	}
	return guarantee
}

// measure says how much of a queue's room counts when it is asked whether it has more than its guarantee.
type measure func(used, going structs.Quantity) structs.Quantity

func inUse(used, _ structs.Quantity) structs.Quantity       { return used }
func staying(used, going structs.Quantity) structs.Quantity { return used.Minus(going) }

// over returns a test of whether a queue has more than its guarantee in a scope, or with nil in all. It looks at the kinds that of names.
func (s *Scheduler) over(sc *scope, m measure, of structs.Quantity) func(*queue) bool {
	if sc == nil {
		return func(q *queue) bool { return !m(q.used, q.going).For(of).Within(q.bounds.Guarantee) }
	}
	return func(q *queue) bool { return !m(sc.used[q], sc.going[q]).For(of).Within(s.guaranteeIn(sc, q)) }
}

// owes reports whether a leaf has room that the ask is owed: beyond its guarantee, or beyond its share of the nodes where the ask can run.
func (s *Scheduler) owes(q *queue, a *ask, more structs.Quantity, m measure) bool {
	if q == a.queue {
		return false
	} else if a.queue.isOwedBy(q, more, s.over(nil, m, more)) {
		return true
	}
	here := s.narrowScope(a.Need.Constraints, a.Need.Counted)
	return here != nil && a.queue.isOwedBy(q, more, s.over(here, m, more))
}

// owesHere reports whether an alloc is beyond its queue's share of the nodes where the ask can run. If it is constrained too, the
// ask must be within its own share there, and the alloc beyond that of its own nodes. Otherwise the two would take turns for ever.
// coming returns what the ask's side is to get there.
func (s *Scheduler) owesHere(t *alloc, a *ask, more structs.Quantity, m measure, coming func(side *queue) structs.Quantity) bool {
	here, kinds := s.narrowScope(a.Need.Constraints, a.Need.Counted), contested(t, a)
	if here == nil || !here.nodes[t.node] || !a.queue.isOwedBy(t.queue, more, s.over(here, m, kinds)) {
		return false
	}
	own := s.narrowScope(slices.Concat(t.constraints, t.queue.pool()), t.lease.Counted)
	if own == nil {
		return true
	}
	side := a.queue.sideFacing(t.queue)
	return here.used[side].Plus(coming(side)).For(more).Within(s.guaranteeIn(here, side)) && a.queue.isOwedBy(t.queue, more, s.over(own, m, kinds))
}

// contested names the counted resources that an alloc has and an ask wants.
func contested(t *alloc, a *ask) structs.Quantity {
	kinds := maps.Clone(t.lease.Counted)
	maps.DeleteFunc(kinds, func(kind string, _ int) bool { return a.Need.Counted[kind] == 0 })
	return structs.Quantity{Counted: kinds}
}
