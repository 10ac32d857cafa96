package scheduler

import (
	"container/list"
	"maps"
	"slices"

	"github.com/muster-cluster/muster/structs"
)

type node struct {
	worker *structs.Worker
	allocs map[string]*alloc
	// active counts each application's active allocs and reservations.
	active       map[string]int
	reservations []*reservation
	hold         *hold
	changed      uint64
	place        *list.Element
}

// SetWorker replaces what is known of a node. A nil worker removes it.
func (s *Scheduler) SetWorker(name string, worker *structs.Worker) {
	key := structs.Fold(name)
	n := s.nodes[key]
	switch {
	case n == nil && worker == nil, n != nil && n.worker == worker:
	case worker == nil:
		s.removeNode(key, n)
	default:
		if n == nil {
			n = &node{allocs: map[string]*alloc{}, active: map[string]int{}}
			s.nodes[key], n.place = n, s.recent.PushBack(n)
		}
		if was, is := n.worker.SharedQuantity(), worker.SharedQuantity(); n.worker == nil || was.Resources != is.Resources ||
			!maps.Equal(was.Counted, is.Counted) || !maps.Equal(n.worker.Meta, worker.Meta) {
			s.capacity = s.capacity.Minus(was).Plus(is)
			clear(s.scopes)
		}
		n.worker = worker
		s.touch(n)
	}
}

func (s *Scheduler) removeNode(key string, n *node) {
	for len(n.reservations) > 0 {
		s.release(n.reservations[0])
	}
	if n.hold != nil {
		s.releaseHold(n.hold.ask)
	}
	for _, t := range n.allocs {
		s.evict(t)
	}
	for _, v := range s.views {
		v.drop(n)
	}
	s.capacity = s.capacity.Minus(n.worker.SharedQuantity())
	clear(s.scopes)
	s.recent.Remove(n.place)
	delete(s.nodes, key)
	s.clock++
}

// touch tells the views that a node has changed.
func (s *Scheduler) touch(n *node) {
	s.clock++
	n.changed = s.clock
	s.recent.MoveToBack(n.place)
}

// open returns the worker as it is for all but those with reservations or seats on it.
func (n *node) open() *structs.Worker {
	if n.hold == nil {
		return n.unheld()
	}
	w := new(*n.unheld())
	for range n.hold.seats[n] {
		if need := n.hold.ask.Need; w.Refuses(need) == structs.Fits {
			w.Grant(need) // which keeps its ports too
		} else {
			w.Take(need.Lease())
		}
	}
	return w
}

// unheld is open for one that may have a gang's seats.
func (n *node) unheld() *structs.Worker {
	if len(n.reservations) == 0 {
		return n.worker
	}
	w := new(*n.worker)
	for _, r := range n.reservations {
		w.Take(r.ask.Need.Lease())
	}
	return w
}

// without returns the worker as it will be once some allocs have ended.
func (n *node) without(ended func(*alloc) bool) *structs.Worker {
	w := new(*n.worker)
	for _, t := range n.allocs {
		if ended(t) {
			w.Free(*t.lease)
		}
	}
	return w
}

// prospect returns the worker as it will be once those that are going have made way
// for the firm reservations, and those of the reservations that will not fit.
func (n *node) prospect() (w *structs.Worker, unmet []*reservation) {
	w = n.without((*alloc).isGoing)
	for _, r := range n.reservations {
		switch {
		case !r.firm:
		case w.Refuses(r.ask.Need) == structs.Fits:
			w.Grant(r.ask.Need)
		default:
			unmet = append(unmet, r)
		}
	}
	return w, unmet
}

// Bounds on soft reservations, which leave room idle.
const (
	// nodesPerSoftReservation lets a tenth of the nodes have one, and at least one node.
	nodesPerSoftReservation = 10
	// maxOvertaken is how many of the asks that a pass gave up on it then looks out for.
	maxOvertaken = 8
)

// reservation keeps the room for one container, as it comes free on a node, from all
// others. It counts against its queue. A firm one awaits allocs that are going, for a
// guarantee. A soft one awaits allocs that end by themselves, so that small asks
// cannot starve a large one, and is alone on its node.
type reservation struct {
	ask  *ask
	node *node
	firm bool
	// reviewed is the node's last change when the reservation was found attainable.
	reviewed uint64
}

func (s *Scheduler) reserve(a *ask, n *node, firm bool) {
	r := &reservation{ask: a, node: n, firm: firm}
	s.reservations, a.reservations, n.reservations = append(s.reservations, r), append(a.reservations, r), append(n.reservations, r)
	s.book(r, +1)
}

func (s *Scheduler) release(r *reservation) {
	for _, list := range []*[]*reservation{&s.reservations, &r.ask.reservations, &r.node.reservations} {
		i := slices.Index(*list, r)
		*list = slices.Delete(*list, i, i+1)
	}
	r.ask.noVictims = false
	s.book(r, -1)
}

func (s *Scheduler) book(r *reservation, sign int) {
	amount := r.ask.size().Times(sign)
	r.ask.charge(amount)
	for q := range r.ask.queue.path() {
		q.reserved = q.reserved.Plus(amount)
	}
	count(r.node.active, r.ask.application, sign)
	s.touch(r.node)
}

// trim releases an ask's latest reservations until it has no more than n.
func (s *Scheduler) trim(a *ask, n int) {
	for len(a.reservations) > n {
		s.release(a.reservations[len(a.reservations)-1])
	}
}

// soft returns the soft reservation in a node's or an ask's list, where it would be the only one.
func soft(reservations []*reservation) *reservation {
	if len(reservations) > 0 && !reservations[0].firm {
		return reservations[0]
	}
	return nil
}

// redeem fills the reservations whose room has come, and releases those whose room will not.
func (p *pass) redeem() {
	for _, r := range slices.Clone(p.reservations) {
		switch {
		case p.full():
			return
		case r.ask.Gang:
			if len(r.ask.reservations) > 0 && r == r.ask.reservations[0] {
				p.redeemGang(r.ask)
			}
		case !r.justified():
			p.release(r)
		case r.ready():
			p.release(r)
			p.place(r.ask, r.node)
		case r.reviewed != r.node.changed && !r.attainable():
			p.release(r)
		default:
			r.reviewed = r.node.changed
		}
	}
}

func (r *reservation) justified() bool {
	a := r.ask
	if l, _ := a.limitedBy(limits[1:], a.nothing()); l != nil || a.queue.overbooked(a.nothing()) != nil {
		return false
	}
	return !r.firm || a.queue.entitled(a.nothing())
}

func (r *reservation) ready() bool {
	return r.ask.queue.hasRoomFor(r.ask.size()) && r.node.worker.Refuses(r.ask.Need) == structs.Fits
}

func (r *reservation) attainable() bool {
	if !r.firm {
		return r.node.without((*alloc).willEnd).Refuses(r.ask.Need) == structs.Fits
	}
	_, unmet := r.node.prospect()
	return !slices.Contains(unmet, r)
}

// reserveForOvertaken gives a node that a later ask is about to get to an earlier
// one that found no room, if it will have room for that. It reports whether it did.
func (p *pass) reserveForOvertaken(n *node) bool {
	if len(p.overtaken) == 0 || len(n.reservations) > 0 || n.hold != nil || p.soft >= max(1, len(p.nodes)/nodesPerSoftReservation) {
		return false
	}
	later := n.without((*alloc).willEnd)
	for i, a := range p.overtaken {
		if p.mayGrow(a) && a.refusal(n, later) == structs.Fits {
			p.overtaken = slices.Delete(p.overtaken, i, i+1)
			p.reserve(a, n, false)
			p.soft++
			return true
		}
	}
	return false
}

// displace ends a soft reservation that alone keeps a better claim off its node, and returns that node or nil.
func (p *pass) displace(a *ask) *node {
	if p.soft == 0 {
		return nil
	}
	for _, r := range p.reservations {
		if !r.firm && p.yields(r, a) && a.refusal(r.node, r.node.worker) == structs.Fits {
			p.release(r)
			return r.node
		}
	}
	return nil
}

func (p *pass) yields(r *reservation, a *ask) bool {
	if a.queue == r.ask.queue {
		return p.seniority(a, r.ask) < 0
	}
	return a.queue.isOwedBy(r.ask.queue, a.addition(), func(q *queue) bool { return !q.guarantees(r.ask.nothing()) })
}
