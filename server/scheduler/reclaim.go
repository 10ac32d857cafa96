package scheduler

import (
	"cmp"
	"maps"
	"slices"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// entitled reports whether the queue, or one above it, could take more within its guarantee.
func (q *queue) entitled(more structs.Quantity) bool {
	for at := range q.path() {
		if at.guarantees(more) {
			return true
		}
	}
	return false
}

// borrowers returns the leaves that have room that the ask is owed.
func (s *Scheduler) borrowers(a *ask) []*queue {
	more := a.addition()
	if !a.queue.entitled(more) {
		return nil
	}
	return slices.DeleteFunc(s.root.leaves(), func(q *queue) bool { return q.used.IsZero() || !s.owes(q, a, more, inUse) })
}

// reclaim makes firm reservations for as much of an ask as a guarantee covers, or for a whole gang: first of
// room that is free or coming free anyway, and then of room that it chooses victims for.
func (p *pass) reclaim(a *ask) {
	borrowers := p.borrowers(a)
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
	if a.Gang {
		defer p.keepAllOrNone(a, p.wakeAt, p.chosen)
	}
	for n := p.best(a.view); n != nil && p.wants(a) && p.clear(a, n, nil); {
		n = p.best(a.view) // it has room, and only the max of a queue above, or the rest of its gang, is in the way
	}
	coming := slices.Collect(maps.Keys(p.clearing))
	if a.hold != nil {
		coming = append(coming, a.hold.nodes...)
	}
	for _, n := range slices.SortedFunc(slices.Values(coming), byName) {
		p.fill(a, n)
	}
	p.preemptFor(a, borrowers)
	a.noVictims = p.wants(a)
}

// fill reserves all that the ask can use of the room that is coming free on a node.
func (p *pass) fill(a *ask, n *node) {
	for more := true; more; {
		more = p.wants(a) && p.clear(a, n, nil)
	}
}

// keepAllOrNone undoes a search that found room for only a part of a gang. Its victims are then in nobody's way, and are spared.
func (p *pass) keepAllOrNone(a *ask, wakeAt structs.Time, chosen int) {
	if len(a.reservations) < a.Count {
		p.trim(a, 0)
		a.noVictims, p.wakeAt, p.chosen = true, wakeAt, chosen
	}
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
	l, _ := a.limitedBy(limits[1:], a.size())
	return l == nil && len(a.reservations) < a.Count && (a.Gang || p.chosen < wire.MaxRoundItems) && a.queue.entitled(a.size())
}

// preemptFor goes through the allocs of whichever borrower is furthest over its guarantee, and tries each one's node.
func (p *pass) preemptFor(a *ask, borrowers []*queue) {
	tried, hopeless := map[*account]*alloc{}, map[*node]bool{}
	for len(borrowers) > 0 && p.wants(a) {
		q := slices.MinFunc(borrowers, func(a, b *queue) int {
			return cmp.Or(cmp.Compare(a.Priority, b.Priority), cmp.Compare(b.excess(b.staying(), p.capacity), a.excess(a.staying(), p.capacity)))
		})
		t := p.nextVictim(q, tried)
		if t == nil || t.protected() || !p.owes(q, a, a.size(), staying) {
			borrowers = slices.DeleteFunc(borrowers, func(other *queue) bool { return other == q })
			continue
		}
		if tried[t.account()] = t; hopeless[t.node] || !p.mayTake(a, t) {
			continue
		}
		if hopeless[t.node] = !p.clearAround(a, t); t.going {
			for _, n := range p.nodesOf(t) { // one victim may make room for several
				p.fill(a, n)
			}
		}
	}
}

// nodesOf lists those of an alloc and the others of its gang.
func (s *Scheduler) nodesOf(t *alloc) []*node {
	return slices.Compact(slices.SortedFunc(slices.Values(structs.Each(s.withRanks(t), func(rank *alloc) *node { return rank.node })), byName))
}

func (s *Scheduler) mayTake(a *ask, t *alloc) bool {
	oneMore := func(side *queue) structs.Quantity { return side.reserved.Plus(a.size()) }
	return t.container != nil && !t.going && !t.protected() &&
		(a.queue.isOwedBy(t.queue, a.size(), s.over(nil, staying, contested(t, a))) || s.owesHere(t, a, a.size(), staying, oneMore))
}

// clearAround tries an alloc's node. A queue gives only while it is over its guarantee, so
// if the least missed use that up without making room, those that free the most are tried.
func (p *pass) clearAround(a *ask, first *alloc) bool {
	n := first.node
	if a.refusal(n, n.worker.AtBest()) != structs.Fits {
		return false
	}
	candidates := slices.DeleteFunc(slices.Collect(maps.Values(n.allocs)), func(t *alloc) bool { return !p.mayTake(a, t) })
	slices.SortFunc(candidates, func(x, y *alloc) int {
		return cmp.Or(structs.FalseFirst(x.container.Held(), y.container.Held()), structs.FalseFirst(x.queue != first.queue, y.queue != first.queue),
			structs.FalseFirst(!p.firstFormat && x.user != first.user, !p.firstFormat && y.user != first.user), leastMissed(x, y))
	})
	if p.clear(a, n, candidates) {
		return true
	}
	slices.SortStableFunc(candidates, func(x, y *alloc) int {
		return cmp.Or(
			structs.FalseFirst(!contends(*x.lease, a.Need), !contends(*y.lease, a.Need)),
			cmp.Compare(y.lease.Quantity().DominantShare(a.size()), x.lease.Quantity().DominantShare(a.size())),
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
		for _, rank := range p.withRanks(t) {
			if !rank.going {
				p.choose(rank, a.queue.Name)
				taken = append(taken, rank)
			}
		}
	}
	w, _ := n.prospect()
	for _, t := range candidates {
		if a.refusal(n, w) != structs.Fits && p.mayTake(a, t) {
			before := len(taken)
			take(t)
			for _, victim := range taken[before:] {
				if victim.node == n {
					w.Free(*victim.lease)
				}
			}
		}
	}
	ok := a.refusal(n, w) == structs.Fits
	for ok && a.queue.overbooked(a.size()) != nil {
		t := p.victimUnder(a, a.queue.overbooked(a.size()))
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

func (s *Scheduler) victimUnder(a *ask, q *queue) *alloc {
	for _, leaf := range q.leaves() {
		tried := map[*account]*alloc{}
		for t := s.nextVictim(leaf, tried); t != nil && !t.protected() && s.owes(leaf, a, a.size(), staying); t = s.nextVictim(leaf, tried) {
			if tried[t.account()] = t; s.mayTake(a, t) {
				return t
			}
		}
	}
	return nil
}

// settleVictims spares each victim that the reservations can do without, the most
// missed first, and warns or takes the rest. So preemption takes no more than is
// needed, and a notice is lifted when the need for it passes.
func (p *pass) settleVictims() {
	settled := map[string]bool{} // one step takes a whole gang
	for _, t := range slices.Backward(slices.SortedFunc(maps.Values(p.victims), leastMissed)) {
		if len(p.round.Preemptions) >= wire.MaxRoundItems {
			p.wake(p.now)
			return
		}
		if t.inGang && settled[t.application] {
			continue
		}
		settled[t.application] = true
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
	together := slices.DeleteFunc(p.withRanks(t), func(rank *alloc) bool { return p.victims[rank.id] == nil })
	for _, rank := range together {
		p.spare(rank)
	}
	if t.protected() || !slices.ContainsFunc(together, p.isWanted) {
		if notice == nil {
			return ""
		}
		return wire.StepSpare
	}
	for _, rank := range together {
		p.choose(rank, rank.wantedBy)
	}
	switch {
	case warning == 0, notice != nil && p.now >= notice.At.Add(warning):
		return wire.StepTake
	case notice == nil:
		return wire.StepWarn
	}
	p.wake(notice.At.Add(warning))
	return ""
}

// isWanted reports whether an alloc is in the way, and beyond its queue's guarantee or its share of the nodes in question.
func (p *pass) isWanted(t *alloc) bool {
	isOver := !t.queue.used.Within(t.queue.bounds.Guarantee) || slices.ContainsFunc(t.node.reservations, func(r *reservation) bool {
		// Others may have filled the rest of its room, beyond the share. To spare it for that would start the search again, without end.
		return r.firm && p.owesHere(t, r.ask, r.ask.nothing(), inUse, func(*queue) structs.Quantity { return r.ask.size() })
	})
	return isOver && t.isInTheWay()
}

// isInTheWay reports whether some firm reservation cannot be filled while the alloc stays.
func (t *alloc) isInTheWay() bool {
	if _, unmet := t.node.prospect(); len(unmet) > 0 {
		return true
	}
	for q := range t.queue.path() {
		if q.reserved.Resources != t.queue.reserved.Resources && !q.allows(q.staying(), q.reserved) {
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
