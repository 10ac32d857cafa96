package keys

import (
	"crypto/ed25519"
	"crypto/subtle"
	"slices"
)

// Ring is the content of a key file. It never changes.
//
// An agent speaks with the active generation and accepts all. Each step of a
// rotation changes only one of the two, so agents one step apart understand each other.
type Ring struct {
	// Only active is never nil.
	active, next, previous *generation
	// adminTokens is worked out once, since every call is checked against it.
	adminTokens []string
}

// New returns the server key of a new cluster.
func New() *Ring { return newRing(newGeneration(), nil, nil) }

func newRing(active, next, previous *generation) *Ring {
	r := &Ring{active: active, next: next, previous: previous}
	if r.IsServer() {
		r.adminTokens = each(r, (*generation).adminToken)
	}
	return r
}

// generations lists the active one first.
func (r *Ring) generations() []*generation {
	return slices.DeleteFunc([]*generation{r.active, r.next, r.previous}, func(g *generation) bool { return g == nil })
}

func each[T any](r *Ring, of func(*generation) T) []T {
	var all []T
	for _, g := range r.generations() {
		all = append(all, of(g))
	}
	return all
}

// IsServer reports whether this is a server key.
func (r *Ring) IsServer() bool { return r.active.serverSecret != nil }

// ForNodes returns the node key that goes with this one.
func (r *Ring) ForNodes() *Ring {
	strip := func(g *generation) *generation {
		if g == nil {
			return nil
		}
		return nodeGeneration(g.nodeSecret, g.servers)
	}
	return newRing(strip(r.active), strip(r.next), strip(r.previous))
}

// Step is how far a rotation has come.
type Step int

// The steps of a rotation.
const (
	Added Step = iota + 1
	Switched
	Retired
)

// Rotate returns a server key as it is one step further into a rotation.
func (r *Ring) Rotate() (*Ring, Step) {
	switch {
	case r.next != nil:
		return newRing(r.next, nil, r.active), Switched
	case r.previous != nil:
		return newRing(r.active, nil, nil), Retired
	}
	return newRing(r.active, newGeneration(), nil), Added
}

// IDs names the generations, the active one first. They are no secret.
func (r *Ring) IDs() []string { return each(r, (*generation).id) }

// Understands reports whether an agent with this ring and one with the given IDs accept each other.
func (r *Ring) Understands(ids []string) bool {
	return slices.Contains(ids, r.active.id()) && slices.Contains(r.IDs(), ids[0])
}

// GossipKeys returns a key for each generation, the active one's first.
func (r *Ring) GossipKeys() [][]byte { return each(r, (*generation).gossipKey) }

// AdminToken returns the active generation's token. It needs a server key.
func (r *Ring) AdminToken() string { return r.adminTokens[0] }

// IsAdminToken reports whether secret is the token of any generation.
func (r *Ring) IsAdminToken(secret string) bool {
	return slices.ContainsFunc(r.adminTokens, func(token string) bool { return subtle.ConstantTimeCompare([]byte(token), []byte(secret)) == 1 })
}

// claimPrefix keeps a signed claim from passing as a certificate, which the same key signs.
const claimPrefix = "muster claim\x00"

// Vouch returns the proof that a holder of the server key made the claim.
func (r *Ring) Vouch(claim string) []byte {
	return ed25519.Sign(r.active.serverAuthority(), []byte(claimPrefix+claim))
}

// Vouched checks what Vouch returned.
func (r *Ring) Vouched(claim string, proof []byte) bool {
	return slices.ContainsFunc(r.generations(), func(g *generation) bool { return ed25519.Verify(g.servers, []byte(claimPrefix+claim), proof) })
}
