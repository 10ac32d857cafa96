package scheduler

import (
	"cmp"

	"github.com/muster-cluster/muster/structs"
)

// alloc is an allocation: a container, as far as it is charged to a queue and a node.
type alloc struct {
	holder
	id    string
	node  *node
	lease structs.Lease
	// container is nil while the alloc is only proposed.
	container *structs.Container
	priority  int
	// finite marks one that will end by itself.
	finite bool
	// warning is the notice that its master is due.
	warning structs.Duration
	// going is set for one that has been told to stop, and for a victim, whose room queue wantedBy is to get.
	going    bool
	wantedBy string
}

func isFinite(app *structs.Application, master bool) bool {
	return app.Kind != structs.Fleet && !master
}

func (t *alloc) isGoing() bool { return t.going }

func (t *alloc) willEnd() bool { return t.going || t.finite }

// protected reports whether preemption must leave the alloc alone.
func (t *alloc) protected() bool { return t.container.Held() && t.queue.ReclaimAfter == 0 }

// leastMissed orders allocs for preemption: held ones and masters last, and
// otherwise those that are stopping, then those of low priority, then of jobs, then the newest, first.
func leastMissed(a, b *alloc) int {
	return cmp.Or(
		structs.FalseFirst(a.container.Stop == nil, b.container.Stop == nil),
		structs.FalseFirst(a.container.Held(), b.container.Held()),
		structs.FalseFirst(a.master, b.master),
		cmp.Compare(a.priority, b.priority),
		structs.FalseFirst(!a.finite, !b.finite),
		cmp.Compare(b.container.CreateIndex, a.container.CreateIndex),
		cmp.Compare(b.container.Index, a.container.Index),
		cmp.Compare(a.id, b.id),
	)
}

// SetContainer replaces what is known of a container. Either record may be nil.
// If it is preempted, it is first warned for as long as warning. If it lingers, its stop
// is too slow to count on, and it is the first to be preempted, which hurries it.
func (s *Scheduler) SetContainer(id string, c *structs.Container, app *structs.Application, warning structs.Duration, lingers bool) {
	if before := s.allocs[id]; before != nil && before.isStill(c, app) {
		before.container = c
		return
	} else if before != nil {
		s.evict(before)
	}
	if c == nil || !c.Charged() {
		return
	}
	t := &alloc{
		holder: holder{queue: s.queues[c.Queue], application: c.Application, user: c.User, master: c.Master},
		id:     id, node: s.nodes[structs.Fold(c.Node)], lease: c.Lease, container: c, warning: warning,
	}
	if app != nil {
		t.priority, t.finite = app.Priority, isFinite(app, c.Master)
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
		app.Priority == t.priority && isFinite(app, c.Master) == t.finite
}

func (s *Scheduler) house(t *alloc) {
	s.allocs[t.id], t.node.allocs[t.id] = t, t
	if t.container != nil {
		t.queue.takeable.Set(t)
	}
	s.account(t, +1)
}

func (s *Scheduler) evict(t *alloc) {
	if t.going {
		s.spare(t)
	}
	if t.container != nil {
		t.queue.takeable.Delete(t)
	}
	delete(s.allocs, t.id)
	delete(t.node.allocs, t.id)
	s.account(t, -1)
}

func (s *Scheduler) account(t *alloc, sign int) {
	amount := times(sign, t.lease.Resources)
	t.charge(amount)
	for q := range t.queue.path() {
		q.used = q.used.Plus(amount)
	}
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
		t.queue.takeable.Delete(t)
	} else {
		t.queue.takeable.Set(t)
	}
	for q := range t.queue.path() {
		q.going = q.going.Plus(times(sign, t.lease.Resources))
	}
	count(s.clearing, t.node, sign)
}
