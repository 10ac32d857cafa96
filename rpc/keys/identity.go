package keys

import (
	"context"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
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

var (
	errStranger  = errors.New("the other side does not hold this cluster's key")
	errNotServer = errors.New("the other side does not hold this cluster's server key")
)

// The validity of a certificate that does not expire, as RFC 5280 writes it.
var (
	longAgo = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)
	never   = time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)
)

// portCertificate is for the server port. It does not expire: its holder could sign
// itself another, so a date would only let a wrong clock split the cluster.
func (r *Ring) portCertificate(self Self) tls.Certificate {
	authority := r.active.nodeAuthority()
	if r.IsServer() {
		authority = r.active.serverAuthority()
	}
	template := &x509.Certificate{Subject: pkix.Name{CommonName: self.Name}, NotBefore: longAgo, NotAfter: never}
	issuer := &x509.Certificate{Subject: pkix.Name{CommonName: "muster " + r.active.id()}}
	der := must(x509.CreateCertificate(rand.Reader, template, issuer, &self.Key.PublicKey, authority))
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: self.Key}
}

func (r *Ring) identify(leaf *x509.Certificate) (Peer, error) {
	public, ok := leaf.PublicKey.(*ecdsa.PublicKey)
	for _, g := range r.generations() {
		server := ed25519.Verify(g.servers, leaf.RawTBSCertificate, leaf.Signature)
		if ok && (server || ed25519.Verify(g.nodes, leaf.RawTBSCertificate, leaf.Signature)) {
			return Peer{Name: leaf.Subject.CommonName, Key: fingerprint(public), Server: server, public: public, generation: g.id()}, nil
		}
	}
	return Peer{}, errStranger
}

// Conn is a connection to or from a server port, under mutual TLS.
type Conn struct {
	net.Conn
	Peer Peer
	raw  net.Conn
	id   *Identity
}

// Close sends no close_notify alert, which could block. The protocols inside frame their own messages.
func (c *Conn) Close() error {
	c.id.mu.Lock()
	delete(c.id.conns, c)
	c.id.mu.Unlock()
	return c.raw.Close()
}

// Accept admits a holder of either of the cluster's keys. It closes raw if it fails.
func (id *Identity) Accept(ctx context.Context, raw net.Conn) (*Conn, error) {
	return id.handshake(ctx, raw, tls.Server, false)
}

// Dial connects to a holder of the server key.
func (id *Identity) Dial(ctx context.Context, address string) (*Conn, error) {
	// A node's HTTPS certificate names the address that it calls from.
	from := net.Dialer{LocalAddr: &net.TCPAddr{IP: id.self.Addresses[0].AsSlice()}}
	raw, err := from.DialContext(ctx, "tcp", address)
	if _, otherFamily := errors.AsType[*net.AddrError](err); otherFamily || errors.Is(err, syscall.EADDRNOTAVAIL) {
		raw, err = new(net.Dialer).DialContext(ctx, "tcp", address)
	}
	if err != nil {
		return nil, err
	}
	return id.handshake(ctx, raw, tls.Client, true)
}

// Greet is the other side of Accept, for a node that calls another. The caller checks who that is.
func (id *Identity) Greet(ctx context.Context, raw net.Conn) (*Conn, error) {
	return id.handshake(ctx, raw, tls.Client, false)
}

func (id *Identity) handshake(ctx context.Context, raw net.Conn, side func(net.Conn, *tls.Config) *tls.Conn, needServer bool) (*Conn, error) {
	current, c := id.current.Load(), &Conn{raw: raw, id: id}
	secured := side(raw, &tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{current.certificate}, SessionTicketsDisabled: true,
		// Both sides check the signature below, and no host name, which would travel in the clear.
		ClientAuth: tls.RequireAnyClientCert, InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) (err error) {
			if c.Peer, err = current.ring.identify(state.PeerCertificates[0]); needServer && !c.Peer.Server {
				return errNotServer
			}
			return err
		},
	})
	err := secured.HandshakeContext(ctx)
	if err == nil {
		c.Conn, c.Peer.Address = secured, raw.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap()
		err = id.track(c)
	}
	if err != nil {
		raw.Close()
		return nil, err
	}
	return c, nil
}

func (id *Identity) track(c *Conn) error {
	id.mu.Lock()
	defer id.mu.Unlock()
	if !slices.Contains(id.Ring().IDs(), c.Peer.generation) {
		return errStranger // it was retired during the handshake
	}
	id.conns[c] = true
	return nil
}

// Disconnect closes the connections of the peers that unwanted picks.
func (id *Identity) Disconnect(unwanted func(Peer) bool) {
	id.mu.Lock()
	defer id.mu.Unlock()
	for c := range id.conns {
		if unwanted(c.Peer) {
			delete(id.conns, c)
			c.raw.Close()
		}
	}
}
