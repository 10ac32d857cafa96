package proxy

import (
	"crypto/x509"
	"testing"
	"time"

	"github.com/muster-cluster/muster/internal/spiffe"
	"github.com/muster-cluster/muster/internal/testutil"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

func TestAClustersRootsVouchOnlyForItsOwnServices(t *testing.T) {
	authorities, trust := map[string]spiffe.Authority{}, wire.Trust{TrustDomain: "own"}
	for _, name := range []string{"own", "eu", "us", "stranger"} {
		certificate, key, err := spiffe.NewAuthority(name, time.Now(), time.Hour)
		testutil.Must(t, err)
		authorities[name], err = spiffe.OpenAuthority(certificate, key)
		if testutil.Must(t, err); name == "own" {
			trust.Roots = []*structs.CARoot{{Certificate: certificate}}
		} else if name != "stranger" {
			trust.Peers = append(trust.Peers, wire.PeerTrust{Name: name, TrustDomain: name, Roots: []string{certificate}})
		}
	}
	key, _ := spiffe.NewKey()
	public, _ := x509.MarshalPKIXPublicKey(key.Public())
	for signer, authority := range authorities {
		for domain := range authorities {
			signed, err := authority.SignLeaf(spiffe.ID{TrustDomain: domain, Datacenter: "dc1", Service: "app"}, public, time.Now(), time.Hour)
			testutil.Must(t, err)
			leaf, err := spiffe.ParseCertificate(signed)
			testutil.Must(t, err)
			want := map[string]string{"own own": "app", "eu eu": "peer:eu/app", "us us": "peer:us/app"}[signer+" "+domain]
			if got, err := newRoots(trust).verify([]*x509.Certificate{leaf}); got != want || (err == nil) != (want != "") {
				t.Errorf("a leaf of %s, signed by %s, is %q: %v", domain, signer, got, err)
			}
		}
	}
}
