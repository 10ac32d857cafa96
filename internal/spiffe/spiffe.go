// Package spiffe makes and checks the certificates of Consul Connect, which name a service by a SPIFFE URI.
package spiffe

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"time"
)

// backdating allows for a peer whose clock is behind.
const backdating = time.Hour

// ID names a service.
type ID struct{ TrustDomain, Datacenter, Service string }

// URI returns it as a certificate has it.
func (id ID) URI() *url.URL {
	return &url.URL{Scheme: "spiffe", Host: id.TrustDomain, Path: "/ns/default/dc/" + id.Datacenter + "/svc/" + id.Service}
}

var servicePath = regexp.MustCompile(`^/ns/default/dc/([^/]+)/svc/(.+)$`)

// Parse undoes URI.
func Parse(uri string) (ID, error) {
	if parsed, err := url.Parse(uri); err == nil && parsed.Scheme == "spiffe" {
		if parts := servicePath.FindStringSubmatch(parsed.Path); parts != nil {
			return ID{parsed.Host, parts[1], parts[2]}, nil
		}
	}
	return ID{}, fmt.Errorf("%.300q is not of the form spiffe://DOMAIN/ns/default/dc/DATACENTER/svc/SERVICE", uri)
}

// NewKey returns a private key, and its PEM.
func NewKey() (*ecdsa.PrivateKey, string) {
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader) // neither can fail for this curve
	der, _ := x509.MarshalECPrivateKey(key)
	return key, encode("EC PRIVATE KEY", der)
}

func encode(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func decode(text string) []byte {
	if block, _ := pem.Decode([]byte(text)); block != nil {
		return block.Bytes
	}
	return nil
}

// ParseCertificate reads the first of a PEM text.
func ParseCertificate(text string) (*x509.Certificate, error) {
	return x509.ParseCertificate(decode(text))
}

// Hex writes a serial number or a key's ID as Connect does.
func Hex(bytes []byte) string { return strings.ReplaceAll(fmt.Sprintf("% x", bytes), " ", ":") }

// Authority is a root with its key.
type Authority struct {
	Certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// NewAuthority returns the PEM of a new root, and of its key.
func NewAuthority(trustDomain string, now time.Time, life time.Duration) (certificate, key string, err error) {
	a := Authority{Certificate: &x509.Certificate{
		Subject: pkix.Name{CommonName: "muster CA " + rand.Text()[:8]}, URIs: []*url.URL{{Scheme: "spiffe", Host: trustDomain}},
		NotBefore: now.Add(-backdating), NotAfter: now.Add(life),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign | x509.KeyUsageDigitalSignature,
	}}
	a.key, key = NewKey()
	certificate, err = a.sign(a.Certificate, a.key.Public())
	return certificate, key, err
}

// OpenAuthority reads what NewAuthority has returned.
func OpenAuthority(certificate, key string) (a Authority, err error) {
	if a.Certificate, err = ParseCertificate(certificate); err == nil {
		a.key, err = x509.ParseECPrivateKey(decode(key))
	}
	return a, err
}

func (a Authority) sign(template *x509.Certificate, key crypto.PublicKey) (string, error) {
	der, err := x509.CreateCertificate(rand.Reader, template, a.Certificate, key, a.key)
	return encode("CERTIFICATE", der), err
}

// CrossSign makes another root an intermediate of this one, so that whoever trusts only this accepts the other's leaves.
func (a Authority) CrossSign(other *x509.Certificate) (string, error) {
	template := *other
	template.SerialNumber = nil
	return a.sign(&template, other.PublicKey)
}

// SignLeaf returns a certificate for both ends of a connection. publicKey is in PKIX form.
func (a Authority) SignLeaf(id ID, publicKey []byte, now time.Time, life time.Duration) (string, error) {
	key, err := x509.ParsePKIXPublicKey(publicKey)
	if err != nil {
		return "", err
	}
	return a.sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: fmt.Sprintf("%.64s", id.Service)}, URIs: []*url.URL{id.URI()}, NotBefore: now.Add(-backdating), NotAfter: now.Add(life),
		BasicConstraintsValid: true, KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth},
	}, key)
}

// Verify returns whom a peer's chain names.
func Verify(chain []*x509.Certificate, roots *x509.CertPool) (ID, error) {
	if len(chain) == 0 || len(chain[0].URIs) != 1 {
		return ID{}, errors.New("it has no certificate that names one service")
	}
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny}}
	for _, intermediate := range chain[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	if _, err := chain[0].Verify(options); err != nil {
		return ID{}, err
	}
	return Parse(chain[0].URIs[0].String())
}
