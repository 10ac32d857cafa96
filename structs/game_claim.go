package structs

import "slices"

// GameClaim keeps a game server from being removed, or handed to another.
// Records share it, so it is replaced and never edited.
type GameClaim struct {
	// State is GameReserved or GameAllocated.
	State GameState `codec:"state"`
	// ID is empty if the game claimed itself.
	ID    string `codec:"id,omitempty"`
	Since Time   `codec:"since"`
	// Until is 0 for a claim that does not expire.
	Until Time `codec:"until,omitempty"`
}

// GameOffer is a claim that a game server is asked to accept.
type GameOffer struct {
	ClaimID string   `codec:"claim_id"`
	TTL     Duration `codec:"ttl,omitempty"`
	// Selector is what it was picked by, and must match still.
	Selector GameSelector `codec:"selector"`
	Patch    GamePatch    `codec:"patch"`
}

// MarkReady opens the gate ConditionReady and ends any claim, so that the game can be claimed again.
func (g *Game) MarkReady(now Time) {
	if !g.Finished() {
		g.put(Condition{Name: ConditionReady, True: true}, now)
		g.Claim = nil
	}
}

// Reserve replaces any claim with one that lasts for d, or without limit if d is 0.
func (g *Game) Reserve(d Duration, now Time) error {
	if d < 0 || d > MaxDuration {
		return Errorf(Invalid, "a reservation lasts from 0s, which means no limit, to %s", MaxDuration)
	}
	g.Claim = &GameClaim{State: GameReserved, Since: now, Until: expiry(d, now)}
	return nil
}

// Allocate has the game claim itself. A claim that stands keeps its ID, and no longer expires.
func (g *Game) Allocate(now Time) {
	if !g.Finished() {
		g.allocate("", 0, now)
	}
}

// Accept takes the claim with all of its patch, or refuses it. An offer that joins an
// allocated game shares the claim that stands, whose ID stays. So only the first
// offer is known when it is repeated, and then changes nothing.
func (g *GameServer) Accept(offer GameOffer, now Time) error {
	switch {
	case offer.ClaimID == "":
		return Errorf(Invalid, "a claim needs an ID")
	case g.Claim != nil && g.Claim.ID == offer.ClaimID:
		return nil
	case !g.Drain.Admits(offer.Selector.Allocated):
		return Errorf(Conflict, "game server %s is draining: %s", g.Identity.ID, g.Drain.Reason)
	case !offer.Selector.Matches(g):
		return Errorf(Conflict, "game server %s is %s, and does not match the claim's selector", g.Identity.ID, g.State())
	}
	patched, err := g.Patched(offer.Patch)
	if err != nil {
		return err
	}
	g.GameData = patched
	g.allocate(offer.ClaimID, expiry(offer.TTL, now), now)
	return nil
}

func (g *Game) allocate(id string, until, now Time) {
	claim := GameClaim{State: GameAllocated, ID: id, Since: now, Until: until}
	if old := g.Claim; old != nil && old.State == GameAllocated {
		claim.Since, claim.Until = old.Since, max(old.Until, until)
		if old.ID != "" {
			claim.ID = old.ID
		}
		if old.Until == 0 || until == 0 {
			claim.Until = 0
		}
	}
	g.Claim, g.AllocatedAt = &claim, now
	g.Allocations++
}

// Release ends the claim with that ID, if it stands. Nobody knows what players
// have left in the game, so it drains rather than be claimed again.
func (g *GameServer) Release(id string, now Time) {
	if g.Claim != nil && g.Claim.ID == id {
		g.Claim = nil
		g.MarkDraining(Drain{Reason: "its claim has ended"}, now)
	}
}

// Expire ends a claim whose time is up: a reservation as MarkReady does, and any other as Release does.
func (g *GameServer) Expire(now Time) {
	switch c := g.Claim; {
	case c == nil || c.Until == 0 || now < c.Until:
	case c.State == GameReserved:
		g.MarkReady(now)
	default:
		g.Release(c.ID, now)
	}
}

func expiry(d Duration, now Time) Time {
	if d == 0 {
		return 0
	}
	return now.Add(d)
}

// Reservation are what a claim has added to a game's counters and lists.
type Reservation struct {
	Counts ByName[int64]    `codec:"counts,omitempty"`
	Values ByName[[]string] `codec:"values,omitempty"`
}

// reservationIn returns what the patch adds to d, or nil. A value that is listed already is somebody else's.
func (p GamePatch) reservationIn(d GameData) *Reservation {
	var seats Reservation
	for name, action := range p.Counters {
		if action.Add != 0 {
			putKey(&seats.Counts, name, action.Add)
		}
	}
	for name, action := range p.Lists {
		if added := slices.DeleteFunc(slices.Clone(action.Add), d.Lists[name].Contains); len(added) > 0 {
			putKey(&seats.Values, name, added)
		}
	}
	if len(seats.Counts)+len(seats.Values) == 0 {
		return nil
	}
	return &seats
}

// giveBack frees the seats, as far as the game's own changes since have left them taken.
func (d *GameData) giveBack(seats *Reservation) {
	if seats == nil {
		return
	}
	for name, added := range seats.Counts {
		if c, ok := d.Counters[name]; ok {
			c.Count -= max(min(added, c.Count), -c.Available())
			d.Counters[name] = c
		}
	}
	for name, added := range seats.Values {
		_ = d.UpdateList(name, ListAction{Remove: added}) // a list that is gone holds none
	}
}
