package fsm

import (
	"slices"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// claimKey leads from a request's key to its container. The table follows the containers' claims, and has no other source.
type claimKey struct {
	Key       string `codec:"key"`
	Container string `codec:"container"`
	structs.RaftIndex
}

var claimKeys = newTable("claim keys", func(k *claimKey) string { return k.Key }, nil)

// ContainerByKey returns the container that has been offered or given to the request with that key, or nil.
func (s *State) ContainerByKey(key string) *structs.Container {
	if k := claimKeys.get(s, key); k != nil {
		return s.Container(k.Container)
	}
	return nil
}

// GameServer returns all that the cluster knows of a container as a game server.
func (s *State) GameServer(c *structs.Container) *structs.GameServer {
	g := c.GameServer()
	g.Ports, g.PublicAddress = s.TemplateOf(c).GamePorts(c.Lease), s.publicAddress(c.Node)
	return g
}

func (s *State) publicAddress(node string) string {
	if w := s.Worker(node); w != nil {
		return w.PublicAddress
	}
	return ""
}

// ApplyClaims makes and withdraws offers. The leader picked the containers from an earlier state, so each is checked again.
var ApplyClaims = newCommand(90, "offer claims", 1, func(tx *tx, round *wire.ClaimRound) (refused int, _ error) {
	return applyEach(tx, round.Withdrawals, withdraw) + applyEach(tx, round.Offers, offerClaim), nil
})

func offerClaim(tx *tx, offer structs.ClaimOffer) bool {
	c := containers.edit(tx, offer.Container)
	if c == nil || !c.Takes(offer.Selector, offer.Patch) || tx.ContainerByKey(offer.Key) != nil || tx.Spill(offer.Key) != nil {
		return false
	}
	claim := structs.Claim{Since: tx.now}
	if c.Claim != nil {
		claim = *c.Claim
	}
	if offer.Serial = 1; c.Process.GameStatus != nil {
		offer.Serial += c.Process.GameStatus.Answer.Serial
	}
	if template := tx.TemplateOf(c); offer.TTL == 0 && template != nil {
		offer.TTL = template.ClaimTTL
	}
	claim.Offer, c.Claim = &offer, &claim
	putContainer(tx, c)
	return true
}

// withdraw comes too late for an offer whose acceptance is on record, since its caller may have been told.
func withdraw(tx *tx, claimID string) bool {
	c := containers.edit(tx, structs.ClaimedContainer(claimID))
	if c == nil || c.Claim.Pending() == nil || c.Claim.Offer.ClaimID != claimID {
		return false
	}
	c.Claim = new(*c.Claim)
	c.Claim.Offer = new(*c.Claim.Offer)
	c.Claim.Offer.Withdrawn = true
	putContainer(tx, c)
	return true
}

// Release has a claim ended and its container replaced. It reports whether the claim stood.
var Release = newCommand(91, "release a claim", 1, func(tx *tx, claim *structs.Named) (bool, error) {
	c := containers.edit(tx, structs.ClaimedContainer(claim.Name))
	if c != nil && c.LostClaim != nil && c.LostClaim.ID == claim.Name {
		c.LostClaim = new(*c.LostClaim)
		c.LostClaim.Released = true
		putContainer(tx, c)
		return false, nil
	}
	if c == nil || c.Claim == nil || c.Claim.ID != claim.Name || c.Claim.Released {
		return false, nil
	}
	c.Claim = new(*c.Claim)
	c.Claim.Released, c.Claim.Keys = true, nil
	drain(tx, c, structs.Drain{Reason: "its claim has ended"})
	return true, nil
})

// abandonedClaim returns a claim as it is to come back with its container. Whoever waited for an answer has gone on to another.
func abandonedClaim(claim structs.Claim) *structs.Claim {
	if claim.Keys = nil; claim.Offer != nil {
		claim.Offer = new(*claim.Offer)
		claim.Offer.Withdrawn = true
	}
	return &claim
}

// yieldKeys returns a restored container's claim without the keys that have since been used for other containers.
func yieldKeys(tx *tx, c *structs.Container) *structs.Claim {
	reused := func(key string) bool {
		holder := tx.ContainerByKey(key)
		return holder == nil || holder.ID != c.ID || tx.Spill(key) != nil
	}
	if !slices.ContainsFunc(c.Claim.Standing(), reused) {
		return c.Claim
	}
	claim := *c.Claim
	claim.Keys = slices.DeleteFunc(slices.Clone(claim.Keys), reused)
	if offer := claim.Offer; offer != nil && reused(offer.Key) { // it may have been accepted, so it is not withdrawn
		claim.Offer = new(*offer)
		claim.Offer.Key = (&wire.ClaimRequest{Call: offer.ClaimID}).ScopedKey()
	}
	return &claim
}

// followKeeper draws the conclusions from what a live container's keeper has reported.
func followKeeper(tx *tx, before, c *structs.Container) {
	status := c.Process.GameStatus
	if before != nil && status.OlderThan(before.Process.GameStatus) {
		// A keeper has taken over from a file that could not be written. What it lacks may be a claim.
		status, c.Process.GameStatus = before.Process.GameStatus, before.Process.GameStatus
	}
	if status == nil {
		return
	}
	c.Claim, c.WasReady = settleClaim(c.Claim, status, tx.now), c.WasReady || status.WasReady
	if removal := status.Removal(); c.Drain == nil && removal != nil && !removal.IsLifted(c.Unmarked) {
		if app := tx.Application(c.Application); app != nil && app.Kind == structs.Job && status.Finished() && removal.Outcome == "" {
			removal = &structs.Drain{Reason: removal.Reason, Outcome: structs.PhaseSucceeded}
		}
		accountForDrain(tx, c, *removal)
		c.Drain = removal
	}
	if c.Stop != nil && !c.Drain.Force && (c.Held() || status.Outlived(c.Stop)) {
		c.Stop = nil // the keeper refuses it
	}
}

// settleClaim returns old itself if nothing has changed, so that the node is not told its own news.
func settleClaim(old *structs.Claim, status *structs.GameStatus, now structs.Time) *structs.Claim {
	offer, accepted := old.Pending(), false
	if offer != nil {
		var settled bool
		if settled, accepted = status.Answer.Settles(offer); settled {
			offer = nil
		}
	}
	next := structs.Claim{Since: now, Offer: offer}
	if status.Claim != nil {
		next.ID = status.Claim.ID
	} else if offer == nil {
		return nil
	}
	if old != nil && (old.ID == next.ID || old.ID == "") {
		next.Since, next.Keys, next.Released = old.Since, old.Keys, old.Released
	}
	if accepted && next.ID != "" && !next.Released && (old.Offer.Selector.Allocated || next.ID == old.Offer.ClaimID) {
		next.Keys = append(slices.Clip(next.Keys), old.Offer.Key)
		if len(next.Keys) > wire.MaxClaimKeys {
			next.Keys = slices.Delete(next.Keys, 1, 2) // the first is that of whoever began the match
		}
	}
	if old != nil && old.ID == next.ID && old.Offer == next.Offer {
		return old
	}
	return &next
}

func indexClaimKeys(tx *tx, before, c *structs.Container) {
	var was *structs.Claim
	if before != nil {
		was = before.Claim
	}
	if was == c.Claim {
		return
	}
	had, has := was.Standing(), c.Claim.Standing()
	for _, key := range had {
		if k := claimKeys.get(tx.State, key); !slices.Contains(has, key) && k != nil && k.Container == c.ID {
			claimKeys.remove(tx, k)
		}
	}
	for _, key := range has {
		if !slices.Contains(had, key) {
			claimKeys.put(tx, &claimKey{Key: key, Container: c.ID})
		}
	}
}

// accountForFailure counts a container that was stopped for failing as it would a crash, so that its fleet backs off.
func accountForFailure(tx *tx, c *structs.Container) {
	if fleet := applications.edit(tx, c.Application); fleet != nil && c.Attempt == fleet.Attempt && (fleet.Kind == structs.Fleet || !c.Drain.Evicted) {
		accountForDeath(tx, fleet, c)
	}
}
