package keys

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/netip"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster-cluster/muster/internal/testutil"
)

func identity(ring *Ring, name string) *Identity {
	return NewIdentity(ring, Self{Name: name, Key: NewOwnKey(), Domain: "consul", Addresses: []netip.Addr{netip.MustParseAddr("127.0.0.1")}})
}

// connect returns the callee's end of a connection, if both sides accept it.
func connect(t *testing.T, from, to *Identity) (accepted *Conn, _ error) {
	listener := testutil.Listen(t)
	served := make(chan error)
	go func() {
		raw, err := listener.Accept()
		if err == nil {
			accepted, err = to.Accept(t.Context(), raw)
		}
		served <- err
	}()
	_, err := from.Dial(t.Context(), listener.Addr().String())
	err = errors.Join(err, <-served)
	t.Cleanup(func() {
		from.Disconnect(func(Peer) bool { return true })
		to.Disconnect(func(Peer) bool { return true })
	})
	return accepted, err
}

func TestWhoMayCallWhom(t *testing.T) {
	ring := New()
	added, _ := ring.Rotate()
	switched, _ := added.Rotate()
	retired, _ := switched.Rotate()
	for name, tc := range map[string]struct {
		from, to *Ring
		ok       bool
	}{
		"server to server": {ring, ring, true},
		"node to server":   {ring.ForNodes(), ring, true},
		"to a node":        {ring, ring.ForNodes(), false},
		"another cluster":  {New(), ring, false},
		"before step 1":    {ring.ForNodes(), added, true},
		"before step 2":    {added.ForNodes(), switched, true},
		"ahead at step 2":  {switched.ForNodes(), added, true},
		"before step 3":    {switched.ForNodes(), retired, true},
		"two steps behind": {added.ForNodes(), retired, false},
		"two steps ahead":  {switched, ring, false},
		"a retired server": {ring, retired, false},
		"to a retired one": {retired.ForNodes(), ring, false},
	} {
		from := identity(tc.from, "caller")
		accepted, err := connect(t, from, identity(tc.to, "callee"))
		if (err == nil) != tc.ok {
			t.Errorf("%s: %v, want success %t", name, err, tc.ok)
		} else if tc.ok && (accepted.Peer.Name != "caller" || accepted.Peer.Key != from.Peer().Key || accepted.Peer.Server != tc.from.IsServer()) {
			t.Errorf("%s: the caller is %+v", name, accepted.Peer)
		}
	}
}

func TestRetiredKeyLosesItsConnectionsAndItsToken(t *testing.T) {
	first := New()
	server := identity(first, "server")
	accepted, err := connect(t, identity(first.ForNodes(), "node"), server)
	testutil.Must(t, err)
	for ring, step := first, Step(0); step != Retired; {
		ring, step = ring.Rotate()
		server.Use(ring)
		_, err := accepted.Write([]byte{0})
		if live := step != Retired; (err == nil) != live || ring.IsAdminToken(first.AdminToken()) != live {
			t.Errorf("step %d: write: %v; the first token works: %t", step, err, ring.IsAdminToken(first.AdminToken()))
		}
	}
	if first.ForNodes().IsAdminToken(first.AdminToken()) || first.IsAdminToken("") {
		t.Error("a node knows the token, or none is one")
	}
}

func TestANodesNameCannotMeanAnotherMachine(t *testing.T) {
	for name, want := range map[string][]string{
		"Web-1":                 {"web-1.node.consul", "web-1"},
		"db.example.com":        {"db.example.com.node.consul", "db.example.com"},
		"other.node.consul":     {"other.node.consul.node.consul"},
		"consul.service.consul": {"consul.service.consul.node.consul"},
		"localhost":             {"localhost.node.consul"},
		"10.0.0.1":              {"10.0.0.1.node.consul"},
		"*":                     nil,
		"other.":                nil,
	} {
		if got := dnsNames(Peer{Name: name}, "consul"); !slices.Equal(got, want) {
			t.Errorf("%q is certified as %q, want %q", name, got, want)
		}
	}
}

func TestServerRenewsItsCertificateWhichAllowsForAWrongClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(24 * time.Hour) // the bubble's clock starts on the authority's first day
		ring := New()
		server, roots := identity(ring, "server"), x509.NewCertPool()
		roots.AppendCertsFromPEM(ring.CA())
		for i := range 10 {
			callersTime := func() time.Time { return time.Now().Add(time.Duration(i%3-1) * 23 * time.Hour) }
			near, far := net.Pipe()
			go func() {
				_ = tls.Server(far, &tls.Config{GetCertificate: server.Certificate, SessionTicketsDisabled: true}).Handshake()
			}()
			err := tls.Client(near, &tls.Config{RootCAs: roots, ServerName: "consul.service.consul", Time: callersTime}).Handshake()
			if near.Close(); err != nil {
				t.Fatalf("at %s: %v", time.Now(), err)
			}
			time.Sleep(lifetime / 3)
		}
	})
}
