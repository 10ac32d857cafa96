package fsm

import (
	"iter"
	"slices"
	"strconv"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
)

// Invariant: no key is both in this table and in claimKeys.
var (
	spills = newTable("spills", func(s *structs.Spill) string { return s.Key }, func(tx *tx, s *structs.Spill) {
		if tx.Application(s.Fleet()) != nil {
			touchApplication(tx, s.Fleet())
		}
	}).from(structs.Format2)
	spillsByFleet = newTally(spills, func(s *structs.Spill) (string, number) { return join("fleet", s.Fleet(), s.Peer), 1 })
	spillCounts   = newTally(spills, func(s *structs.Spill) (string, number) { return spillGroup(s), 1 })
)

// spillGroup counts refusals apart, or two full clusters could free none of each other's keys.
func spillGroup(s *structs.Spill) string {
	return join(s.PeeringID, strconv.FormatBool(s.Attempt == ""))
}

// Spill returns the record that keeps a key from this cluster's containers, or nil.
func (s *State) Spill(key string) *structs.Spill { return spills.get(s, key) }

// Spills yields all.
func (s *State) Spills() iter.Seq[*structs.Spill] { return spills.scan(s, "") }

// AddSpills reports for each whether it is on record now. It is not if a container has its key, or has been offered it.
var AddSpills = newCommand(166, "spill claims", structs.Format2, func(tx *tx, in *[]structs.Spill) (stored []bool, _ error) {
	for _, spill := range *in {
		before := tx.Spill(spill.Key)
		if before == nil && tx.ContainerByKey(spill.Key) == nil {
			if spillCounts.get(tx.State, spillGroup(&spill)) >= structs.MaxSpills {
				return nil, structs.Errorf(structs.Overloaded, "%d keys are on record for one peer, which is the limit; try again later", structs.MaxSpills)
			}
			before = &spill
			spills.put(tx, before)
		}
		stored = append(stored, before != nil && before.Attempt == spill.Attempt)
	}
	return stored, nil
})

// RemoveSpills frees each key that is still with the same attempt.
var RemoveSpills = newCommand(167, "free spilled keys", structs.Format2, func(tx *tx, in *[]structs.Spill) (structs.None, error) {
	for _, spill := range *in {
		if stored := tx.Spill(spill.Key); stored != nil && stored.Attempt == spill.Attempt {
			spills.remove(tx, stored)
		}
	}
	return structs.None{}, nil
})

// ClaimTTL returns that of a fleet's current revision, or 0.
func (s *State) ClaimTTL(fleet string) structs.Duration {
	if r := s.newestRevision(fleet); r != nil {
		return r.Template.ClaimTTL
	}
	return 0
}

// EndsEveryClaim reports whether each of a fleet's containers has a claim_ttl.
func (s *State) EndsEveryClaim(fleet string) bool {
	for r := range revisions.scan(s, under(fleet)) {
		if r.Template.ClaimTTL == 0 && slices.ContainsFunc(s.LiveContainers(fleet), func(c *structs.Container) bool { return c.Revision == r.Number }) {
			return false
		}
	}
	return s.ClaimTTL(fleet) != 0
}

// countSpills adds to a fleet's status the claims that peers have met for it.
func (s *State) countSpills(status *view.ApplicationStatus) {
	for peer, n := range spillsByFleet.scan(s, under("fleet", status.Name)) {
		addTo(&status.SpilledTo, peer, int(n))
	}
}

// countPeerClaims adds to it the peers that have claimed one of its containers.
func (s *State) countPeerClaims(status *view.ApplicationStatus, c *structs.Container) {
	for _, domain := range c.Claim.PeerDomains() {
		name := "(a former peer)"
		for p := range peeringsByName.scan(s, "") {
			if p.Remote.TrustDomain == domain {
				name = p.Name
			}
		}
		addTo(&status.ClaimedByPeers, name, 1)
	}
}

func addTo(counts *map[string]int, name string, n int) {
	if *counts == nil {
		*counts = map[string]int{}
	}
	(*counts)[name] += n
}
