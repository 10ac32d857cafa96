package scheduler

import (
	"cmp"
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
