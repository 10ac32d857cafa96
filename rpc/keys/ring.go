package keys

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"slices"

	"github.com/google/uuid"

	"github.com/muster-cluster/muster/structs"
)

// Ring is the content of a key file. It never changes.
//
// An agent speaks with the active generation and accepts all. Each step of a
// rotation changes only one of the two, so agents one step apart understand each other.
type Ring struct {
	// Only active is never nil.
	active, next, previous *generation
	// retired has the wrapping keys of earlier generations, so that old backups open.
	retired []WrappingKey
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

func each[T any](r *Ring, of func(*generation) T) []T { return structs.Each(r.generations(), of) }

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
func (r *Ring) Rotate() (rotated *Ring, step Step) {
	retired := r.retired
	switch {
	case r.next != nil:
		rotated, step = newRing(r.next, nil, r.active), Switched
	case r.previous != nil:
		rotated, step, retired = newRing(r.active, nil, nil), Retired, append(slices.Clip(retired), r.previous.wrappingKey())
	default:
		rotated, step = newRing(r.active, newGeneration(), nil), Added
	}
	rotated.retired = retired
	return rotated, step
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

const secretBytes = 32

// generation is what one line of a key file gives.
type generation struct {
	// serverSecret is nil in a node's file.
	serverSecret []byte
	nodeSecret   []byte
	// servers and nodes verify what the two authorities sign.
	servers, nodes ed25519.PublicKey
}

func newGeneration() *generation {
	secret := make([]byte, secretBytes)
	rand.Read(secret)
	return serverGeneration(secret)
}

func serverGeneration(secret []byte) *generation {
	g := nodeGeneration(derive(secret, "node secret"), nil)
	g.serverSecret = secret
	g.servers = g.serverAuthority().Public().(ed25519.PublicKey)
	return g
}

func nodeGeneration(secret []byte, servers ed25519.PublicKey) *generation {
	g := &generation{nodeSecret: secret, servers: servers}
	g.nodes = g.nodeAuthority().Public().(ed25519.PublicKey)
	return g
}

// derive is part of the file format: a purpose never changes its spelling.
func derive(secret []byte, purpose string) []byte {
	return must(hkdf.Key(sha256.New, secret, nil, "muster "+purpose, secretBytes))
}

// stored returns the bytes that a key file keeps.
func (g *generation) stored() []byte {
	if g.serverSecret != nil {
		return g.serverSecret
	}
	return slices.Concat(g.nodeSecret, g.servers)
}

// id names the generation in public.
func (g *generation) id() string {
	sum := sha256.Sum256(g.servers)
	return hex.EncodeToString(sum[:6])
}

func (g *generation) serverAuthority() ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed(derive(g.serverSecret, "server authority"))
}

func (g *generation) nodeAuthority() ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed(derive(g.nodeSecret, "node authority"))
}

func (g *generation) gossipKey() []byte { return derive(g.nodeSecret, "gossip key") }

// adminToken has the form of a random UUID, as Consul's tokens do.
func (g *generation) adminToken() string {
	return uuid.NewHash(sha256.New(), uuid.Nil, derive(g.serverSecret, "admin token"), 4).String()
}

// must is for the operations that fail only if their fixed arguments are wrong.
func must[T any](value T, err error) T {
	if err != nil {
		panic("keys: " + err.Error())
	}
	return value
}
