package structs

import "slices"

// GameStatus is a keeper's word on a container that is a game server, or has been offered a claim.
// Records share it, so it is replaced and never edited.
type GameStatus struct {
	Game
	// Drain is set if the keeper knows of a reason to remove it, which may be its own.
	Drain  *Drain `codec:"drain,omitempty" json:"-"`
	Answer Answer `codec:"answer" json:"-"`
}

// OlderThan reports whether other is a later word on the same container. Either may be nil.
func (p *GameStatus) OlderThan(other *GameStatus) bool {
	return other != nil && (p == nil || p.Version < other.Version)
}

// Answer is what a keeper made of the last offer that it saw.
type Answer struct {
	Serial  uint64 `codec:"serial,omitempty"`
	ClaimID string `codec:"claim_id,omitempty"`
	// Refusal is empty if it accepted. Allocations is then the game's, just after.
	Refusal     string `codec:"refusal,omitempty"`
	Allocations uint64 `codec:"allocations,omitempty"`
	// Reservation are what the offer took, and Until is when the match's claim was to end before it,
	// should it be withdrawn. They stay with the keeper.
	Reservation *Reservation `codec:"seats,omitempty" json:"Seats"`
	Until       Time         `codec:"until,omitempty"`
}

// Orders are all that the cluster wants of a running container. They say where it
// should be and not how it gets there, so any may be lost, late or repeated.
type Orders struct {
	Claim *Claim     `codec:"claim,omitempty"`
	Drain *Drain     `codec:"drain,omitempty"`
	Stop  *StopOrder `codec:"stop,omitempty"`
	// Unmarked is the container's. A missing Drain lifts none, since an agent that has just started has no orders yet.
	Unmarked uint64 `codec:"unmarked,omitempty" since:"2,optional"`
	// Checks holds the results of the agent's probes.
	Checks []Condition `codec:"checks,omitempty"`
}

// Orders returns what the leader wants of the container.
func (c *Container) Orders() Orders {
	return Orders{Claim: c.Claim, Drain: c.Drain, Stop: c.Stop, Unmarked: c.Unmarked}
}

// Obey is the keeper's arbitration. It carries out the orders, other than an offer
// that the game cannot take and an unforced stop that a hold has overtaken. It is given its
// last answer, and returns the one that now stands.
func (g *GameServer) Obey(o Orders, last Answer, now Time) Answer {
	for _, check := range o.Checks {
		if !slices.Contains(g.PlainConditions(), check) {
			g.put(check, now)
		}
	}
	if g.Drain.IsLifted(o.Unmarked) {
		g.Drain, g.DrainedAt = nil, 0
	}
	if o.Drain != nil {
		g.MarkDraining(*o.Drain, now)
	}
	if o.Claim != nil && o.Claim.Released {
		g.Release(o.Claim.ID, now)
	}
	if offer := o.Claim.Pending(); offer != nil {
		last = g.answer(offer, last, now)
	}
	if g.settle(now); g.Stop == nil && (!g.Held() && !g.Outlived(o.Stop) || o.Drain != nil && o.Drain.Force) {
		g.Stop = o.Stop
	}
	return last
}

// Outlived reports whether the game has been held since the order was given. The leader may then have
// lifted it and put the game back in the catalog, so only a new order keeps the delay. stop may be nil.
func (g *Game) Outlived(stop *StopOrder) bool { return stop != nil && stop.Seen < g.Freed }

func (g *GameServer) answer(offer *ClaimOffer, last Answer, now Time) Answer {
	fresh, accepted := offer.Serial > last.Serial, last.ClaimID == offer.ClaimID && last.Refusal == ""
	next := Answer{Serial: offer.Serial, ClaimID: offer.ClaimID, Refusal: "it was withdrawn"}
	switch {
	case fresh && !offer.Withdrawn:
		before := g.GameData
		if g.Claim != nil {
			next.Until = g.Claim.Until
		}
		if err := g.Accept(offer.GameOffer, now); err != nil {
			next.Refusal = err.Error()
		} else {
			next.Refusal, next.Allocations, next.Reservation = "", g.Allocations, offer.Patch.reservationIn(before)
		}
	case fresh:
	case !offer.Withdrawn || !accepted:
		return last
	case offer.Selector.Allocated || g.Allocations != last.Allocations:
		// Others are playing: it joined their match, or the game has claimed itself since.
		g.giveBack(last.Reservation)
		if g.Claim != nil && g.Allocations == last.Allocations {
			claim := *g.Claim
			claim.Until = last.Until
			g.Claim = &claim
		}
	default:
		g.Release(offer.ClaimID, now)
	}
	return next
}

// Settles reports whether the offer needs no further word from the keeper, and if so whether it was accepted.
func (a Answer) Settles(offer *ClaimOffer) (settled, accepted bool) {
	accepted = a.ClaimID == offer.ClaimID && a.Refusal == ""
	if a.Serial < offer.Serial || accepted && offer.Withdrawn {
		return false, false
	}
	return true, accepted
}

// Status returns the part of the record that is reported.
func (g *GameServer) Status(answer Answer) *GameStatus {
	answer.Reservation, answer.Until = nil, 0
	return &GameStatus{Game: g.Game, Drain: g.Drain, Answer: answer}
}

// DeletionCost orders the containers that a fleet could remove, as GameData's does.
func (c *Container) DeletionCost() int64 {
	if status := c.Process.GameStatus; status != nil {
		return status.DeletionCost()
	}
	return GameData{}.DeletionCost()
}

// Removal says why the game itself calls for its container's removal, or returns nil. p may be nil.
func (p *GameStatus) Removal() *Drain {
	if p == nil {
		return nil
	}
	switch unhealthy := p.find(ConditionHealthy); {
	case unhealthy >= 0:
		return &Drain{Reason: p.Conditions[unhealthy].Message, Outcome: PhaseFailed}
	case p.Finished() && !p.WasReady && p.Allocations == 0:
		return &Drain{Reason: "the game shut down before it was ready", Outcome: PhaseFailed}
	case p.Finished():
		return &Drain{Reason: "the game has finished"}
	}
	return p.Drain
}
