package dns

import (
	"context"
	"net/netip"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/muster-cluster/muster/server/servertest"
	"github.com/muster-cluster/muster/structs"
)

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
		server.Listener = listenTCP(t)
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
