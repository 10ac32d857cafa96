package scheduler

import (
	"cmp"
	"maps"
	"slices"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// entitled reports whether the queue, or one above it, could take more within its guarantee.
func (q *queue) entitled(more structs.Resources) bool {
	for at := range q.path() {
		if at.guarantees(more) {
			return true
		}
	}
	return false
}

// borrowers returns the leaves that, by the measure, have room that the ask is owed.
func (s *Scheduler) borrowers(a *ask, more structs.Resources, measure func(*queue) structs.Resources) []*queue {
	if !a.queue.entitled(more) {
		return nil
	}
	return slices.DeleteFunc(s.root.leaves(), func(q *queue) bool { return !a.queue.isOwedBy(q, more, measure) })
}

// reclaim makes firm reservations for as much of an ask as a guarantee covers: first of
// room that is free or coming free anyway, and then of room that it chooses victims for.
func (p *pass) reclaim(a *ask) {
	borrowers := p.borrowers(a, a.addition(), (*queue).inUse)
	if len(borrowers) == 0 {
		return
	}
	if a.noVictims && !p.survey {
		p.wake(p.nextSurvey)
		return
	}
	if r := soft(a.reservations); r != nil {
		p.release(r)
		defer p.restore(r)
	}
	for n := p.best(a.view); n != nil && p.wants(a) && p.clear(a, n, nil); {
		n = p.best(a.view) // it has room, and only the max of a queue above is in the way
	}
	for _, n := range slices.SortedFunc(maps.Keys(p.clearing), func(a, b *node) int { return cmp.Compare(a.worker.Node, b.worker.Node) }) {
		for more := true; more; {
			more = p.wants(a) && p.clear(a, n, nil)
		}
	}
	p.preemptFor(a, borrowers)
	a.noVictims = p.wants(a)
}

// restore gives a soft reservation back, unless firm ones have taken its place.
func (p *pass) restore(r *reservation) {
	if noVictims := r.ask.noVictims; len(r.ask.reservations)+len(r.node.reservations) == 0 {
		p.reserve(r.ask, r.node, false)
		r.ask.noVictims = noVictims
	}
}

// wants reports whether the pass should look for one more firm reservation.
func (p *pass) wants(a *ask) bool {
	l, _ := a.limitedBy(limits[1:], a.Need.Resources)
	return l == nil && len(a.reservations) < a.Count && p.chosen < wire.MaxRoundItems && a.queue.entitled(a.Need.Resources)
}

// preemptFor goes through the allocs of whichever borrower is furthest over its guarantee, and tries each one's node.
func (p *pass) preemptFor(a *ask, borrowers []*queue) {
	tried, hopeless := map[*queue]*alloc{}, map[*node]bool{}
	for len(borrowers) > 0 && p.wants(a) {
		q := slices.MinFunc(borrowers, func(a, b *queue) int {
			return cmp.Or(cmp.Compare(a.Priority, b.Priority), cmp.Compare(b.excess(b.staying(), p.capacity), a.excess(a.staying(), p.capacity)))
		})
		t := q.takeableAfter(tried[q])
		if t == nil || !a.mayTake(t) {
			borrowers = slices.DeleteFunc(borrowers, func(other *queue) bool { return other == q })
			continue
		}
		if tried[q] = t; !hopeless[t.node] {
			hopeless[t.node] = !p.clearAround(a, t)
		}
	}
}

// takeableAfter returns the next alloc in the order of preemption, or the first if last is nil.
func (q *queue) takeableAfter(last *alloc) (next *alloc) {
	if last == nil {
		next, _ = q.takeable.Min()
		return next
	}
	q.takeable.Ascend(last, func(t *alloc) bool {
		if t != last {
			next = t
		}
		return next == nil
	})
	return next
}

func (a *ask) mayTake(t *alloc) bool {
	return t.container != nil && !t.going && !t.protected() && a.queue.isOwedBy(t.queue, a.Need.Resources, (*queue).staying)
}

// clearAround tries an alloc's node. A queue gives only while it is over its guarantee, so
// if the least missed use that up without making room, those that free the most are tried.
func (p *pass) clearAround(a *ask, first *alloc) bool {
	n := first.node
	if a.refusal(n, n.worker.AtBest()) != structs.Fits {
		return false
	}
	candidates := slices.DeleteFunc(slices.Collect(maps.Values(n.allocs)), func(t *alloc) bool { return !a.mayTake(t) })
	slices.SortFunc(candidates, func(x, y *alloc) int {
		return cmp.Or(structs.FalseFirst(x.container.Held(), y.container.Held()), structs.FalseFirst(x.queue != first.queue, y.queue != first.queue), leastMissed(x, y))
	})
	if p.clear(a, n, candidates) {
		return true
	}
	slices.SortStableFunc(candidates, func(x, y *alloc) int {
		return cmp.Or(
			structs.FalseFirst(!contends(x.lease, a.Need), !contends(y.lease, a.Need)),
			cmp.Compare(y.lease.Resources.DominantShare(a.Need.Resources), x.lease.Resources.DominantShare(a.Need.Resources)),
		)
	})
	return p.clear(a, n, candidates)
}

// contends reports whether a lease has a counted resource, disk, a path or a static port that the need wants.
func contends(lease structs.Lease, need structs.Need) bool {
	if need.Disk > 0 && lease.Disk > 0 || slices.ContainsFunc(lease.Writes, need.Writes.Exclude) {
		return true
	}
	for name := range need.Counted {
		if lease.Counted[name] > 0 {
			return true
		}
	}
	return slices.ContainsFunc(need.Ports, func(wanted structs.Port) bool {
		return wanted.Static != 0 && slices.ContainsFunc(lease.Ports, wanted.From(wanted.Static).Overlaps)
	})
}

// clear makes one firm reservation on a node, or changes nothing. It takes candidates until
// there will be room, and then allocs anywhere until no max above is in the way.
func (p *pass) clear(a *ask, n *node, candidates []*alloc) bool {
	var taken []*alloc
	take := func(t *alloc) {
		p.choose(t, a.queue.Name)
		taken = append(taken, t)
	}
	w, _ := n.prospect()
	for _, t := range candidates {
		if a.refusal(n, w) != structs.Fits && a.mayTake(t) {
			take(t)
			w.Free(t.lease)
		}
	}
	ok := a.refusal(n, w) == structs.Fits
	for ok && a.queue.overbooked(a.Need.Resources) != nil {
		t := a.victimUnder(a.queue.overbooked(a.Need.Resources))
		if ok = t != nil; ok {
			take(t)
		}
	}
	if !ok {
		for _, t := range taken {
			p.spare(t)
		}
		return false
	}
	if r := soft(n.reservations); r != nil {
		p.release(r)
	}
	p.reserve(a, n, true)
	p.chosen += len(taken)
	p.wake(p.now) // the room may be there already
	return true
}

func (a *ask) victimUnder(q *queue) *alloc {
	for _, leaf := range q.leaves() {
		if t := leaf.takeableAfter(nil); t != nil && a.mayTake(t) {
			return t
		}
	}
	return nil
}

// settleVictims spares each victim that the reservations can do without, the most
// missed first, and warns or takes the rest. So preemption takes no more than is
// needed, and a notice is lifted when the need for it passes.
func (p *pass) settleVictims() {
	for _, t := range slices.Backward(slices.SortedFunc(maps.Values(p.victims), leastMissed)) {
		if len(p.round.Preemptions) >= wire.MaxRoundItems {
			p.wake(p.now)
			return
		}
		if step := p.stepFor(t); step != "" {
			p.round.Preemptions = append(p.round.Preemptions, wire.Preemption{Container: t.id, For: t.wantedBy, Step: step})
		}
	}
}

func (p *pass) stepFor(t *alloc) wire.Step {
	notice, warning := t.container.Notice, t.warning
	if t.container.Held() {
		warning = max(warning, t.queue.ReclaimAfter)
	}
	if p.spare(t); t.protected() || t.queue.used.Within(t.queue.bounds.Guarantee) || !t.isInTheWay() {
		if notice == nil {
			return ""
		}
		return wire.StepSpare
	}
	switch p.choose(t, t.wantedBy); {
	case warning == 0, notice != nil && p.now >= notice.At.Add(warning):
		return wire.StepTake
	case notice == nil:
		return wire.StepWarn
	}
	p.wake(notice.At.Add(warning))
	return ""
}

// isInTheWay reports whether some firm reservation cannot be filled while the alloc stays.
func (t *alloc) isInTheWay() bool {
	if _, unmet := t.node.prospect(); len(unmet) > 0 {
		return true
	}
	for q := range t.queue.path() {
		if q.reserved != t.queue.reserved && !q.allows(q.staying().Plus(q.reserved)) {
			return true
		}
	}
	return false
}

// expectRemovals counts the containers that their masters are removing as going, so that no other is preempted for the same room.
func (p *pass) expectRemovals() {
	for _, r := range p.round.Removals {
		if t := p.allocs[r.Container]; t != nil && (r.Drain.Force || !t.container.Held()) {
			if delete(p.victims, t.id); !t.going {
				p.setGoing(t, true)
			}
		}
	}
}
