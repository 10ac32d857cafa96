package scheduler

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/muster-cluster/muster/structs"
)

// queue is a queue with its accounts, each of which takes in the queues below it.
type queue struct {
	structs.QueueSpec
	parent   *queue
	children []*queue
	// specs runs from the top queue down to this one.
	specs   []*structs.QueueSpec
	ownPool []structs.Constraint
	// capacity is the room that its bounds are shares of.
	capacity structs.Quantity
	bounds   structs.Allotment

	// used is the room of the allocs, going that of those among them on their way out, and lasting that of those that never end by themselves.
	used, going, lasting, reserved structs.Quantity
	lastingByUser                  map[string]structs.Quantity
	// byUser, byApplication and masters count allocs and reservations alike.
	byUser, byApplication map[string]structs.Quantity
	masters               structs.Quantity

	// accounts and lines are a leaf's, by user. inLine counts the asks in the lines at and below it.
	accounts map[string]*account
	lines    map[string]*line
	inLine   int
	// isRanked is set once a victim has been sought in it.
	isRanked bool
}

func newQueue(parent *queue) *queue {
	q := &queue{
		parent: parent, byUser: map[string]structs.Quantity{}, byApplication: map[string]structs.Quantity{},
		lastingByUser: map[string]structs.Quantity{}, accounts: map[string]*account{},
	}
	if parent != nil {
		q.specs = append(slices.Clip(parent.specs), &q.QueueSpec)
	}
	return q
}

// SetQueue replaces what is known of a queue, whose parent must have been set. A nil queue removes it.
func (s *Scheduler) SetQueue(name string, stored *structs.Queue) {
	q := s.queues[name]
	if q == nil || stored == nil || q.Guarantee != stored.Guarantee || !maps.Equal(q.Pool, stored.Pool) {
		clear(s.scopes)
	}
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
	q.QueueSpec, q.ownPool = stored.QueueSpec, stored.PoolConstraints()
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

func (s *Scheduler) setBounds(q *queue) {
	if q.parent == nil || len(q.ownPool) > 0 {
		q.capacity = s.capacityOf(q)
	} else {
		q.capacity = q.parent.capacity
	}
	q.bounds = structs.Allot(q.specs, q.capacity)
	for _, child := range q.children {
		s.setBounds(child)
	}
}

// claimed is what the queue has or is about to get.
func (q *queue) claimed() structs.Quantity { return q.used.Plus(q.reserved) }

// staying is what the queue has and will keep.
func (q *queue) staying() structs.Quantity { return q.used.Minus(q.going) }

// guarantees reports whether the queue could take more and be within its guarantee.
func (q *queue) guarantees(more structs.Quantity) bool {
	return q.claimed().Plus(more).For(more).Within(q.bounds.Guarantee)
}

// allows reports whether the queue's max leaves room for more, beside what it has.
func (q *queue) allows(has, more structs.Quantity) bool {
	return !q.Capped() || has.Plus(more).For(more).Within(q.bounds.Max)
}

// allowsUser is allows for the user_max.
func (q *queue) allowsUser(has, more structs.Quantity) bool {
	return q.UserMax == structs.Evenly(structs.Whole) || has.Plus(more).For(more).Within(q.UserMax.OfQuantity(q.bounds.Max))
}

// hasRoomFor reports whether more could start now within every max, whatever is reserved.
func (q *queue) hasRoomFor(more structs.Quantity) bool {
	for at := range q.path() {
		if !at.allows(at.used, more) {
			return false
		}
	}
	return true
}

// excess is the dominant share of the cluster that an amount has beyond the guarantee.
func (q *queue) excess(amount, capacity structs.Quantity) float64 {
	return amount.Minus(q.bounds.Guarantee).DominantShare(capacity)
}

// isOwedBy reports whether q, to get more, may have room of another leaf. Where their
// paths part, q's side must be within its guarantee even then, and each queue on the other side must be over its own.
func (q *queue) isOwedBy(other *queue, more structs.Quantity, isOver func(*queue) bool) bool {
	for at := other; !at.contains(q); at = at.parent {
		if !isOver(at) {
			return false
		}
	}
	side := q.sideFacing(other)
	return side != nil && side.guarantees(more)
}

// sideFacing returns the highest queue, at or above q, that the other is not in. It is nil for q itself.
func (q *queue) sideFacing(other *queue) (side *queue) {
	for at := q; !at.contains(other); at = at.parent {
		side = at
	}
	return side
}

// next returns the ask to serve from the queue or below it, which must have one in line.
func (s *Scheduler) next(q *queue) *ask {
	if len(q.children) == 0 {
		return s.nextInLeaf(q)
	}
	var (
		best     *ask
		bestRank rank
	)
	for _, child := range q.children {
		if child.inLine > 0 {
			a := s.next(child)
			if r := child.rank(a, q.capacity); best == nil || r.compare(bestRank) < 0 {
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

func (q *queue) rank(a *ask, capacity structs.Quantity) rank {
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
func (h holder) charge(amount structs.Quantity) {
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
	binds   func(q *queue, a *ask, more structs.Quantity) bool
	explain func(q *queue, a *ask) string
}

// limits has the max first, and then the user_max. Only the max can be relieved by preempting another queue.
var limits = []limit{{
	binds: func(q *queue, _ *ask, more structs.Quantity) bool { return !q.allows(q.claimed(), more) },
	explain: func(q *queue, a *ask) string {
		return explainCeiling(a, "queue "+q.Name, q.claimed(), q.bounds.Max, "max")
	},
}, {
	binds: func(q *queue, a *ask, more structs.Quantity) bool {
		return !q.allowsUser(q.byUser[a.user], more)
	},
	explain: func(q *queue, a *ask) string {
		return explainCeiling(a, fmt.Sprintf("in queue %s, user %q", q.Name, a.user), q.byUser[a.user], q.UserMax.OfQuantity(q.bounds.Max), "user_max")
	},
}, {
	binds: func(q *queue, a *ask, _ structs.Quantity) bool {
		return q.MaxRunning > 0 && len(q.byApplication) >= q.MaxRunning && q.byApplication[a.application].IsZero()
	},
	explain: func(q *queue, _ *ask) string {
		return fmt.Sprintf("queue %s runs %s and has max_running = %d; wait for one to end, or raise that",
			q.Name, structs.Plural(len(q.byApplication), "application"), q.MaxRunning)
	},
}, {
	// Masters could fill a queue and all wait for ever for their workers. One is always let in.
	binds: func(q *queue, a *ask, more structs.Quantity) bool {
		return a.master && !q.masters.IsZero() && !more.IsZero() && !q.masters.Plus(more).Within(q.mastersMax())
	},
	explain: func(q *queue, _ *ask) string {
		return fmt.Sprintf("masters in queue %s use %s of the %s that they may; wait for one to end, or raise master_share", q.Name, q.masters, q.mastersMax())
	},
}}

func (q *queue) mastersMax() structs.Quantity {
	return structs.Quantity{Resources: structs.Evenly(q.MasterShare).Of(q.bounds.Max.Resources)}
}

// limitedBy returns the first of the limits that forbids the ask to add more, and its queue, or nil.
func (a *ask) limitedBy(limits []limit, more structs.Quantity) (*limit, *queue) {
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
func (q *queue) overbooked(more structs.Quantity) *queue {
	for at := range q.path() {
		if !at.allows(at.staying().Plus(at.reserved), more) {
			return at
		}
	}
	return nil
}
