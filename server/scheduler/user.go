package scheduler

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/tidwall/btree"

	"github.com/muster-cluster/muster/structs"
)

const (
	// halfLife is how soon room that a user has had counts for half as much.
	halfLife = structs.Hour
	// recentWeight lets a user who has had a whole queue for hours still get a quarter of it beside a newcomer.
	recentWeight = 0.5
	// forgotten is a recent share that orders nothing.
	forgotten = 1e-6
)

// account is what one user has, and has lately had, of a leaf.
type account struct {
	queue *queue
	user  string
	// used is the room of the user's allocs, and going that of those on their way out.
	used, going structs.Quantity
	// takeable holds those that are not going, the first to be preempted first. It is nil until its queue isRanked.
	takeable *btree.BTreeG[*alloc]
	// recent was the decayed mean of the user's dominant share at since, and share has been that share from then on.
	recent, share float64
	since         structs.Time
}

func (h holder) account() *account {
	q := h.queue
	if q.accounts[h.user] == nil {
		q.accounts[h.user] = &account{queue: q, user: h.user}
		if q.isRanked {
			q.accounts[h.user].takeable = newTree(leastMissed)
		}
	}
	return q.accounts[h.user]
}

func decay(age structs.Duration) float64 { return math.Exp2(-float64(max(age, 0)) / float64(halfLife)) }

func (u *account) recentAt(now structs.Time) float64 {
	return u.share + (u.recent-u.share)*decay(now.Sub(u.since))
}

// noteUse ends a pass.
func (s *Scheduler) noteUse(now structs.Time) {
	for u := range s.changedUse {
		u.recent, u.share, u.since = u.recentAt(now), u.used.DominantShare(u.queue.capacity), now
	}
	clear(s.changedUse)
}

// Recall counts what a container has had so far as its user's recent use. A new leader calls it for each one on record. c may be nil.
func (s *Scheduler) Recall(c *structs.Container, now structs.Time) {
	if c == nil || s.queues[c.Queue] == nil {
		return
	}
	u := holder{queue: s.queues[c.Queue], user: c.User}.account()
	weight := decay(now.Sub(cmp.Or(c.EndedAt, now))) - decay(now.Sub(c.CreatedAt))
	u.recent, u.since = u.recent+weight*c.Quantity().DominantShare(s.capacityOf(u.queue)), now
}

func (s *Scheduler) pruneAccounts(now structs.Time) {
	for _, q := range s.queues {
		maps.DeleteFunc(q.accounts, func(_ string, u *account) bool {
			return u.used.IsZero() && !s.changedUse[u] && u.recentAt(now) < forgotten
		})
	}
}

// standing is how far a priority counts against other users of the queue.
func (s *Scheduler) standing(q *queue, priority int) int {
	if s.firstFormat {
		return priority
	}
	return max(-q.MaxPriority, min(priority, q.MaxPriority))
}

// seniority compares two asks of one leaf by what their owners said: priority, then fleets before jobs.
func (s *Scheduler) seniority(a, b *ask) int {
	if a.user == b.user {
		return bySettings(a, b, a.app.Priority, b.app.Priority)
	}
	return bySettings(a, b, s.standing(a.queue, a.app.Priority), s.standing(b.queue, b.app.Priority))
}

func bySettings(a, b *ask, aPriority, bPriority int) int {
	return cmp.Or(cmp.Compare(bPriority, aPriority), structs.FalseFirst(a.app.Kind != structs.Fleet, b.app.Kind != structs.Fleet))
}

func oldestFirst(a, b *ask) int {
	return cmp.Or(
		cmp.Compare(a.app.CreateIndex, b.app.CreateIndex), cmp.Compare(a.application, b.application),
		cmp.Compare(a.Priority, b.Priority), cmp.Compare(a.ID, b.ID),
	)
}

// precedence orders the asks of one line.
func precedence(a, b *ask) int {
	if order := bySettings(a, b, a.app.Priority, b.app.Priority); order != 0 {
		return order
	}
	if q := a.queue; q.Order == structs.Fair {
		if order := cmp.Compare(q.byApplication[a.application].DominantShare(q.capacity), q.byApplication[b.application].DominantShare(q.capacity)); order != 0 {
			return order
		}
	}
	return oldestFirst(a, b)
}

// line holds one user's asks in a leaf that the current pass has yet to give up on, in order.
type line struct {
	asks   []*ask
	recent float64
}

// enter puts an ask at the end of its user's line, or of the only one if all share that.
func (q *queue) enter(a *ask, shared bool, now structs.Time) {
	key := a.user
	if shared {
		key = ""
	}
	if q.lines == nil {
		q.lines = map[string]*line{}
	}
	if q.lines[key] == nil {
		q.lines[key] = &line{recent: a.account().recentAt(now)}
	}
	a.line = q.lines[key]
	a.line.asks = append(a.line.asks, a)
	q.countInLine(+1)
}

// leaveLine is for the ask at the head of its line.
func (a *ask) leaveLine() {
	a.line.asks = a.line.asks[1:]
	a.queue.countInLine(-1)
}

// moveBack is for an application whose share has grown, and whose asks are together at the head.
func (l *line) moveBack(app *application) {
	own := 0
	for own < len(l.asks) && l.asks[own].app == app {
		own++
	}
	for i := own - 1; i >= 0; i-- {
		moving := l.asks[i]
		ahead, _ := slices.BinarySearchFunc(l.asks[i+1:], moving, precedence)
		copy(l.asks[i:], l.asks[i+1:i+1+ahead])
		l.asks[i+ahead] = moving
	}
}

// nextInLeaf picks among the heads of the users' lines.
func (s *Scheduler) nextInLeaf(q *queue) (best *ask) {
	served := func(a *ask) float64 {
		if q.Order != structs.Fair {
			return 0
		}
		return q.byUser[a.user].DominantShare(q.capacity) + recentWeight*a.line.recent
	}
	for _, l := range q.lines {
		if len(l.asks) == 0 {
			continue
		}
		if a := l.asks[0]; best == nil || cmp.Or(s.seniority(a, best), cmp.Compare(served(a), served(best)), oldestFirst(a, best)) < 0 {
			best = a
		}
	}
	return best
}

// nextVictim returns the leaf's least missed alloc after those tried, or nil. Among equals, the user who has most gives.
func (s *Scheduler) nextVictim(q *queue, tried map[*account]*alloc) (best *alloc) {
	kept := func(t *alloc) float64 {
		if u := t.account(); !s.firstFormat {
			return u.used.Minus(u.going).DominantShare(q.capacity)
		}
		return 0
	}
	if !q.isRanked {
		s.rankTakeable(q)
	}
	for _, u := range q.accounts {
		t := u.takeableAfter(tried[u])
		if t != nil && (best == nil || cmp.Or(
			byWorth(t, best, s.standing(q, t.priority), s.standing(q, best.priority)), cmp.Compare(kept(best), kept(t)), newestFirst(t, best),
		) < 0) {
			best = t
		}
	}
	return best
}

// rankTakeable orders a leaf's allocs for preemption. Most leaves never need that, and it would slow each placement.
func (s *Scheduler) rankTakeable(q *queue) {
	q.isRanked = true
	for _, u := range q.accounts {
		u.takeable = newTree(leastMissed)
	}
	for _, t := range s.allocs {
		if t.queue == q && !t.going {
			t.setTakeable(true)
		}
	}
}

func (t *alloc) setTakeable(takeable bool) {
	switch ranked := t.account().takeable; {
	case ranked == nil || t.container == nil:
	case takeable:
		ranked.Set(t)
	default:
		ranked.Delete(t)
	}
}

// takeableAfter returns the next alloc in the order of preemption, or the first if last is nil.
func (u *account) takeableAfter(last *alloc) (next *alloc) {
	if last == nil {
		next, _ = u.takeable.Min()
		return next
	}
	u.takeable.Ascend(last, func(t *alloc) bool {
		if t != last {
			next = t
		}
		return next == nil
	})
	return next
}
