package proxy

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/muster-cluster/muster/internal/spiffe"
	"github.com/muster-cluster/muster/structs/wire"
)

// ownProtocol is agreed on between two of muster's proxies. The destination's then sends one outcome before any
// of the program's bytes, since a TLS client cannot otherwise tell a denial from a hang-up, nor try another instance.
const ownProtocol = "muster-mesh/1"

type outcome = byte

const (
	connected outcome = iota
	denied
	programRefuses
	tooMany
)

// identity is a service's certificate, ready for use.
type identity struct{ client, ownClient, server *tls.Config }

func newIdentity(leaf *wire.Leaf) (*identity, error) {
	if leaf == nil {
		return nil, errors.New("a leaf's entry has none")
	}
	certificate, err := tls.X509KeyPair([]byte(leaf.Chain), []byte(leaf.Key))
	if err != nil {
		return nil, err
	}
	configure := func(protocols ...string) *tls.Config {
		return &tls.Config{
			// A peer is known by its URI and not by a host name, so roots.verify follows each handshake.
			InsecureSkipVerify: true, ClientAuth: tls.RequireAnyClientCert, MinVersion: tls.VersionTLS12, NextProtos: protocols,
			Certificates: []tls.Certificate{certificate}, SessionTicketsDisabled: true,
			GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &certificate, nil },
		}
	}
	id := &identity{client: configure(), ownClient: configure(ownProtocol), server: configure()}
	// Other clients offer h2, which the program may not speak, so they get no protocol.
	id.server.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		if slices.Contains(hello.SupportedProtos, ownProtocol) {
			return id.ownClient, nil
		}
		return id.client, nil
	}
	return id, nil
}

// maxVerified bounds how many leaves are remembered.
const maxVerified = 4096

// roots judges peers' certificates.
type roots struct {
	pool   *x509.CertPool
	domain string

	mu sync.Mutex
	// verified saves the check of a signature or two, which is a quarter of a handshake.
	verified map[[sha256.Size]byte]string
}

func newRoots(trust wire.Trust) *roots {
	r := &roots{pool: x509.NewCertPool(), domain: trust.TrustDomain, verified: map[[sha256.Size]byte]string{}}
	for _, root := range trust.Roots {
		r.pool.AppendCertsFromPEM([]byte(root.Certificate))
	}
	return r
}

// verify returns the service that a peer is, after a handshake.
func (r *roots) verify(conn *tls.Conn) (string, error) {
	chain := conn.ConnectionState().PeerCertificates
	if len(chain) == 0 {
		return "", errors.New("it has no certificate")
	}
	sum := sha256.Sum256(chain[0].Raw)
	r.mu.Lock()
	service, isKnown := r.verified[sum]
	r.mu.Unlock()
	if isKnown && time.Now().Before(chain[0].NotAfter) {
		return service, nil
	}
	id, err := spiffe.Verify(chain, r.pool)
	if err != nil {
		return "", err
	} else if !strings.EqualFold(id.TrustDomain, r.domain) {
		return "", fmt.Errorf("it is of the trust domain %.100s", id.TrustDomain)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.verified) == maxVerified {
		clear(r.verified)
	}
	r.verified[sum] = strings.ToLower(id.Service)
	return r.verified[sum], nil
}
