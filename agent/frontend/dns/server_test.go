package dns

import (
	"context"
	"errors"
	"net"
	"testing"

	"github.com/miekg/dns"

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
	if err := f.catalog.fetches.Acquire(t.Context(), maxFetches); err != nil {
		t.Fatal(err)
	}
	f.expect("udp", "web.service.consul A", "web.service.consul. 0 A 192.0.2.1")
	f.expect("udp", "a.node.consul A", "SERVFAIL")
}

func TestQueriesAreBounded(t *testing.T) {
	f := start(t)
	if err := f.queries.Acquire(t.Context(), maxQueries); err != nil {
		t.Fatal(err)
	}
	f.expect("udp", "server.node.consul A", "SERVFAIL")
	f.queries.Release(1)
	f.expect("udp", "server.node.consul A", "server.node.consul. 0 A 127.0.0.1")
}

func TestMessageWithoutItsQuestion(t *testing.T) {
	f := start(t)
	conn, err := dns.Dial("tcp", f.tcp)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if _, err := conn.Write([]byte{0, 1, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0}); err != nil {
		t.Fatal(err)
	}
	if reply, err := conn.ReadMsg(); err != nil || reply.Rcode != dns.RcodeFormatError {
		t.Errorf("got %v, %v; want FORMERR", reply, err)
	}
}

func TestServeClosesItsSockets(t *testing.T) {
	udp, tcp := listenUDP(t), listenTCP(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := New(Config{Logger: servertest.Logger(t)}).Serve(ctx, udp, tcp); err != nil {
		t.Errorf("Serve = %v", err)
	}
	if udpErr, tcpErr := udp.Close(), tcp.Close(); !errors.Is(udpErr, net.ErrClosed) || !errors.Is(tcpErr, net.ErrClosed) {
		t.Errorf("a second Close gave %v and %v", udpErr, tcpErr)
	}
}
