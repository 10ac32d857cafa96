package scheduler

import (
	"container/list"

	"github.com/muster-cluster/muster/structs"
)

type node struct {
	worker *structs.Worker
	allocs map[string]*alloc
	// active counts each application's active allocs and reservations.
	active       map[string]int
	reservations []*reservation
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
		s.capacity = s.capacity.Minus(n.worker.Shared()).Plus(worker.Shared())
		n.worker = worker
		s.touch(n)
	}
}

func (s *Scheduler) removeNode(key string, n *node) {
	for len(n.reservations) > 0 {
		s.release(n.reservations[0])
	}
	for _, t := range n.allocs {
		s.evict(t)
	}
	for _, v := range s.views {
		v.drop(n)
	}
	s.capacity = s.capacity.Minus(n.worker.Shared())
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

// open returns the worker as it is for all but those with reservations on it.
func (n *node) open() *structs.Worker {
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
			w.Free(t.lease)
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
			w.Take(r.ask.Need.Lease())
		default:
			unmet = append(unmet, r)
		}
	}
	return w, unmet
}
