package keys

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
)

// Self describes the agent that an Identity stands for.
type Self struct {
	Name string
	// Key is the node's own, and never leaves its machine.
	Key *ecdsa.PrivateKey
	// Domain is the cluster's in DNS.
	Domain string
	// Addresses are where the agent is reached. It calls from the first, if that is one of its machine's.
	Addresses []netip.Addr
}

// Identity is one agent's keys and its connections to others. It is safe for concurrent use.
type Identity struct {
	self    Self
	current atomic.Pointer[credentials]

	mu sync.Mutex
	// Invariant: the current ring holds the generation of each. Without it a retired
	// key would work for as long as its holder kept a connection open.
	conns map[*Conn]bool
	https *tls.Certificate
	// certified is closed once https is set.
	certified chan struct{}
}

type credentials struct {
	ring        *Ring
	certificate tls.Certificate
}

// NewIdentity returns the identity of a server if ring is a server key, and otherwise of a node.
func NewIdentity(ring *Ring, self Self) *Identity {
	id := &Identity{self: self, conns: map[*Conn]bool{}, certified: make(chan struct{})}
	id.Use(ring)
	return id
}

// Ring returns the keys in use.
func (id *Identity) Ring() *Ring { return id.current.Load().ring }

// Use changes the keys, and closes the connections whose peers came in by one that is gone.
func (id *Identity) Use(ring *Ring) {
	id.current.Store(&credentials{ring: ring, certificate: ring.portCertificate(id.self)})
	held := ring.IDs()
	id.Disconnect(func(p Peer) bool { return !slices.Contains(held, p.generation) })
}

// Peer is what an agent has proved of itself.
type Peer struct {
	// Name is the one that it claims. Unless it is a server, only an enrolment shows that to be true.
	Name string
	// Key is the fingerprint of its own key.
	Key string
	// Server is set if it holds the server key.
	Server bool
	// Address is where its connection came from.
	Address netip.Addr

	public     *ecdsa.PublicKey
	generation string
}

// Peer returns this agent as others see it.
func (id *Identity) Peer() Peer {
	public := &id.self.Key.PublicKey
	return Peer{Name: id.self.Name, Key: fingerprint(public), Server: id.Ring().IsServer(), public: public}
}

func fingerprint(public *ecdsa.PublicKey) string {
	sum := sha256.Sum256(must(x509.MarshalPKIXPublicKey(public)))
	return hex.EncodeToString(sum[:])
}

// NewOwnKey makes a node's own key.
func NewOwnKey() *ecdsa.PrivateKey { return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

// EncodeOwnKey returns the key as PEM.
func EncodeOwnKey(key *ecdsa.PrivateKey) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: must(x509.MarshalECPrivateKey(key))})
}

// DecodeOwnKey reads what EncodeOwnKey wrote.
func DecodeOwnKey(data []byte) (*ecdsa.PrivateKey, error) {
	block, _ := pem.Decode(data)
	if block == nil {
		return nil, errors.New("it is not PEM")
	}
	return x509.ParseECPrivateKey(block.Bytes)
}
