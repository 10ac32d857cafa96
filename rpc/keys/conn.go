package keys

import (
	"context"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"net"
	"slices"
	"syscall"
	"time"
)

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

// Close sends no farewell, which could block. The protocols inside frame their own messages.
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
