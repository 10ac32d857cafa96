package keys

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/muster-cluster/muster/structs"
)

const (
	// RenewEvery leaves a node two and a half days to reach a leader before its certificate expires.
	RenewEvery = 12 * time.Hour
	lifetime   = 72 * time.Hour
	// clockSkew is how far behind the issuer's a caller's clock may be. It allows for a clock that is set to the wrong time zone.
	clockSkew = 24 * time.Hour
)

// httpsAuthority uses P-256, since browsers do not take Ed25519.
func (g *generation) httpsAuthority() (*x509.Certificate, *ecdsa.PrivateKey) {
	seed := derive(g.serverSecret, "https authority")
	key, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), seed)
	for err != nil { // one seed in four billion is not below the curve's order
		seed = derive(seed, "https authority")
		key, err = ecdsa.ParseRawPrivateKey(elliptic.P256(), seed)
	}
	return &x509.Certificate{
		Subject: pkix.Name{CommonName: "muster " + g.id()}, SubjectKeyId: []byte(g.id()), NotBefore: longAgo, NotAfter: never,
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
	}, key
}

// CA returns ca.pem, which has a certificate for each generation. It needs a server key.
func (r *Ring) CA() []byte {
	return slices.Concat(each(r, func(g *generation) []byte {
		ca, key := g.httpsAuthority()
		return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, ca, ca, &key.PublicKey, key))})
	})...)
}

// Certify returns an HTTPS certificate for a peer that owns its name. Its only
// address is the one that the peer called from, so it cannot ask for another node's.
func (id *Identity) Certify(p Peer) ([]byte, error) { return id.issue(p, []netip.Addr{p.Address}) }

func (id *Identity) issue(p Peer, addresses []netip.Addr) ([]byte, error) {
	now := time.Now()
	template := &x509.Certificate{
		Subject: pkix.Name{Organization: []string{"muster"}}, DNSNames: dnsNames(p, id.self.Domain), NotBefore: now.Add(-clockSkew), NotAfter: now.Add(lifetime),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, address := range addresses {
		template.IPAddresses = append(template.IPAddresses, address.AsSlice())
	}
	if slices.Contains(addresses, netip.AddrFrom4([4]byte{127, 0, 0, 1})) || slices.Contains(addresses, netip.IPv6Loopback()) {
		template.DNSNames = append(template.DNSNames, "localhost")
	}
	ca, key := id.Ring().active.httpsAuthority()
	return x509.CreateCertificate(rand.Reader, template, ca, p.public, key)
}

var hostName = regexp.MustCompile(`^[a-z0-9_][a-z0-9_-]*(\.[a-z0-9_][a-z0-9_-]*)*$`)

// dnsNames leaves out a bare name that means some other machine, since a node picks its own.
func dnsNames(p Peer, domain string) (names []string) {
	if name := structs.Fold(p.Name); hostName.MatchString(name) {
		names = append(names, name+".node."+domain)
		if dotted := "." + name; net.ParseIP(name) == nil && !strings.HasSuffix(dotted, "."+domain) && !strings.HasSuffix(dotted, ".localhost") {
			names = append(names, name)
		}
	}
	if p.Server {
		names = append(names, structs.ServerService+".service."+domain)
	}
	return names
}

// SetCertificate takes what a server's Certify returned for this node.
func (id *Identity) SetCertificate(der []byte) error {
	leaf, err := x509.ParseCertificate(der)
	if err != nil {
		return fmt.Errorf("read this node's HTTPS certificate: %w", err)
	}
	id.mu.Lock()
	defer id.mu.Unlock()
	if id.https == nil {
		close(id.certified)
	}
	id.https = &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: id.self.Key, Leaf: leaf}
	return nil
}

// Certificate is for tls.Config.GetCertificate. A server signs its own when that
// is due, so it needs no leader. A node that has just started waits for its first.
func (id *Identity) Certificate(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	if ring := id.Ring(); ring.IsServer() && isDue(id.certificate(), ring) {
		der, err := id.issue(id.Peer(), id.self.Addresses)
		if err == nil {
			err = id.SetCertificate(der)
		}
		if err != nil {
			return nil, err
		}
	}
	select {
	case <-id.certified:
		return id.certificate(), nil
	case <-hello.Context().Done():
		return nil, errors.New("this node has no certificate until it has reached the leader")
	}
}

func (id *Identity) certificate() *tls.Certificate {
	id.mu.Lock()
	defer id.mu.Unlock()
	return id.https
}

func isDue(c *tls.Certificate, ring *Ring) bool {
	return c == nil || string(c.Leaf.AuthorityKeyId) != ring.active.id() || time.Since(c.Leaf.NotBefore.Add(clockSkew)).Abs() > RenewEvery
}
