package peering

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/server/claims"
	"github.com/muster-cluster/muster/server/consensus"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// This is the side of a spill that has the servers. An attempt gets one at most, since it is a key like any
// other. It is refused only once the log says so, and then no copy of it that is still on its way can get one.

const maxAttemptBytes = 64

func (k *link) answer(ctx context.Context, c *call) (r reply, err error) {
	switch {
	case slices.ContainsFunc(append(c.Settle, c.Attempt), func(attempt string) bool { return len(attempt) > maxAttemptBytes }):
		err = errors.New("an attempt's name is too long")
	case c.Attempt != "":
		return k.grant(ctx, c)
	case c.Settle != nil:
		r.Refused, err = k.refuse(ctx, c.Settle)
	case c.Release != "":
		r.Stood, err = k.release(ctx, c.Release)
	default:
		err = errors.New("it does not know this call; upgrade its servers")
	}
	return r, err
}

func (k *link) callOf(attempt string) string { return structs.PeerCall(k.trustDomain, attempt) }

func (k *link) keyOfAttempt(attempt string) string {
	return (&wire.ClaimRequest{Call: k.callOf(attempt)}).ScopedKey()
}

func (k *link) grant(ctx context.Context, c *call) (r reply, err error) {
	q, mayClaim, err := k.admitClaim(c)
	if err == nil {
		seeking, cancel := context.WithTimeout(ctx, callTimeout/2)
		defer cancel()
		if r.Server, err = k.cfg.Claims.Claim(seeking, q, mayClaim); err == nil {
			return r, nil
		}
	}
	r.Why = err.Error()
	// An offer may be on its way still. A request that no fleet suits waits for its outcome, and makes no other.
	outcome := &wire.ClaimRequest{Call: k.callOf(c.Attempt)}
	outcome.Selectors = []structs.GameSelector{{}}
	for r.Server == nil {
		if k.FSM.State().ContainerByKey(outcome.ScopedKey()) != nil {
			r.Server, err = k.cfg.Claims.Claim(ctx, outcome, func(string) bool { return false })
			if err != nil && structs.CodeOf(err) != structs.NoneFree && !errors.Is(err, claims.ErrSpilled) {
				return r, err
			}
		}
		if r.Server == nil {
			if r.Refused, err = k.refuse(ctx, []string{c.Attempt}); err != nil || len(r.Refused) > 0 {
				return r, err
			}
		}
	}
	return r, nil
}

// admitClaim keeps a request to the fleets that are open to the peer, and that will end its claim in time.
func (k *link) admitClaim(c *call) (*wire.ClaimRequest, func(string) bool, error) {
	var sent wire.ClaimRequest
	if c.Claim == nil {
		return nil, nil, errors.New("it holds no claim for the key")
	} else if err := structs.Stored.Unmarshal(c.Claim, &sent); err != nil {
		return nil, nil, errors.New("it cannot read the claim; upgrade its servers")
	}
	q, state := &wire.ClaimRequest{Call: k.callOf(c.Attempt), TTL: sent.TTL, GameRequest: sent.GameRequest}, k.FSM.State()
	if err := q.Normalize(); err != nil {
		return nil, nil, err
	}
	why := "it has opened no such fleet to this cluster"
	fleets := slices.DeleteFunc(state.FleetsOpenTo(k.name), func(name string) bool {
		if !slices.Contains(c.Fleets, name) {
			return true
		} else if q.TTL == 0 && !state.EndsEveryClaim(name) {
			why = fmt.Sprintf("its fleet %q has no claim_ttl, which a claim that spills needs", name)
			return true
		}
		return false
	})
	if q.Selectors = slices.DeleteFunc(q.Selectors, func(s structs.GameSelector) bool { return s.Fleet != "" && !slices.Contains(fleets, s.Fleet) }); len(q.Selectors) == 0 || len(fleets) == 0 {
		return nil, nil, errors.New(why)
	} else if len(fleets) == 1 { // so that a refusal names it, and wakes it
		q.Fleet = fleets[0]
		for i := range q.Selectors {
			q.Selectors[i].Fleet = q.Fleet
		}
	}
	return q, func(fleet string) bool { return slices.Contains(fleets, fleet) }, nil
}

// refuse returns those of the attempts that have no container, and now never will.
func (k *link) refuse(ctx context.Context, attempts []string) (refused []string, _ error) {
	state := k.FSM.State()
	attempts = slices.DeleteFunc(slices.Clone(attempts), func(attempt string) bool {
		return state.ContainerByKey(k.keyOfAttempt(attempt)) != nil
	})
	if len(attempts) == 0 {
		return nil, ctx.Err()
	}
	records := structs.Each(attempts, func(attempt string) structs.Spill {
		return structs.Spill{Key: k.keyOfAttempt(attempt), PeeringID: k.id}
	})
	stored, err := consensus.Decide(ctx, k.Term, fsm.AddSpills, &records)
	for i, isStored := range stored {
		if isStored {
			refused = append(refused, attempts[i])
		}
	}
	return refused, err
}

// release ends a claim only if the peer has a part in it.
func (k *link) release(ctx context.Context, claimID string) (stood bool, _ error) {
	if err := k.Confirm(ctx); err != nil {
		return false, err
	}
	c := k.FSM.State().Container(structs.ClaimedContainer(claimID))
	if c == nil || !slices.ContainsFunc(c.Claim.Standing(), func(key string) bool { return strings.HasPrefix(key, k.keyOfAttempt("")) }) {
		return false, nil
	}
	return consensus.Decide(ctx, k.Term, fsm.Release, &structs.Named{Name: claimID})
}
