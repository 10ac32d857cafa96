// Package scheduler shares workers among queues and matches asks with them.
//
// It is a pure model, for one goroutine, with no clock of its own. The caller tells
// it of each change, from one consistent state: queues, then workers, containers and
// applications. Schedule counts on its proposals at once, so afterwards the caller
// sets again, from the real state, each worker, container and application that they name.
package scheduler

import (
	"cmp"
	"container/list"
	"maps"
	"slices"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// Scheduler holds the queues, the workers, what runs on them and what waits.
type Scheduler struct {
	newID func(application string) string

	root   *queue
	queues map[string]*queue

	nodes    map[string]*node
	capacity structs.Quantity
	// firstFormat keeps to the rules from before users and counted resources had shares.
	firstFormat bool
	// scopes caches sets of nodes until the next survey, or until a node or a queue is another.
	scopes map[string]*scope
	// recent holds the nodes in the order of their last change, which clock counts.
	recent list.List
	clock  uint64
	views  map[string]*view

	allocs map[string]*alloc
	// ranks holds the allocs of each gang.
	ranks map[string]map[string]*alloc
	// victims holds the allocs that are chosen for preemption and not yet told to stop.
	victims map[string]*alloc
	// clearing counts, for each node that has any, the allocs that are on their way out.
	clearing map[*node]int

	// waiting holds the applications that lack containers or have a reason on record.
	waiting      map[string]*application
	reservations []*reservation
	// holds has the oldest first.
	holds []*hold
	// changedUse holds the accounts whose room has changed since the last pass.
	changedUse map[*account]bool
	// nextSurvey is when a pass may again do the work that grows with the cluster.
	nextSurvey structs.Time
}

// New returns an empty scheduler that names containers with newID.
func New(newID func(application string) string) *Scheduler {
	root := newQueue(nil)
	return &Scheduler{
		newID: newID, root: root, queues: map[string]*queue{"": root}, nodes: map[string]*node{}, views: map[string]*view{},
		allocs: map[string]*alloc{}, victims: map[string]*alloc{}, clearing: map[*node]int{}, waiting: map[string]*application{},
		scopes: map[string]*scope{}, ranks: map[string]map[string]*alloc{}, changedUse: map[*account]bool{},
	}
}

// SetFormat tells it the cluster's.
func (s *Scheduler) SetFormat(format int) {
	if first := format < structs.Format2; first != s.firstFormat {
		s.firstFormat = first
		clear(s.scopes)
	}
}

var none structs.Quantity

// tally adds to an entry of a map, and drops one that comes to nothing.
func tally(sums map[string]structs.Quantity, key string, amount structs.Quantity) {
	if sums[key] = sums[key].Plus(amount); sums[key].IsZero() {
		delete(sums, key)
	}
}

func count[K comparable](counts map[K]int, key K, n int) {
	if counts[key] += n; counts[key] == 0 {
		delete(counts, key)
	}
}

// surveyEvery spaces the work that grows with the cluster: looking for victims where
// there were none, and bringing reasons up to date. Neither is done unless something has changed.
const surveyEvery = structs.Second

// pass is one call of Schedule.
type pass struct {
	*Scheduler
	now    structs.Time
	round  *wire.Round
	survey bool
	wakeAt structs.Time
	// overtaken holds some of the asks that came first and found no room.
	overtaken []*ask
	// passedOver holds the gangs that came first, found no room, and have no hold.
	passedOver []*ask
	// soft is at least the number of soft reservations, and chosen that of this pass's victims.
	soft, chosen int
}

// Schedule adds to a round as many placements, preemptions and changed
// reasons for waiting as it takes, and counts on the removals that are in it. It returns when to call it again even if nothing changes, or 0.
func (s *Scheduler) Schedule(now structs.Time, round *wire.Round) (wakeAt structs.Time) {
	p := &pass{Scheduler: s, now: now, round: round, survey: now >= s.nextSurvey || now.Add(surveyEvery) < s.nextSurvey}
	if p.survey {
		s.nextSurvey = now.Add(surveyEvery)
		s.pruneViews()
		s.pruneAccounts(now)
		clear(s.scopes)
	}
	s.setBounds(s.root)
	defer s.noteUse(now)
	apps := slices.SortedFunc(maps.Values(s.waiting), func(a, b *application) int { return cmp.Compare(a.Name, b.Name) })

	p.expectRemovals()
	p.redeem()
	p.redeemHolds()
	p.lineUp(apps)
	for s.root.inLine > 0 && !p.full() {
		p.serve(s.next(s.root))
	}
	if p.full() {
		return now
	}
	p.settleVictims()
	p.explainAll(apps)
	return p.wakeAt
}

func (p *pass) full() bool { return len(p.round.Placements) >= wire.MaxPlacements }

func (p *pass) wake(at structs.Time) {
	if p.wakeAt == 0 || at < p.wakeAt {
		p.wakeAt = at
	}
}

func (p *pass) lineUp(apps []*application) {
	for _, q := range p.queues {
		q.lines, q.inLine = nil, 0
	}
	for _, app := range apps {
		for _, a := range app.asks {
			if soft(a.reservations) != nil {
				p.soft++
			}
			if a.noHold = a.noHold && !p.survey; a.Count > 0 {
				a.queue.enter(a, p.firstFormat, p.now)
			}
		}
	}
	for _, q := range p.queues {
		for _, l := range q.lines {
			slices.SortFunc(l.asks, precedence)
		}
	}
}

func (q *queue) countInLine(n int) {
	for ; q != nil; q = q.parent {
		q.inLine += n
	}
}

// serve places one container, or a whole gang, for the ask at the head of its line, or gives up on it for this pass.
func (p *pass) serve(a *ask) {
	if a.Gang {
		p.serveGang(a)
		a.leaveLine()
		return
	}
	n := p.nodeFor(a)
	if n != nil {
		p.trim(a, max(len(a.reservations)-1, 0))
		p.place(a, n)
	} else if p.reclaim(a); len(a.reservations) == 0 && len(p.overtaken) < maxOvertaken && p.mayGrow(a) {
		p.overtaken = append(p.overtaken, a)
	}
	if n == nil || a.Count == 0 {
		a.leaveLine()
	}
	if n != nil && a.queue.Order == structs.Fair {
		a.line.moveBack(a.app)
	}
}

func (p *pass) nodeFor(a *ask) *node {
	for p.mayGrow(a) {
		n := p.best(a.view)
		if n == nil {
			if n = p.backfill(a); n == nil {
				return p.displace(a)
			}
			return n
		}
		if !p.keepForEarlier(a, n) {
			return n
		}
	}
	return nil
}

// keepForEarlier reports whether it has kept room for an ask that came before a, which was about to get the node.
func (p *pass) keepForEarlier(a *ask, n *node) bool {
	return p.holdForPassedOver(a, n) || p.reserveForOvertaken(n)
}

func (p *pass) place(a *ask, n *node) {
	placement := wire.Placement{
		Container: p.newID(a.application), Application: a.application, Generation: a.app.Generation, Node: n.worker.Node, Ask: a.ID, Master: a.master,
		Revision: a.Revision, Want: a.Want, Size: a.Need.Resources,
	}
	if a.Count--; len(a.Indexes) > 0 {
		placement.Index, a.Indexes = a.Indexes[0], a.Indexes[1:]
	}
	p.round.Placements = append(p.round.Placements, placement)
	n.worker = new(*n.worker)
	p.house(&alloc{
		holder: a.holder, id: placement.Container, node: n, lease: new(n.worker.Grant(a.Need)),
		finite: isFinite(a.app.Application, a.master), timeLimit: a.app.TimeLimit,
	})
}
