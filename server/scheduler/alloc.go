package scheduler

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/muster-cluster/muster/structs"
)

// alloc is an allocation: a container, as far as it is charged to a queue and a node.
type alloc struct {
	holder
	id   string
	node *node
	// lease is the container's own, once there is one.
	lease *structs.Lease
	// container is nil while the alloc is only proposed.
	container *structs.Container
	priority  int
	// finite marks one that will end by itself.
	finite    bool
	timeLimit structs.Duration
	inGang    bool
	// constraints are its application's.
	constraints []structs.Constraint
	// warning is the notice that its master is due.
	warning structs.Duration
	// going is set for one that has been told to stop, and for a victim, whose room queue wantedBy is to get.
	going    bool
	wantedBy string
}

func isFinite(app *structs.Application, master bool) bool {
	return app.Kind != structs.Fleet && !master
}

// unknown is the end of an alloc that has no time limit.
const unknown = structs.Time(math.MaxInt64)

// endsBy returns when an alloc that will end must have done so.
func (t *alloc) endsBy(now structs.Time) structs.Time {
	switch {
	case t.going:
		return now
	case t.timeLimit == 0:
		return unknown
	case t.container == nil || t.container.RunningSince == 0:
		return now.Add(t.timeLimit)
	}
	return max(now, t.container.RunningSince.Add(t.timeLimit))
}

func (t *alloc) isGoing() bool { return t.going }

func (t *alloc) willEnd() bool { return t.going || t.finite }

// protected reports whether preemption must leave the alloc alone.
func (t *alloc) protected() bool { return t.container.Held() && t.queue.ReclaimAfter == 0 }

// leastMissed orders one user's allocs for preemption: held ones and masters last, and otherwise
// those that are stopping, then those of low priority, then of jobs that are no gangs, then the newest, first.
func leastMissed(a, b *alloc) int {
	return cmp.Or(byWorth(a, b, a.priority, b.priority), newestFirst(a, b))
}

func byWorth(a, b *alloc, aPriority, bPriority int) int {
	return cmp.Or(
		structs.FalseFirst(a.container.Stop == nil, b.container.Stop == nil),
		structs.FalseFirst(a.container.Held(), b.container.Held()),
		structs.FalseFirst(a.master, b.master),
		cmp.Compare(aPriority, bPriority),
		structs.FalseFirst(!a.finite, !b.finite),
		structs.FalseFirst(a.inGang, b.inGang),
	)
}

func newestFirst(a, b *alloc) int {
	return cmp.Or(cmp.Compare(b.container.CreateIndex, a.container.CreateIndex), cmp.Compare(b.container.Index, a.container.Index), cmp.Compare(a.id, b.id))
}

// withRanks returns an alloc, and the others of its gang, which share its fate.
func (s *Scheduler) withRanks(t *alloc) []*alloc {
	if !t.inGang {
		return []*alloc{t}
	}
	return slices.Collect(maps.Values(s.ranks[t.application]))
}

// SetContainer replaces what is known of a container. Either record may be nil.
// If it is preempted, it is first warned for as long as warning. If it lingers, its stop
// is too slow to count on, and it is the first to be preempted, which hurries it.
func (s *Scheduler) SetContainer(id string, c *structs.Container, app *structs.Application, warning structs.Duration, lingers bool) {
	if before := s.allocs[id]; before != nil && before.isStill(c, app) {
		before.container, before.lease = c, &c.Lease
		return
	} else if before != nil {
		s.evict(before)
	}
	if c == nil || !c.Charged() {
		return
	}
	t := &alloc{
		holder: holder{queue: s.queues[c.Queue], application: c.Application, user: c.User, master: c.Master},
		id:     id, node: s.nodes[structs.Fold(c.Node)], lease: &c.Lease, container: c, warning: warning,
	}
	if app != nil {
		t.priority, t.finite, t.timeLimit, t.constraints = app.Priority, isFinite(app, c.Master), app.TimeLimit, app.Constraints
		t.inGang = app.Gang && c.Attempt == app.Attempt
	}
	s.house(t)
	if c.Stop != nil && !lingers {
		s.setGoing(t, true)
	} else if c.Notice != nil {
		s.choose(t, c.Notice.For)
	}
}

// isStill reports whether a newer record changes nothing that the model counts or orders by, as with most reports.
func (t *alloc) isStill(c *structs.Container, app *structs.Application) bool {
	was := t.container
	return was != nil && c != nil && app != nil && !t.going && c.Charged() && was.Stop == nil && c.Stop == nil && len(c.Writes) == len(was.Writes) && c.Notice == nil &&
		c.CreateIndex == was.CreateIndex && c.Queue == was.Queue && c.Held() == was.Held() && c.Active() == was.Active() &&
		app.Priority == t.priority && app.TimeLimit == t.timeLimit && isFinite(app, c.Master) == t.finite
}

func (s *Scheduler) house(t *alloc) {
	s.allocs[t.id], t.node.allocs[t.id] = t, t
	if t.setTakeable(true); t.inGang {
		if s.ranks[t.application] == nil {
			s.ranks[t.application] = map[string]*alloc{}
		}
		s.ranks[t.application][t.id] = t
	}
	s.account(t, +1)
}

func (s *Scheduler) evict(t *alloc) {
	if t.going {
		s.spare(t)
	}
	t.setTakeable(false)
	if delete(s.ranks[t.application], t.id); len(s.ranks[t.application]) == 0 {
		delete(s.ranks, t.application)
	}
	delete(s.allocs, t.id)
	delete(t.node.allocs, t.id)
	s.account(t, -1)
}

func (s *Scheduler) account(t *alloc, sign int) {
	amount := t.lease.Quantity().Times(sign)
	t.charge(amount)
	for q := range t.queue.path() {
		if q.used = q.used.Plus(amount); !t.finite {
			q.lasting = q.lasting.Plus(amount)
			tally(q.lastingByUser, t.user, amount)
		}
	}
	own := t.account()
	own.used, s.changedUse[own] = own.used.Plus(amount), true
	s.chargeScopes(t, amount, none)
	if t.container == nil || t.container.Active() {
		count(t.node.active, t.application, sign)
	}
	s.touch(t.node)
}

// choose makes an alloc a victim.
func (s *Scheduler) choose(t *alloc, wantedBy string) {
	s.victims[t.id], t.wantedBy = t, wantedBy
	s.setGoing(t, true)
}

// spare undoes choose.
func (s *Scheduler) spare(t *alloc) {
	delete(s.victims, t.id)
	s.setGoing(t, false)
}

func (s *Scheduler) setGoing(t *alloc, going bool) {
	sign := -1
	if t.going = going; going {
		sign = +1
	}
	t.setTakeable(!going)
	amount, own := t.lease.Quantity().Times(sign), t.account()
	for q := range t.queue.path() {
		q.going = q.going.Plus(amount)
	}
	own.going = own.going.Plus(amount)
	s.chargeScopes(t, none, amount)
	count(s.clearing, t.node, sign)
}
