package structs

import (
	"crypto/rand"
	"regexp"
	"strings"
)

// Claim is the leader's account of who has a container. Its keeper has the last word,
// so a container has a Claim while its keeper reports one, and while an offer is unanswered.
// Records share it, so it is replaced and never edited.
type Claim struct {
	// ID is empty until an offer is accepted, and if the game claimed itself.
	ID string `codec:"id"`
	// Since is by the leader's clock.
	Since Time `codec:"since,omitempty"`
	// Keys name the requests that have been given this claim.
	Keys []string `codec:"keys,omitempty" json:"-"`
	// Released asks the keeper to end the claim.
	Released bool        `codec:"released,omitempty" json:",omitempty"`
	Offer    *ClaimOffer `codec:"offer,omitempty" json:"-"`
}

// ClaimOffer is an offer on its way to a keeper.
//
// Invariant: a container has one at most, until its keeper's answer is on record.
// So Serial is one more than that of the last answer, and a keeper knows an offer
// that is late or repeated.
type ClaimOffer struct {
	GameOffer
	Container string `codec:"container"`
	Key       string `codec:"key"`
	Serial    uint64 `codec:"serial,omitempty"`
	// Withdrawn is set once the leader has ceased to wait. Nobody will be given this claim.
	Withdrawn bool `codec:"withdrawn,omitempty"`
}

// NewClaimID returns an ID that tells which container it is for.
func NewClaimID(container string) string { return container + "." + strings.ToLower(rand.Text()[:12]) }

// ClaimedContainer returns the container that a claim's ID is for.
func ClaimedContainer(claimID string) string {
	return claimID[:max(0, strings.LastIndexByte(claimID, '.'))]
}

// Pending returns the offer that a keeper has yet to answer, or nil. c may be nil.
func (c *Claim) Pending() *ClaimOffer {
	if c == nil {
		return nil
	}
	return c.Offer
}

// Standing returns the keys that lead to the claim, with that of an offer that may yet be accepted. c may be nil.
func (c *Claim) Standing() (keys []string) {
	if c == nil {
		return nil
	}
	if offer := c.Offer; offer != nil && !offer.Withdrawn {
		keys = append(keys, offer.Key)
	}
	return append(keys, c.Keys...)
}

// GameServer returns the container as its keeper last reported it, with the leader's later orders.
func (c *Container) GameServer() *GameServer {
	g := &GameServer{Identity: c.Identity, Process: c.Process, Drain: c.Drain, Stop: c.Stop}
	if status := c.Process.GameStatus; status != nil {
		g.Game, g.Process.GameStatus = status.Game, nil
		return g
	}
	for _, condition := range c.Conditions {
		g.Conditions = append(g.Conditions, GameCondition{Condition: condition})
	}
	return g
}

// Takes reports whether the container's keeper would accept an offer, as far as the leader knows.
func (c *Container) Takes(s GameSelector, patch GamePatch) bool {
	return c.Phase() == PhaseRunning && c.Claim.Pending() == nil && s.Takes(c.GameServer(), patch)
}

// Takes reports whether g matches, and has room for all of the patch.
func (s GameSelector) Takes(g *GameServer, patch GamePatch) bool {
	if !s.Matches(g) {
		return false
	}
	_, err := g.Patched(patch)
	return err == nil
}

var claimIDForm = regexp.MustCompile(`^.+\.[a-z2-7]{12}$`)

// CheckClaimID refuses what NewClaimID cannot have made.
func CheckClaimID(id string) error {
	if !claimIDForm.MatchString(id) {
		return Errorf(Invalid, "%q is not the ID of a claim; give the ClaimID that the claim returned, which is its container's ID, a dot and 12 more characters", id)
	}
	return nil
}
