package peering

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/server/claims"
	"github.com/muster-cluster/muster/server/consensus"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// This is the side of a spill that was asked. It commits which peer it is asking before it asks, and that record
// goes only once the peer has refused for certain. Meanwhile no container here, and no other peer, can have the key.

// linkPatience is how long a claim waits for a link that an election has broken.
const linkPatience = 3 * time.Second

// Claimant is a caller's claim, with its rights.
type Claimant struct {
	*wire.ClaimRequest
	// Here makes it in this cluster.
	Here func(context.Context, *wire.ClaimRequest) (*structs.GameServer, error)
	// MayClaim is for a peer's fleets.
	MayClaim func(fleet string) bool
}

// Claim returns the server that the key has, wherever that is, or else one here, or else one of a peer's.
func (l *Leader) Claim(ctx context.Context, c Claimant) (*structs.GameServer, error) {
	peers, err := l.peersFor(&c)
	if err != nil {
		return nil, err
	}
	for {
		if g, err := l.recall(ctx, c); g != nil || err != nil {
			return g, err
		}
		g, err := c.Here(ctx, c.ClaimRequest)
		if code := structs.CodeOf(err); !errors.Is(err, claims.ErrSpilled) && len(peers) > 0 && slices.Contains([]structs.Code{structs.NoneFree, structs.Overloaded, structs.NotFound}, code) {
			g, err = l.spill(ctx, c, peers, err)
		}
		if !errors.Is(err, claims.ErrSpilled) {
			return g, err
		}
		c.ClaimRequest = new(*c.ClaimRequest) // another request with the key has come between
		c.Wait = 0
	}
}

// peersFor checks a claim that may spill, whether or not it will have to, and gives it its TTL.
func (l *Leader) peersFor(c *Claimant) (peers []*structs.Peering, _ error) {
	if !c.MaySpill() {
		return nil, nil
	}
	state := l.FSM.State()
	c.ClaimRequest = new(*c.ClaimRequest)
	if c.SpillToAny != nil {
		peers = slices.DeleteFunc(state.Peerings(), func(p *structs.Peering) bool { return !structs.HasPairs(p.Meta, c.SpillToAny.Meta) })
		slices.SortStableFunc(peers, func(a, b *structs.Peering) int { return cmp.Compare(l.peer(a.ID).roundTrip, l.peer(b.ID).roundTrip) })
		if len(peers) == 0 {
			return nil, structs.Errorf(structs.Invalid, "multiClusterSetting is enabled, but this cluster has no peer that it selects; leave it out, or see `muster peering list`")
		}
		return peers, nil
	}
	for _, name := range c.Spill {
		if p := state.Peering(name); p != nil {
			peers = append(peers, p)
		} else if key := c.ScopedKey(); state.Spill(key) == nil && state.ContainerByKey(key) == nil { // a repeat still finds its outcome
			return nil, structs.Errorf(structs.Invalid, "there is no peer %q to spill to; `muster peering list` lists them", name)
		}
	}
	if c.TTL = cmp.Or(c.TTL, state.ClaimTTL(c.Fleet)); c.TTL == 0 {
		return nil, structs.Errorf(structs.Invalid, "a claim that may spill needs a TTL, which ends it if a reply is lost; give one, or set claim_ttl in fleet %q", c.Fleet)
	}
	return peers, nil
}

// recall asks the peer that has the key, if one has. It returns nothing once the key is free.
func (l *Leader) recall(ctx context.Context, c Claimant) (*structs.GameServer, error) {
	key := c.ScopedKey()
	if l.FSM.State().Spill(key) == nil {
		return nil, nil
	} else if c.Fleet != "" && !c.MayClaim(c.Fleet) {
		return nil, structs.Errorf(structs.Denied, "Permission denied: the key is with a peer's fleet %q, which takes the right to write that service", c.Fleet)
	}
	unlock, err := l.keys.lock(ctx, key)
	if err != nil {
		return nil, err
	}
	defer unlock()
	spill := l.FSM.State().Spill(key)
	switch {
	case spill == nil:
		return nil, nil
	case !l.FSM.State().PeeringByID(spill.PeeringID).Stands():
		return nil, structs.Errorf(structs.Conflict, "the outcome is unknown: the key went to peer %s, and that peering has ended. "+
			"The key is free once its TTL of %s has passed; until then use another", spill.Peer, spill.TTL)
	}
	k := l.awaitLink(ctx, spill.PeeringID, time.Now().Add(linkPatience))
	if k == nil {
		return nil, unknown(spill, errors.New("there is no link to it"))
	}
	g, _, err := k.attempt(ctx, spill, call{})
	return g, err
}

func unknown(spill *structs.Spill, cause error) error {
	spilledClaims.WithLabelValues("unknown").Inc()
	return structs.Errorf(structs.Unavailable, "the outcome is unknown: the claim went to peer %s, and %v. "+
		"Repeat it with the same key, which cannot take a second server. A server that nobody is told of is freed by its TTL", spill.Peer, cause)
}

// spill asks each peer in turn. refusal is this cluster's.
func (l *Leader) spill(ctx context.Context, c Claimant, peers []*structs.Peering, refusal error) (*structs.GameServer, error) {
	request, err := structs.Stored.Marshal(&wire.ClaimRequest{TTL: c.TTL, GameRequest: c.GameRequest})
	if err != nil || len(request) > maxCallBytes {
		return nil, structs.Errorf(structs.TooLarge, "%v. It cannot spill, since its selectors and changes take %d bytes, and the limit for that is %d", refusal, len(request), maxCallBytes)
	}
	unlock, err := l.keys.lock(ctx, c.ScopedKey())
	if err != nil {
		return nil, err
	}
	defer unlock()
	reasons := []string{strings.TrimSuffix(refusal.Error(), ".")}
	for _, p := range peers {
		g, why, err := l.spillTo(ctx, c, p, request)
		if g != nil || err != nil {
			return g, err
		}
		reasons = append(reasons, fmt.Sprintf("Peer %s: %s", p.Name, why))
	}
	return nil, structs.Errorf(structs.NoneFree, "%s", strings.Join(reasons, ". "))
}

func (l *Leader) spillTo(ctx context.Context, c Claimant, p *structs.Peering, request []byte) (_ *structs.GameServer, whyNot string, _ error) {
	fleets := slices.DeleteFunc(slices.Clone(p.Remote.Fleets), func(name string) bool {
		return !c.MayClaim(name) || !slices.ContainsFunc(c.Selectors, func(s structs.GameSelector) bool { return s.Fleet == "" || s.Fleet == name })
	})
	if !p.Stands() {
		return nil, "the peering is " + strings.ToLower(string(p.State)), nil
	} else if len(fleets) == 0 {
		return nil, "it has opened no such fleet to this cluster, by claims_from", nil
	}
	k := l.awaitLink(ctx, p.ID, l.Since.Add(linkPatience))
	if k == nil {
		return nil, "there is no link to it, so it was not asked", nil
	}
	spill := structs.Spill{Key: c.ScopedKey(), PeeringID: p.ID, Peer: p.Name, Attempt: rand.Text(), TTL: c.TTL}
	if stored, err := consensus.Decide(ctx, l.Term, fsm.AddSpills, &[]structs.Spill{spill}); err != nil {
		return nil, "", err
	} else if !stored[0] {
		return nil, "", claims.ErrSpilled
	}
	return k.attempt(ctx, &spill, call{Claim: request, Fleets: fleets})
}

// attempt returns the peer's server, or else frees the key and says why there is none, or else fails.
func (k *link) attempt(ctx context.Context, spill *structs.Spill, c call) (_ *structs.GameServer, whyNot string, _ error) {
	c.Attempt = spill.Attempt
	switch r, err := k.ask(ctx, c); {
	case err != nil:
		return nil, "", unknown(spill, err)
	case r.Server != nil && r.Server.Claim != nil && structs.CheckClaimID(r.Server.Claim.ID) == nil:
		spilledClaims.WithLabelValues("granted").Inc()
		r.Server.Claim.ID = structs.SpilledClaimID(k.name, r.Server.Claim.ID)
		return r.Server, "", nil
	case slices.Contains(r.Refused, spill.Attempt):
		spilledClaims.WithLabelValues("refused").Inc()
		_, err := consensus.Decide(ctx, k.Term, fsm.RemoveSpills, &[]structs.Spill{*spill})
		return nil, fmt.Sprintf("%.500s", r.Why), err
	}
	return nil, "", unknown(spill, errors.New("its reply cannot be read"))
}

// Release ends a claim that a peer has met, and reports whether it stood.
func (l *Leader) Release(ctx context.Context, peer, claimID string) (bool, error) {
	p := l.FSM.State().Peering(peer)
	if !p.Stands() {
		return false, structs.Errorf(structs.NotFound, "the claim is with %.100q, which is not a peer of this cluster; release it where it was made, or leave it to its TTL", peer)
	}
	err := errors.New("there is no link to it")
	if k := l.awaitLink(ctx, p.ID, time.Now().Add(linkPatience)); k != nil {
		var r *reply
		if r, err = k.ask(ctx, call{Release: claimID}); err == nil {
			return r.Stood, nil
		}
	}
	return false, structs.Errorf(structs.Unavailable, "the claim is with peer %s, and %v; release it again later, or leave it to its TTL", peer, err)
}

// keyLocks let one request at a time ask about a key. Otherwise a repeat could have the peer refuse the first.
type keyLocks struct{ held sync.Map }

func (k *keyLocks) lock(ctx context.Context, key string) (unlock func(), _ error) {
	for freed := make(chan struct{}); ; {
		other, isHeld := k.held.LoadOrStore(key, freed)
		if !isHeld {
			return func() {
				k.held.Delete(key)
				close(freed)
			}, nil
		}
		select {
		case <-other.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
