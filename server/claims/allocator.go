// Package claims is the leader's side of claims: it picks a container for each
// request, commits the offers in batches, and withdraws those that go unanswered.
//
// An Allocator serves one term as leader, and keeps nothing that the next needs. The state
// says by its key how far each request has come, so a caller just asks again.
package claims

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/internal/dirty"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

const (
	maxRequests = 16384
	// A round ends at either bound. The second keeps it within one log entry.
	maxOffers     = 512
	maxRoundBytes = fsm.MaxCommandBytes / 2
	maxOfferBytes = fsm.MaxCommandBytes / 8
	// reviewEvery is how often the clock and the nodes' streams are looked at, while anything waits.
	reviewEvery = 25 * time.Millisecond
)

// Allocator matches requests with containers.
type Allocator struct {
	// OnDemand, if it is set before Run, is told after each plan how many claims wait for each fleet that has a buffer.
	OnDemand func(waiting map[string]int)

	state   func() *fsm.State
	reaches func(node string) bool
	woken   dirty.Signal

	mu sync.Mutex
	// changed holds the containers that the pool is behind on.
	changed  map[string]structs.Identity
	arrivals []*Request
	open     int

	// Only Run's goroutine touches the rest.
	pool pool
	// asked holds the fleets that a claim has named, and "" if one has named none. Only theirs are in the pool, of the containers that are no games.
	asked map[string]bool
	// requests are in order of arrival.
	requests []*Request
	offers   offers
	// refused has when each fleet last had nothing for a claim.
	refused map[string]time.Time
}

// NewAllocator returns an allocator over the latest state. Every later change must reach Observe.
// reaches says whether a node is following its assignments.
func NewAllocator(state func() *fsm.State, reaches func(node string) bool) *Allocator {
	return &Allocator{
		state: state, reaches: reaches, woken: dirty.NewSignal(),
		changed: map[string]structs.Identity{}, pool: pool{}, asked: map[string]bool{}, offers: newOffers(), refused: map[string]time.Time{},
	}
}

// Observe notes the containers that have changed. It does not block.
func (d *Allocator) Observe(changes []fsm.Change) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, change := range changes {
		if c, ok := change.(fsm.RowChange[structs.Container]); ok && c.Row().Started() {
			d.changed[c.Row().ID] = c.Row().Identity
			d.woken.Raise()
		}
	}
}

// Claim returns the game server once its keeper has accepted, or an error of kind NoneFree if none
// is free. A selector that names no fleet looks in those that mayClaim allows.
func (d *Allocator) Claim(ctx context.Context, q *wire.ClaimRequest, mayClaim func(fleet string) bool) (*structs.GameServer, error) {
	r, err := d.Ask(ctx, q, mayClaim, time.Now())
	if err != nil {
		return nil, err
	}
	select {
	case <-r.done:
		return r.server, r.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Ask is Claim without the wait.
func (d *Allocator) Ask(ctx context.Context, q *wire.ClaimRequest, mayClaim func(fleet string) bool, now time.Time) (*Request, error) {
	r, err := newRequest(ctx, q, mayClaim, now)
	if err != nil {
		return nil, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.open == maxRequests {
		return nil, structs.Errorf(structs.Overloaded, "%d claims are waiting already; try again later", maxRequests)
	}
	d.arrivals, d.open = append(d.arrivals, r), d.open+1
	d.woken.Raise()
	return r, nil
}

// Run keeps one round in flight, until ctx ends. The requests that arrive meanwhile make up the next.
// commit returns once the round is applied or has failed; the allocator learns which from the state.
func (d *Allocator) Run(ctx context.Context, commit func(*wire.ClaimRound)) {
	d.LoadPool(time.Now())
	for {
		var review <-chan time.Time
		if round := d.Plan(time.Now()); len(round.Offers)+len(round.Withdrawals) > 0 {
			commit(round)
			d.woken.Raise()
		} else if d.Waiting() {
			review = time.After(reviewEvery)
		}
		select {
		case <-d.woken:
		case <-review:
		case <-ctx.Done():
			return
		}
	}
}

// Waiting reports whether the next plan may differ by time alone.
func (d *Allocator) Waiting() bool { return len(d.requests)+len(d.refused) > 0 || d.offers.awaited() }

// LoadPool comes before the first plan. Run calls it, Plan and Waiting; a simulation does so in its place.
func (d *Allocator) LoadPool(now time.Time) {
	state := d.state()
	for _, app := range state.Applications() {
		for _, c := range state.LiveContainers(app.Name) {
			if c.Process.GameStatus != nil || c.Claim != nil {
				d.refreshPool(state, c.Identity, now)
			}
		}
	}
}

// widenPool adds the containers that are no games, of a fleet or with "" of all. Most of those are never claimed.
func (d *Allocator) widenPool(state *fsm.State, fleet string, now time.Time) {
	if d.asked[fleet] || d.asked[""] || fleet != "" && state.Application(fleet) == nil {
		return
	}
	maps.DeleteFunc(d.asked, func(name string, _ bool) bool { return state.Application(name) == nil })
	d.asked[fleet] = true
	for _, app := range state.Applications() {
		if app.Name != fleet && (fleet != "" || d.asked[app.Name]) {
			continue
		}
		for _, c := range state.LiveContainers(app.Name) {
			if c.Process.GameStatus == nil {
				d.refreshPool(state, c.Identity, now)
			}
		}
	}
}

// Plan answers the requests that can be answered, and picks a container for the others.
func (d *Allocator) Plan(now time.Time) *wire.ClaimRound {
	d.mu.Lock()
	changed := d.changed
	d.requests, d.arrivals, d.changed = append(d.requests, d.arrivals...), nil, map[string]structs.Identity{}
	d.mu.Unlock()
	p := &pass{Allocator: d, state: d.state(), now: now, keys: map[string]bool{}, waiting: map[string]int{}}
	for _, c := range changed {
		d.refreshPool(p.state, c, now)
	}
	p.round.Withdrawals = d.offers.overdue(now)
	d.requests = slices.DeleteFunc(d.requests, p.serve)
	p.publishDemand()
	d.mu.Lock()
	defer d.mu.Unlock()
	d.open = len(d.requests) + len(d.arrivals)
	return &p.round
}

func (d *Allocator) refreshPool(state *fsm.State, id structs.Identity, now time.Time) {
	var (
		s     *server
		offer *structs.ClaimOffer
	)
	if c := state.Container(id.ID); c != nil {
		offer = c.Claim.Pending()
		pooled := c.Process.GameStatus != nil || d.asked[c.Application] || d.asked[""]
		if app := state.Application(c.Application); pooled && c.Phase() == structs.PhaseRunning && app != nil && app.Kind == structs.Fleet {
			s = &server{container: c}
		}
	}
	if offer != nil && s != nil {
		s = s.assume(offer.GameOffer)
	}
	d.offers.note(id, offer, now)
	d.pool.put(id, s)
}

// assume returns the server as it will be once it has accepted, or nil if it will not.
func (s *server) assume(offer structs.GameOffer) *server {
	accepted := *s.view()
	if accepted.Accept(offer, 0) != nil {
		return nil
	}
	return &server{container: s.container, seen: &accepted, offered: true}
}

// answerTimeout is how long a keeper has to answer an offer. It is far more than a busy
// node takes, since a server that accepted too late has to be replaced.
const answerTimeout = 3 * time.Second

type pending struct {
	claimID, node string
	due           time.Time
}

// offers times the offers that keepers have yet to answer, by container.
type offers struct {
	open, withdrawn map[string]pending
	// doubts counts each node's withdrawn offers. Until it has answered those, it gets no more.
	doubts map[string]int
}

func newOffers() offers {
	return offers{open: map[string]pending{}, withdrawn: map[string]pending{}, doubts: map[string]int{}}
}

// note takes in a container's offer, which may be nil.
func (o offers) note(c structs.Identity, offer *structs.ClaimOffer, now time.Time) {
	if was, doubted := o.withdrawn[c.ID]; doubted {
		delete(o.withdrawn, c.ID)
		if o.doubts[was.node]--; o.doubts[was.node] == 0 {
			delete(o.doubts, was.node)
		}
	}
	switch {
	case offer == nil:
		delete(o.open, c.ID)
	case offer.Withdrawn:
		delete(o.open, c.ID)
		o.withdrawn[c.ID] = pending{node: c.Node}
		o.doubts[c.Node]++
	case o.open[c.ID].claimID != offer.ClaimID:
		o.open[c.ID] = pending{claimID: offer.ClaimID, due: now.Add(answerTimeout)}
	}
}

func (o offers) awaited() bool { return len(o.open) > 0 }

// overdue returns the ClaimIDs of some of the offers that have waited too long.
func (o offers) overdue(now time.Time) (claimIDs []string) {
	for _, offer := range o.open {
		if now.After(offer.due) && len(claimIDs) < maxOffers {
			claimIDs = append(claimIDs, offer.claimID)
		}
	}
	return claimIDs
}
