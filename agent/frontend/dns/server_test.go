package dns

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/muster-cluster/muster/internal/testutil"
	"github.com/muster-cluster/muster/server/servertest"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

func TestAnswersFollowTheCatalog(t *testing.T) {
	f := start(t)
	f.expect("udp", "web.service.consul A", "NXDOMAIN", noData)
	f.add(nodeA, web)
	f.await("web.service.consul A", dns.RcodeSuccess)
	f.cluster.Register(t, wire.Registration{Node: nodeA, Checks: []*structs.HealthCheck{{Name: "disk", Status: structs.Critical}}})
	f.await("web.service.consul A", dns.RcodeNameError)
}

func TestResolvedNamesOutliveTheServers(t *testing.T) {
	t.Parallel()
	f := start(t)
	f.add(nodeA, structs.NodeService{Service: "web", Tags: []string{"blue"}})
	expectKnown := func() {
		f.expect("udp", "web.service.consul A", "web.service.consul. 0 A 192.0.2.1")
		f.expect("udp", "a.node.consul A", "a.node.consul. 0 A 192.0.2.1")
		f.expect("udp", "1.2.0.192.in-addr.arpa PTR", "1.2.0.192.in-addr.arpa. 0 PTR a.node.dc1.consul.")
	}
	expectKnown()
	f.cluster.Stop()
	expectKnown()
	f.expect("tcp", "blue.web.service.consul A", "blue.web.service.consul. 0 A 192.0.2.1")
	f.expect("udp", "unasked.service.consul A", "SERVFAIL")
	expectKnown()
}

func TestResolvedNamesOutliveAFloodOfLookups(t *testing.T) {
	f := start(t)
	f.add(nodeA, web)
	f.expect("udp", "web.service.consul A", "web.service.consul. 0 A 192.0.2.1")
	testutil.Must(t, f.catalog.fetches.Acquire(t.Context(), maxFetches))
	f.expect("udp", "web.service.consul A", "web.service.consul. 0 A 192.0.2.1")
	f.expect("udp", "a.node.consul A", "SERVFAIL")
}

func TestQueriesAreBounded(t *testing.T) {
	f := start(t)
	testutil.Must(t, f.queries.Acquire(t.Context(), maxQueries))
	f.expect("udp", "server.node.consul A", "SERVFAIL")
	f.queries.Release(1)
	f.expect("udp", "server.node.consul A", "server.node.consul. 0 A 127.0.0.1")
}

func TestMessageWithoutItsQuestion(t *testing.T) {
	f := start(t)
	conn, err := dns.Dial("tcp", f.tcp)
	testutil.Must(t, err)
	defer conn.Close()
	if _, err := conn.Write([]byte{0, 1, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0}); err != nil {
		t.Fatal(err)
	}
	if reply, err := conn.ReadMsg(); err != nil || reply.Rcode != dns.RcodeFormatError {
		t.Errorf("got %v, %v; want FORMERR", reply, err)
	}
}

func TestServeClosesItsSockets(t *testing.T) {
	udp, tcp := listenUDP(t), testutil.Listen(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := New(Config{Logger: servertest.Logger(t)}).Serve(ctx, udp, tcp); err != nil {
		t.Errorf("Serve = %v", err)
	}
	if udpErr, tcpErr := udp.Close(), tcp.Close(); !errors.Is(udpErr, net.ErrClosed) || !errors.Is(tcpErr, net.ErrClosed) {
		t.Errorf("a second Close gave %v and %v", udpErr, tcpErr)
	}
}

// recursor returns the address of a resolver that knows only db.example.test, and answers the rest with rcode.
func recursor(t *testing.T, network string, rcode int) string {
	server := &dns.Server{Handler: dns.HandlerFunc(func(w dns.ResponseWriter, req *dns.Msg) {
		reply := new(dns.Msg).SetRcode(req, rcode)
		if req.Question[0].Name == "db.example.test." {
			reply.Rcode, reply.Answer = dns.RcodeSuccess, addressRecords(req.Question[0], netip.MustParseAddr("192.0.2.53"), time.Minute)
		}
		if err := w.WriteMsg(reply); err != nil {
			t.Error(err)
		}
	})}
	var address string
	if network == "udp" {
		server.PacketConn = listenUDP(t)
		address = server.PacketConn.LocalAddr().String()
	} else {
		server.Listener = testutil.Listen(t)
		address = server.Listener.Addr().String()
	}
	servertest.Run(t, func(ctx context.Context) error { return run(ctx, server) })
	return address
}

func TestRecursors(t *testing.T) {
	f := start(t)
	f.add(nodeA, structs.NodeService{Service: "db", Address: "db.example.test", Port: 5432})
	const db = "db.example.test. 60 A 192.0.2.53"
	for _, network := range []string{"udp", "tcp"} {
		refuses, denies := recursor(t, network, dns.RcodeRefused), recursor(t, network, dns.RcodeNameError)
		f.Reload(Settings{Recursors: []string{refuses, denies}, RecursorTimeout: time.Minute})
		f.expect(network, "db.example.test A", db)
		f.expect(network, "none.example.test A", "NXDOMAIN")
		f.expect(network, "9.2.0.192.in-addr.arpa PTR", "NXDOMAIN")
		f.expect(network, "1.2.0.192.in-addr.arpa PTR", "1.2.0.192.in-addr.arpa. 0 PTR a.node.dc1.consul.")
		f.expect(network, "db.service.consul A", "db.service.consul. 0 CNAME db.example.test.", db)
		f.expect(network, "db.service.consul SRV", "db.service.consul. 0 SRV 1 1 5432 db.example.test.", "+"+db)
		f.Reload(Settings{Recursors: []string{refuses}, RecursorTimeout: time.Minute})
		f.expect(network, "none.example.test A", "SERVFAIL")
	}

	f.Reload(Settings{Recursors: []string{listenUDP(t).LocalAddr().String()}, RecursorTimeout: time.Millisecond})
	f.expect("udp", "db.example.test A", "SERVFAIL")
	f.expect("udp", "db.service.consul A", "db.service.consul. 0 CNAME db.example.test.")
}

func TestServiceTTL(t *testing.T) {
	s := Settings{ServiceTTL: map[string]time.Duration{"*": 1, "db*": 2, "db-main*": 3, "DB-main": 4, "db-off": 0}}.withDefaults()
	for service, want := range map[string]time.Duration{"web": 1, "d": 1, "db": 2, "db-main2": 3, "db-main": 4, "db-off": 0} {
		if got := s.ttlOf(service); got != want {
			t.Errorf("ttlOf(%q) = %d, want %d", service, got, want)
		}
	}
}

func TestRecursorPorts(t *testing.T) {
	s := Settings{Recursors: []string{"192.0.2.1", "192.0.2.1:5353", "2001:db8::1", "[2001:db8::1]", "[2001:db8::1]:54", "ns.example.test"}}
	want := []string{"192.0.2.1:53", "192.0.2.1:5353", "[2001:db8::1]:53", "[2001:db8::1]:53", "[2001:db8::1]:54", "ns.example.test:53"}
	if got, err := s.withDefaults().Recursors, s.Validate(); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestValidate(t *testing.T) {
	for want, s := range map[string]Settings{
		"node_ttl is -1s":         {NodeTTL: -time.Second},
		"service_ttl.web is":      {ServiceTTL: map[string]time.Duration{"web": 1 << 31 * time.Second}},
		"udp_answer_limit is -1":  {UDPAnswerLimit: -1},
		"a_record_limit is -1":    {ARecordLimit: -1},
		`alt_domain "a..b"`:       {AltDomain: "a..b"},
		`recursor ""`:             {Recursors: []string{""}},
		`recursor "192.0.2.1:0"`:  {Recursors: []string{"192.0.2.1:0"}},
		`recursor "udp://ns.test`: {Recursors: []string{"udp://ns.test"}},
	} {
		testutil.ErrorContains(t, s.Validate(), want)
	}
}
