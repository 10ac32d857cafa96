package wire

import (
	"cmp"

	"github.com/muster-cluster/muster/structs"
)

// Limits of claims.
const (
	// ClaimTimeout is the longest that a claim takes beyond its wait, while keepers are slow to answer.
	ClaimTimeout = 15 * structs.Second
	MaxClaimWait = 10 * structs.Minute
	// MaxClaimKeys is how many of the requests that share one claim are known if they are repeated.
	MaxClaimKeys = 256
)

// ClaimRound is what the leader has decided about offers since its last. Each item is taken or passed over alone.
type ClaimRound struct {
	Offers []structs.ClaimOffer `codec:"offers,omitempty"`
	// Withdrawals are the ClaimIDs of offers.
	Withdrawals []string `codec:"withdrawals,omitempty"`
}

// ClaimRequest asks for one of a fleet's containers. The zero value takes any that is ready, or fails at once.
type ClaimRequest struct {
	// Fleet may be empty, and each selector then says where it looks.
	Fleet string `json:"-"`
	// Key gives a repeated request the same claim, for as long as that stands.
	Key string
	// Call stands in for a missing Key, so that an agent can repeat a request to another leader.
	Call string `json:"-"`
	// Wait is how long a server may take to come free. TTL, if set, replaces the fleet's ClaimTTL.
	Wait, TTL structs.Duration
	structs.GameRequest
}

// Normalize checks the request, and gives it a selector if it has none.
func (r *ClaimRequest) Normalize() error {
	switch {
	case r.Wait < 0 || r.Wait > MaxClaimWait:
		return structs.Errorf(structs.Invalid, "a wait of %s is outside 0s to %s", r.Wait, MaxClaimWait)
	case r.TTL < 0 || r.TTL > structs.MaxDuration:
		return structs.Errorf(structs.Invalid, "a TTL of %s is outside 0s to %s", r.TTL, structs.MaxDuration)
	case len(r.Selectors) == 0:
		r.Selectors = []structs.GameSelector{{}}
	}
	for i := range r.Selectors {
		s := &r.Selectors[i]
		if s.Fleet = cmp.Or(s.Fleet, r.Fleet); r.Fleet != "" && s.Fleet != r.Fleet {
			return structs.Errorf(structs.Invalid, "a claim on fleet %q has a selector for fleet %q; leave the selector's Fleet out", r.Fleet, s.Fleet)
		}
	}
	return cmp.Or(structs.ValidateName("the claim's key", cmp.Or(r.Key, r.Call)), r.Validate())
}

// ScopedKey names the request among those for every fleet.
func (r *ClaimRequest) ScopedKey() string {
	if r.Key == "" {
		return ":" + r.Call
	}
	return r.Fleet + "/" + r.Key
}
