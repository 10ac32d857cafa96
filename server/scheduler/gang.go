package scheduler

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/muster-cluster/muster/structs"
)

// A gang is placed whole, in one pass. It waits with all its seats kept or with none, and no
// two gangs have seats on one node, so none ever waits for what another is keeping.

// maxHolds bounds the gangs that room is kept for at once.
const maxHolds = 16

// horizon is the longest time_limit that may have a hold's room while nobody knows when the rest will come, and so the most that this delays the gang.
const horizon = structs.Hour

// hold keeps a seat for each rank of a gang that smaller asks were about to overtake, as the work there ends by itself.
type hold struct {
	ask *ask
	// seats counts them by node, and nodes lists those by name.
	seats map[*node]int
	nodes []*node
	// until is the soonest that time limits are known to free them all. Once all have one it never rises, so what starts meanwhile cannot put it off.
	since, until structs.Time
	// inSeat and inLimit name a job without a time limit that has one of the seats, or a part of the gang's max or user_max.
	inSeat, inLimit string
	// reviewed is the scheduler's clock when all were last found attainable.
	reviewed uint64
}

// awaited names a job whose end the gang needs and nobody knows, or is empty.
func (h *hold) awaited() string { return cmp.Or(h.inSeat, h.inLimit) }

// lendsUntil returns by when work must end to have the room meanwhile.
func (h *hold) lendsUntil(now structs.Time) structs.Time {
	if h.awaited() != "" {
		return max(h.until, now.Add(horizon))
	}
	return h.until
}

// seatsOn counts, up to most, how many of the ask a worker has room for.
func (a *ask) seatsOn(w *structs.Worker, most int) (n int) {
	for w = new(*w); n < most && w.Refuses(a.Need) == structs.Fits; n++ {
		w.Grant(a.Need)
	}
	return n
}

// seatTimes returns by when each of up to most seats on a node will be free.
func (p *pass) seatTimes(a *ask, n *node, most int) (times []structs.Time) {
	ending := slices.DeleteFunc(slices.Collect(maps.Values(n.allocs)), func(t *alloc) bool { return !t.willEnd() })
	slices.SortFunc(ending, func(x, y *alloc) int { return cmp.Compare(x.endsBy(p.now), y.endsBy(p.now)) })
	w, at := new(*n.unheld()), structs.Time(0)
	for len(times) < most {
		switch {
		case w.Refuses(a.Need) == structs.Fits:
			w.Grant(a.Need)
			times = append(times, at)
		case len(ending) > 0:
			w.Free(*ending[0].lease)
			at, ending = ending[0].endsBy(p.now), ending[1:]
		default:
			return times
		}
	}
	return times
}

// roomFor counts how many of a gang's ranks could be placed now.
func (p *pass) roomFor(a *ask) (seats int) {
	p.best(a.view)
	for _, h := range p.holds {
		if p.admits(h, a) {
			for _, n := range h.nodes {
				seats += a.seatsOn(n.unheld(), a.Count-seats)
			}
		}
	}
	for n := range a.view.candidates {
		if seats == a.Count {
			break
		} else if n.hold == nil || !p.admits(n.hold, a) {
			seats += a.seatsOn(n.open(), a.Count-seats)
		}
	}
	return seats
}

func (p *pass) serveGang(a *ask) {
	if p.placeGang(a) {
		return
	}
	if p.reclaim(a); len(a.reservations) > 0 {
		p.releaseHold(a)
	} else if a.hold == nil && (!a.noHold || a.crowdedOut) {
		p.passedOver = append(p.passedOver, a)
	}
}

// placeGang places all its ranks or none, and reports which.
func (p *pass) placeGang(a *ask) bool {
	for p.mayGrow(a) && p.roomFor(a) == a.Count {
		if n := p.best(a.view); n != nil && a.hold == nil && p.keepForEarlier(a, n) {
			continue
		}
		// Whom it may go before is judged once, since its own placements change that.
		var lent []*node
		for _, h := range p.holds {
			if h != a.hold && p.admits(h, a) {
				lent = append(lent, h.nodes...)
			}
		}
		p.releaseHold(a)
		for p.trim(a, 0); a.Count > 0; {
			p.place(a, cmp.Or(p.best(a.view), a.firstUnheld(lent)))
		}
		return true
	}
	return false
}

// admits reports whether an ask may have a hold's room: it will have ended in time, or it has the better claim.
func (p *pass) admits(h *hold, a *ask) bool {
	switch gang := h.ask; {
	case a == gang, a.app.TimeLimit > 0 && p.now.Add(a.app.TimeLimit) <= h.lendsUntil(p.now):
		return true
	case a.queue == gang.queue:
		return p.seniority(a, gang) < 0
	case a.app.Kind == structs.Fleet && p.isOverdue(h):
		return true
	default:
		return a.queue.isOwedBy(gang.queue, a.addition(), func(q *queue) bool { return !q.guarantees(gang.addition()) })
	}
}

// isOverdue reports whether a hold has waited so long, with no end in sight, that no fleet should stay short for it.
func (p *pass) isOverdue(h *hold) bool {
	due := h.since.Add(horizon)
	if h.awaited() != "" && p.now < due {
		p.wake(due)
	}
	return h.awaited() != "" && p.now >= due
}

// backfill returns a node whose held room the ask may have, or nil.
func (p *pass) backfill(a *ask) *node {
	for _, h := range p.holds {
		if !p.admits(h, a) {
			continue
		} else if n := a.firstUnheld(h.nodes); n != nil {
			return n
		}
	}
	return nil
}

func (a *ask) firstUnheld(nodes []*node) *node {
	if i := slices.IndexFunc(nodes, func(n *node) bool { return a.refusal(n, n.unheld()) == structs.Fits }); i >= 0 {
		return nodes[i]
	}
	return nil
}

// mayGrow reports whether the ask's limits let it have more, and leave enough for the gangs that came before it.
func (p *pass) mayGrow(a *ask) bool { return a.allowed() && p.limitingHold(a) == nil }

// limitingHold returns the hold whose part of a max or a user_max the ask would take, or nil.
func (p *pass) limitingHold(a *ask) *hold {
	for _, h := range p.holds {
		if h.ask == a {
			break
		}
		both := a.addition().Plus(h.ask.addition()).For(a.size())
		for q := range a.queue.path() {
			if q.contains(h.ask.queue) && (!q.allows(q.claimed(), both) || a.user == h.ask.user && !q.allowsUser(q.byUser[a.user], both)) && !p.admits(h, a) {
				return h
			}
		}
	}
	return nil
}

// holdForPassedOver keeps room for a gang that came before a, if a is about to get what that could use, or its turn. It reports whether it did.
func (p *pass) holdForPassedOver(a *ask, n *node) bool {
	for i, gang := range p.passedOver {
		_, full := gang.limitedBy(limits, gang.addition())
		// A user's turns may all come on nodes that its gang cannot use, while others get back each seat that it could.
		takesItsTurn := gang.queue == a.queue && gang.user == a.user
		if gang.noHold || !takesItsTurn && gang.refusal(n, n.worker.AtBest()) != structs.Fits && (full == nil || !full.contains(a.queue)) {
			continue
		}
		if gang.noHold = !p.makeHold(gang, p.passedOver[:i]); !gang.noHold {
			p.passedOver = slices.Delete(p.passedOver, i, i+1)
			return true
		}
	}
	return false
}

// makeHold takes the seats that come free soonest, if enough ever will. It leaves alone the nodes
// that an earlier gang found taken by holds, or a stream of small gangs would always have one of them.
func (p *pass) makeHold(a *ask, earlier []*ask) bool {
	if a.crowdedOut = false; len(p.holds) >= maxHolds || !a.willBeAllowed() {
		return false
	}
	type seat struct {
		node *node
		at   structs.Time
	}
	var seats []seat
	earlier, possible := slices.DeleteFunc(slices.Clone(earlier), func(gang *ask) bool { return !gang.crowdedOut }), 0
	for _, n := range p.nodes {
		if n.worker.Unsuited(a.Need) != structs.Fits {
			continue
		}
		times := p.seatTimes(a, n, a.Count)
		possible += len(times)
		if n.hold == nil && !slices.ContainsFunc(earlier, func(gang *ask) bool { return gang.refusal(n, n.worker.AtBest()) == structs.Fits }) {
			seats = append(seats, structs.Each(times, func(at structs.Time) seat { return seat{n, at} })...)
		}
	}
	if len(seats) < a.Count {
		a.crowdedOut = possible >= a.Count
		return false
	}
	slices.SortFunc(seats, func(x, y seat) int { return cmp.Or(cmp.Compare(x.at, y.at), byName(x.node, y.node)) })
	a.hold = &hold{ask: a, seats: map[*node]int{}, since: p.now, until: unknown, inLimit: p.endlessInLimit(a)}
	p.holds = append(p.holds, a.hold)
	for _, s := range seats[:a.Count] {
		p.seat(a.hold, s.node, +1)
	}
	return p.review(a.hold)
}

func byName(a, b *node) int { return cmp.Compare(a.worker.Node, b.worker.Node) }

// willBeAllowed reports whether a gang's limits will let it in once the work that ends by itself has.
func (a *ask) willBeAllowed() bool {
	for q := range a.queue.path() {
		if !q.allows(q.lasting, a.addition()) || !q.allowsUser(q.lastingByUser[a.user], a.addition()) {
			return false
		}
	}
	l, _ := a.limitedBy(limits[2:], a.addition())
	return l == nil
}

// endlessIn returns the first by name of the jobs that will end, but nobody knows when.
func (p *pass) endlessIn(allocs iter.Seq[*alloc]) (job string) {
	for t := range allocs {
		if t.willEnd() && t.endsBy(p.now) == unknown && (job == "" || t.application < job) {
			job = t.application
		}
	}
	return job
}

// endlessInLimit names a job without a time limit, if a gang's limits will not let it in before such a one has ended.
func (p *pass) endlessInLimit(a *ask) string {
	if a.allowed() {
		return ""
	}
	for q := range a.queue.path() {
		var all, own []*alloc
		var used, usedByUser structs.Quantity
		for _, t := range p.allocs {
			if !q.contains(t.queue) || t.endsBy(p.now) != unknown {
				continue
			}
			if all, used = append(all, t), used.Plus(t.lease.Quantity()); t.user == a.user {
				own, usedByUser = append(own, t), usedByUser.Plus(t.lease.Quantity())
			}
		}
		if !q.allowsUser(usedByUser, a.addition()) {
			return p.endlessIn(slices.Values(own))
		} else if !q.allows(used, a.addition()) {
			return p.endlessIn(slices.Values(all))
		}
	}
	return ""
}

func (s *Scheduler) seat(h *hold, n *node, more int) {
	count(h.seats, n, more)
	switch i, listed := slices.BinarySearchFunc(h.nodes, n, byName); {
	case h.seats[n] == 0:
		h.nodes, n.hold = slices.Delete(h.nodes, i, i+1), nil
	case !listed:
		h.nodes, n.hold = slices.Insert(h.nodes, i, n), h
	}
	s.touch(n)
}

func (s *Scheduler) releaseHold(a *ask) {
	h := a.hold
	if h == nil {
		return
	}
	for _, n := range h.nodes {
		n.hold = nil
		s.touch(n)
	}
	a.hold, s.holds = nil, slices.DeleteFunc(s.holds, func(other *hold) bool { return other == h })
	for _, app := range s.waiting {
		for _, other := range app.asks {
			other.noHold = false
		}
	}
}

// review brings a hold's time up to date, or releases it and returns false if its room will not come.
func (p *pass) review(h *hold) bool {
	if !h.ask.willBeAllowed() {
		p.releaseHold(h.ask)
		return false
	} else if !slices.ContainsFunc(h.nodes, func(n *node) bool { return n.changed > h.reviewed }) {
		return true
	}
	var latest structs.Time
	var inSeat string
	for _, n := range h.nodes {
		times := p.seatTimes(h.ask, n, h.seats[n])
		if len(times) < h.seats[n] {
			p.releaseHold(h.ask)
			return false
		}
		for _, at := range times {
			if at != unknown {
				latest = max(latest, at)
			} else if inSeat == "" {
				inSeat = p.endlessIn(maps.Values(n.allocs))
			}
		}
	}
	if h.inSeat != "" && inSeat == "" { // only now is there a time to keep to
		h.until = latest
	}
	h.until, h.inSeat, h.reviewed = min(h.until, latest), inSeat, p.clock
	return true
}

// gather trades seats that are not yet free for room that has come free elsewhere.
func (p *pass) gather(h *hold) {
	for _, from := range slices.Clone(h.nodes) {
		for h.ask.seatsOn(from.unheld(), h.seats[from]) < h.seats[from] {
			to := p.best(h.ask.view)
			if to == nil || to == from || to.hold != nil && to.hold != h {
				return
			}
			p.seat(h, from, -1)
			p.seat(h, to, +1)
		}
	}
}

// redeemHolds places the gangs whose room has come, before anything else can have it.
func (p *pass) redeemHolds() {
	for _, h := range slices.Clone(p.holds) {
		if !p.full() && !p.placeGang(h.ask) {
			if p.gather(h); p.survey {
				h.inLimit = p.endlessInLimit(h.ask)
			}
			p.review(h)
		}
	}
}

// redeemGang fills all of a gang's firm reservations, or releases all of them, or leaves all as they are.
func (p *pass) redeemGang(a *ask) {
	seats, isReady := map[*node]int{}, a.queue.hasRoomFor(a.size().Times(a.Count))
	for _, r := range a.reservations {
		if len(a.reservations) < a.Count || !r.justified() || r.reviewed != r.node.changed && !r.attainable() {
			p.trim(a, 0)
			return
		}
		seats[r.node]++
		r.reviewed = r.node.changed
	}
	for n, wanted := range seats {
		isReady = isReady && a.seatsOn(n.worker, wanted) == wanted
	}
	for isReady && len(a.reservations) > 0 {
		r := a.reservations[0]
		p.release(r)
		p.place(a, r.node)
	}
}
