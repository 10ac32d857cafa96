package scheduler

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"github.com/tidwall/btree"

	"github.com/muster-cluster/muster/structs"
)

// queue is a queue with its accounts, each of which takes in the queues below it.
type queue struct {
	structs.QueueSpec
	parent   *queue
	children []*queue
	bounds   structs.Bounds

	// used is the room of the allocs, and going that of those among them on their way out.
	used, going, reserved structs.Resources
	// byUser, byApplication and masters count allocs and reservations alike.
	byUser, byApplication map[string]structs.Resources
	masters               structs.Resources

	// takeable holds a leaf's own allocs that are not going, the first to be preempted first.
	takeable *btree.BTreeG[*alloc]
	// line holds a leaf's asks that the current pass has yet to give up on, in order, and inLine counts those at and below it.
	line   []*ask
	inLine int
}

func newQueue(parent *queue) *queue {
	return &queue{
		parent: parent, byUser: map[string]structs.Resources{}, byApplication: map[string]structs.Resources{},
		takeable: newTree(leastMissed),
	}
}

// SetQueue replaces what is known of a queue, whose parent must have been set. A nil queue removes it.
func (s *Scheduler) SetQueue(name string, stored *structs.Queue) {
	q := s.queues[name]
	if stored == nil {
		if q != nil {
			q.parent.children = slices.DeleteFunc(q.parent.children, func(child *queue) bool { return child == q })
			delete(s.queues, name)
		}
		return
	}
	if q == nil {
		q = newQueue(s.queues[structs.ParentQueue(name)])
		q.parent.children = append(q.parent.children, q)
		s.queues[name] = q
	}
	q.QueueSpec = stored.QueueSpec
}

// path yields the queue and its ancestors, without the root.
func (q *queue) path() iter.Seq[*queue] {
	return func(yield func(*queue) bool) {
		for at := q; at.parent != nil && yield(at); {
			at = at.parent
		}
	}
}

func (q *queue) contains(other *queue) bool {
	for other != nil && other != q {
		other = other.parent
	}
	return other != nil
}

func (q *queue) leaves() []*queue {
	if len(q.children) == 0 {
		return []*queue{q}
	}
	var leaves []*queue
	for _, child := range q.children {
		leaves = append(leaves, child.leaves()...)
	}
	return leaves
}

func (q *queue) setBounds(bounds structs.Bounds) {
	q.bounds = bounds
	for _, child := range q.children {
		child.setBounds(child.Within(bounds))
	}
}

// claimed is what the queue has or is about to get.
func (q *queue) claimed() structs.Resources { return q.used.Plus(q.reserved) }

// staying is what the queue has and will keep.
func (q *queue) staying() structs.Resources { return q.used.Minus(q.going) }

func (q *queue) inUse() structs.Resources { return q.used }

// guarantees reports whether the queue could take more and be within its guarantee.
func (q *queue) guarantees(more structs.Resources) bool {
	return q.claimed().Plus(more).Within(q.bounds.Guarantee)
}

// allows reports whether the queue's max leaves room for an amount.
func (q *queue) allows(amount structs.Resources) bool {
	return !q.Capped() || amount.Within(q.bounds.Max)
}

// excess is the dominant share of the cluster that an amount has beyond the guarantee.
func (q *queue) excess(amount, capacity structs.Resources) float64 {
	return amount.Minus(q.bounds.Guarantee).DominantShare(capacity)
}

// isOwedBy reports whether q, to get more, may have room of another leaf. Where their
// paths part, q's side must be within its guarantee even then, and by the given
// measure each queue on the other side must be over its own.
func (q *queue) isOwedBy(other *queue, more structs.Resources, measure func(*queue) structs.Resources) bool {
	fork := other
	for ; !fork.contains(q); fork = fork.parent {
		if measure(fork).Within(fork.bounds.Guarantee) {
			return false
		}
	}
	for side := range q.path() {
		if side.parent == fork {
			return side.guarantees(more)
		}
	}
	return false
}

// next returns the ask to serve from the queue or below it, which must have one in line.
func (q *queue) next(capacity structs.Resources) *ask {
	if len(q.children) == 0 {
		return q.line[0]
	}
	var (
		best     *ask
		bestRank rank
	)
	for _, child := range q.children {
		if child.inLine > 0 {
			a := child.next(capacity)
			if r := child.rank(a, capacity); best == nil || r.compare(bestRank) < 0 {
				best, bestRank = a, r
			}
		}
	}
	return best
}

// rank orders siblings. Those that would stay within their guarantees come first, the
// least served of them first; then the borrowers, who share what is idle equally.
type rank struct {
	borrows  bool
	priority int
	share    float64
	name     string
}

func (q *queue) rank(a *ask, capacity structs.Resources) rank {
	r := rank{borrows: !q.guarantees(a.addition()), priority: q.Priority, name: q.Name}
	if r.share = q.claimed().DominantShare(q.bounds.Guarantee); r.borrows {
		r.share = q.excess(q.claimed(), capacity)
	}
	return r
}

func (r rank) compare(other rank) int {
	return cmp.Or(structs.FalseFirst(r.borrows, other.borrows), cmp.Compare(other.priority, r.priority), cmp.Compare(r.share, other.share), cmp.Compare(r.name, other.name))
}

// holder is who an alloc or a reservation is charged to.
type holder struct {
	queue             *queue
	application, user string
	master            bool
}

// charge adds an amount, which may be negative, to the accounts that allocs and reservations have in common.
func (h holder) charge(amount structs.Resources) {
	for q := range h.queue.path() {
		tally(q.byUser, h.user, amount)
		tally(q.byApplication, h.application, amount)
	}
	if h.master {
		h.queue.masters = h.queue.masters.Plus(amount)
	}
}

// limit is one of a queue's settings that can hold an ask back, however much room there is.
type limit struct {
	// binds reports whether q forbids the ask to add more.
	binds   func(q *queue, a *ask, more structs.Resources) bool
	explain func(q *queue, a *ask) string
}

// limits has the max first. It alone can be relieved by preempting another queue.
var limits = []limit{{
	binds: func(q *queue, _ *ask, more structs.Resources) bool { return !q.allows(q.claimed().Plus(more)) },
	explain: func(q *queue, a *ask) string {
		return explainCeiling(a, "queue "+q.Name, q.claimed(), q.bounds.Max, "max")
	},
}, {
	binds: func(q *queue, a *ask, more structs.Resources) bool {
		return q.UserMax != structs.Evenly(structs.Whole) && !q.byUser[a.user].Plus(more).Within(q.UserMax.Of(q.bounds.Max))
	},
	explain: func(q *queue, a *ask) string {
		return explainCeiling(a, fmt.Sprintf("in queue %s, user %q", q.Name, a.user), q.byUser[a.user], q.UserMax.Of(q.bounds.Max), "user_max")
	},
}, {
	binds: func(q *queue, a *ask, _ structs.Resources) bool {
		return q.MaxRunning > 0 && len(q.byApplication) >= q.MaxRunning && q.byApplication[a.application] == none
	},
	explain: func(q *queue, _ *ask) string {
		return fmt.Sprintf("queue %s runs %s and has max_running = %d; wait for one to end, or raise that",
			q.Name, structs.Plural(len(q.byApplication), "application"), q.MaxRunning)
	},
}, {
	// Masters could fill a queue and all wait for ever for their workers. One is always let in.
	binds: func(q *queue, a *ask, more structs.Resources) bool {
		return a.master && q.masters != none && more != none && !q.masters.Plus(more).Within(q.mastersMax())
	},
	explain: func(q *queue, _ *ask) string {
		return fmt.Sprintf("masters in queue %s use %s of the %s that they may; wait for one to end, or raise master_share", q.Name, q.masters, q.mastersMax())
	},
}}

func (q *queue) mastersMax() structs.Resources { return structs.Evenly(q.MasterShare).Of(q.bounds.Max) }

// limitedBy returns the first of the limits that forbids the ask to add more, and its queue, or nil.
func (a *ask) limitedBy(limits []limit, more structs.Resources) (*limit, *queue) {
	for q := range a.queue.path() {
		for i := range limits {
			if limits[i].binds(q, a, more) {
				return &limits[i], q
			}
		}
	}
	return nil, nil
}

// allowed reports whether the ask may have one more container.
func (a *ask) allowed() bool {
	l, _ := a.limitedBy(limits, a.addition())
	return l == nil
}

// overbooked returns the queue, at or above q, that would pass its max with more, even once its going allocs have ended.
func (q *queue) overbooked(more structs.Resources) *queue {
	for at := range q.path() {
		if !at.allows(at.staying().Plus(at.reserved).Plus(more)) {
			return at
		}
	}
	return nil
}
