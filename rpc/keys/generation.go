package keys

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"github.com/google/uuid"
)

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
