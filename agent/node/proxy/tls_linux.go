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
	"github.com/muster-cluster/muster/structs"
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
	// domains is by the trust domain, in lower case. A cluster's roots vouch only for its own.
	domains map[string]trustDomain

	mu sync.Mutex
	// verified saves the check of a signature or two, which is a quarter of a handshake.
	verified map[[sha256.Size]byte]string
}

// trustDomain has no peer if it is this cluster's.
type trustDomain struct {
	peer string
	pool *x509.CertPool
}

func newRoots(trust wire.Trust) *roots {
	r := &roots{domains: map[string]trustDomain{}, verified: map[[sha256.Size]byte]string{}}
	own := wire.PeerTrust{TrustDomain: trust.TrustDomain, Roots: structs.Each(trust.Roots, func(root *structs.CARoot) string { return root.Certificate })}
	for _, cluster := range append(slices.Clip(trust.Peers), own) { // so that no peer can take its place
		pool := x509.NewCertPool()
		pool.AppendCertsFromPEM([]byte(strings.Join(cluster.Roots, "\n")))
		r.domains[strings.ToLower(cluster.TrustDomain)] = trustDomain{cluster.Name, pool}
	}
	return r
}

// verify returns the service at the other end, as intentions name it, after a handshake.
func (r *roots) verify(chain []*x509.Certificate) (string, error) {
	if len(chain) == 0 || len(chain[0].URIs) == 0 {
		return "", errors.New("it has no certificate that names a service")
	}
	sum := sha256.Sum256(chain[0].Raw)
	r.mu.Lock()
	service, isKnown := r.verified[sum]
	r.mu.Unlock()
	if isKnown && time.Now().Before(chain[0].NotAfter) {
		return service, nil
	}
	domain, isTrusted := r.domains[strings.ToLower(chain[0].URIs[0].Host)]
	if !isTrusted {
		return "", fmt.Errorf("it is of the trust domain %.100s", chain[0].URIs[0].Host)
	}
	id, err := spiffe.Verify(chain, domain.pool)
	if err != nil {
		return "", err
	} else if service = strings.ToLower(id.Service); domain.peer != "" {
		service = structs.ServiceOfPeer(domain.peer, service)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.verified) == maxVerified {
		clear(r.verified)
	}
	r.verified[sum] = service
	return service, nil
}
