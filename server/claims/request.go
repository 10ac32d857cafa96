package claims

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

const (
	// trying is how long past its wait a request goes on, while there are servers that would do but have not accepted.
	trying = time.Duration(wire.ClaimTimeout) - 2*answerTimeout
	// retryAfter keeps a request from a container that has refused it, for a reason that the leader cannot see.
	retryAfter = 250 * time.Millisecond
)

// ErrSpilled is for a key that no container here may have.
var ErrSpilled = structs.Errorf(structs.Conflict, "the claim's key is with a peer")

// Request is a claim that an allocator has taken on.
type Request struct {
	*wire.ClaimRequest
	ctx      context.Context
	mayClaim func(fleet string) bool
	key      string
	// bytes is the most that its offer adds to a round.
	bytes    int
	deadline time.Time
	// tried says when each container was last offered to it.
	tried map[string]time.Time

	done   chan struct{}
	server *structs.GameServer
	err    error
}

func newRequest(ctx context.Context, q *wire.ClaimRequest, mayClaim func(string) bool, now time.Time) (*Request, error) {
	encoded, err := structs.Stored.Marshal(&q.GameRequest)
	if err == nil && len(encoded) > maxOfferBytes {
		err = structs.Errorf(structs.TooLarge, "the claim's selectors and changes take %d bytes; the limit is %d", len(encoded), maxOfferBytes)
	}
	return &Request{
		ClaimRequest: q, ctx: ctx, mayClaim: mayClaim, key: q.ScopedKey(), bytes: len(encoded),
		deadline: now.Add(q.Wait.Std()), tried: map[string]time.Time{}, done: make(chan struct{}),
	}, err
}

// Answer returns the game server, or why there is none. Both are nil while the request waits.
func (r *Request) Answer() (*structs.GameServer, error) {
	select {
	case <-r.done:
		return r.server, r.err
	default:
		return nil, nil
	}
}

// pass is one look at all the requests.
type pass struct {
	*Allocator
	state   *fsm.State
	now     time.Time
	round   wire.ClaimRound
	keys    map[string]bool
	bytes   int
	tallies map[string]string
	waiting map[string]int
}

// serve takes a request one step further, and reports whether that was its last.
func (p *pass) serve(r *Request) (over bool) {
	if r.ctx.Err() != nil {
		return true
	}
	switch c := p.state.ContainerByKey(r.key); {
	case c != nil && slices.Contains(c.Claim.Keys, r.key) && c.SilentSince != 0:
		if p.now.Before(r.deadline) {
			return false
		}
		r.err = structs.Errorf(structs.Unavailable, "the claim's key has %s, on node %s, which is silent, so its match may or may not be running; "+
			"ask again later, or `muster release %s` frees the key", c.ID, c.Node, c.Claim.ID)
	case c != nil && slices.Contains(c.Claim.Keys, r.key):
		r.server = p.state.GameServer(c)
	case p.state.Spill(r.key) != nil:
		r.err = ErrSpilled
	case c != nil || p.keys[r.key] || len(p.round.Offers) == maxOffers || p.bytes > maxRoundBytes:
		return false
	default:
		if r.err = p.seek(r); r.err == nil {
			return false
		}
	}
	close(r.done)
	return true
}

// seek makes the request an offer, leaves it to wait, or returns why it must end.
func (p *pass) seek(r *Request) error {
	s, selector, promising := p.pick(r)
	if !promising {
		p.want(r)
	}
	switch {
	case promising && p.now.After(r.deadline.Add(trying)):
		return structs.Errorf(structs.Overloaded, "%s has servers that would do, but none accepted in time; see `muster members`", r.scope())
	case s != nil && !s.offered:
		p.offer(r, s, selector)
		return nil
	case promising || p.now.Before(r.deadline):
		return nil
	}
	advice := "wait for one, or make the fleet or its buffer larger"
	if f := p.pool[r.Fleet]; f != nil && f.count[false] > 0 {
		advice = "none that is ready matches its selectors and has room for its changes, so check those"
	}
	return structs.Errorf(structs.NoneFree, "%s has no server free for this claim%s; %s", r.scope(), p.tally(r.Fleet), advice)
}

// pick returns the best server whose keeper can be asked. That may be a match that is still answering
// another request, and the caller then waits its turn. promising says whether any would do at all.
func (p *pass) pick(r *Request) (_ *server, _ structs.GameSelector, promising bool) {
	for _, selector := range r.Selectors {
		var busy *server
		p.widenPool(p.state, selector.Fleet, p.now)
		for s := range p.pool.matching(&r.GameRequest, selector, r.mayClaim) {
			switch c := s.container.Identity; {
			case p.offers.doubts[c.Node] > 0 || !p.reaches(c.Node) || p.now.Sub(r.tried[c.ID]) < retryAfter:
				promising = true
			case !s.offered:
				return s, selector, true
			default:
				busy = s
			}
		}
		if busy != nil {
			return busy, selector, true
		}
	}
	return nil, structs.GameSelector{}, promising
}

func (p *pass) offer(r *Request, s *server, selector structs.GameSelector) {
	c := s.container.Identity
	offer := structs.GameOffer{ClaimID: structs.NewClaimID(c.ID), TTL: r.TTL, Selector: selector, Patch: r.Patch}
	p.round.Offers = append(p.round.Offers, structs.ClaimOffer{GameOffer: offer, Container: c.ID, Key: r.key})
	p.keys[r.key], p.bytes, r.tried[c.ID] = true, p.bytes+r.bytes, p.now
	p.pool.put(c, s.assume(offer))
	delete(p.refused, c.Application)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.changed[c.ID] = c // the state machine may refuse what has just been assumed
}

func (r *Request) scope() string {
	if r.Fleet == "" {
		return "the cluster"
	}
	return fmt.Sprintf("fleet %q", r.Fleet)
}

// tally counts a fleet's servers for a refusal. The pool lacks those that drain, so it looks at each, once in a pass.
func (p *pass) tally(name string) string {
	if known, ok := p.tallies[name]; ok || name == "" {
		return known
	}
	var ready, claimed, draining int
	if f := p.pool[name]; f != nil {
		ready = f.count[false]
	}
	for _, c := range p.state.LiveContainers(name) {
		if c.Claim != nil {
			claimed++
		}
		if c.Drain != nil {
			draining++
		}
	}
	tally := fmt.Sprintf(" (%d ready, %d claimed)", ready, claimed)
	if draining > 0 {
		tally = fmt.Sprintf(" (%d ready, %d claimed, %d draining; one that drains takes no new claim)", ready, claimed, draining)
	}
	if p.tallies == nil {
		p.tallies = map[string]string{}
	}
	p.tallies[name] = tally
	return tally
}
