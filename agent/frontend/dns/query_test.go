package dns

import (
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/muster-cluster/muster/structs"
)

func TestServiceNames(t *testing.T) {
	f := start(t)
	weights := structs.Weights{Passing: 7, Warning: 2}
	f.add(nodeA, structs.NodeService{Service: "web", Port: 80, Tags: []string{"v1.2", "Blue"}, Weights: weights}, structs.Passing)
	f.add(nodeB, structs.NodeService{Service: "web", Port: 81, Address: "2001:db8::2", Weights: weights}, structs.Passing, structs.Warning)
	f.add(structs.Node{Node: "c", Address: "192.0.2.3"}, web, structs.Critical)
	f.add(nodeA, structs.NodeService{Service: "down"}, structs.Critical)
	f.add(nodeA, structs.NodeService{Service: "twice", ID: "1", Port: 1})
	f.add(nodeA, structs.NodeService{Service: "twice", ID: "2", Port: 2})
	f.add(nodeA, structs.NodeService{Service: "twice", ID: "3", Port: 2})
	f.add(structs.Node{Node: "not a label", Address: "192.0.2.4"}, structs.NodeService{Service: "odd", Port: 1})
	f.add(nodeA, structs.NodeService{Service: "odd", Address: "not a host"})
	f.add(nodeA, structs.NodeService{Service: "dual", Address: "192.0.2.5", TaggedAddresses: map[string]structs.ServiceAddress{"lan_ipv6": {Address: "2001:db8::5"}}})

	const glueA, addrB = "+a.node.dc1.consul. 0 A 192.0.2.1", "20010db8000000000000000000000002.addr.dc1.consul."
	both := func(name string) []string {
		return []string{name + " 0 SRV 1 7 80 a.node.dc1.consul.", name + " 0 SRV 1 2 81 " + addrB, glueA, "+" + addrB + " 0 AAAA 2001:db8::2"}
	}
	for question, want := range map[string][]string{
		"web.service.consul A":          {"web.service.consul. 0 A 192.0.2.1"},
		"web.service.consul AAAA":       {"web.service.consul. 0 AAAA 2001:db8::2"},
		"web.service.consul ANY":        {"web.service.consul. 0 A 192.0.2.1", "web.service.consul. 0 AAAA 2001:db8::2"},
		"WeB.SeRvIcE.Dc1.CoNsUl A":      {"WeB.SeRvIcE.Dc1.CoNsUl. 0 A 192.0.2.1"},
		"web.service.consul SRV":        both("web.service.consul."),
		"_web._tcp.service.consul SRV":  both("_web._tcp.service.consul."),
		"_web._tcp.consul SRV":          both("_web._tcp.consul."),
		"_web._tcp.dc1.consul SRV":      both("_web._tcp.dc1.consul."),
		"_web._blue.service.consul SRV": {"_web._blue.service.consul. 0 SRV 1 7 80 a.node.dc1.consul.", glueA},
		"v1.2.web.service.consul ANY":   {"v1.2.web.service.consul. 0 A 192.0.2.1"},
		"twice.service.consul A":        {"twice.service.consul. 0 A 192.0.2.1"},
		"twice.service.consul SRV": {
			"twice.service.consul. 0 SRV 1 1 1 a.node.dc1.consul.", "twice.service.consul. 0 SRV 1 1 2 a.node.dc1.consul.", glueA, glueA,
		},
		"odd.service.consul SRV":     {"odd.service.consul. 0 SRV 1 1 1 c0000204.addr.dc1.consul.", "+c0000204.addr.dc1.consul. 0 A 192.0.2.4"},
		"5.2.0.192.in-addr.arpa PTR": {"5.2.0.192.in-addr.arpa. 0 PTR dual.service.dc1.consul."},
		"dual.service.consul A":      {"dual.service.consul. 0 A 192.0.2.5"},
		"dual.service.consul AAAA":   {"dual.service.consul. 0 AAAA 2001:db8::5"},

		"web.service.consul MX":          {noData},
		"twice.service.consul AAAA":      {noData},
		"green.web.service.consul A":     {"NXDOMAIN", noData},
		"down.service.consul A":          {"NXDOMAIN", noData},
		"none.service.consul SRV":        {"NXDOMAIN", noData},
		`\000.service.consul A`:          {"NXDOMAIN", noData},
		"service.consul A":               {noData},
		"consul A":                       {noData},
		"dc1.consul A":                   {noData},
		"node.dc1.consul A":              {noData},
		"_tcp.service.consul A":          {noData},
		"_blue.service.consul A":         {noData},
		"2.web.service.consul A":         {noData},
		"nonsense.consul A":              {"NXDOMAIN", noData},
		"web.nonsense.consul A":          {"NXDOMAIN", noData},
		"web.service.dc1.x.consul A":     {"NXDOMAIN", noData},
		"web.service.elsewhere.consul A": {"SERVFAIL"},
	} {
		f.expect("udp", question, want...)
		f.expect("tcp", question, want...)
	}
}

func TestNodeAndZoneNames(t *testing.T) {
	f := start(t)
	long := strings.Repeat("x", 300)
	f.add(structs.Node{Node: "a", Address: "192.0.2.1", Meta: map[string]string{"rack": "r`1\\", "rfc1035-note": "bare"}}, web)
	f.add(structs.Node{Node: "b.east", Address: "2001:db8::2"}, web)
	f.add(structs.Node{Node: "c", Address: "192.0.2.3", Meta: map[string]string{"k": long}}, web)
	reverse6, _ := dns.ReverseAddr("2001:db8::2")

	const a, rack, note = "a.node.consul. 0 A 192.0.2.1", "a.node.consul. 0 TXT \"rack=r``1\\\\\"", `a.node.consul. 0 TXT "bare"`
	const ns, nsGlue = "consul. 0 NS server.node.dc1.consul.", "+server.node.dc1.consul. 0 A 127.0.0.1"
	for question, want := range map[string][]string{
		"a.node.consul A":             {a, "+" + rack, "+" + note},
		"a.node.consul TXT":           {rack, note},
		"a.node.consul ANY":           {a, rack, note},
		"a.node.consul SRV":           nil,
		"b.east.node.dc1.consul AAAA": {"b.east.node.dc1.consul. 0 AAAA 2001:db8::2"},
		"b.east.node.consul A":        nil,
		"c.node.consul TXT":           {`c.node.consul. 0 TXT "k=` + long[:253] + `" "` + long[253:] + `"`},
		"none.node.consul A":          {"NXDOMAIN", noData},

		"c0000263.addr.dc1.consul A":    {"c0000263.addr.dc1.consul. 0 A 192.0.2.99"},
		"c0000263.addr.dc1.consul AAAA": {noData},
		"c00002.addr.dc1.consul A":      {"NXDOMAIN", noData},

		"1.2.0.192.in-addr.arpa PTR": {"1.2.0.192.in-addr.arpa. 0 PTR a.node.dc1.consul."},
		reverse6 + " PTR":            {reverse6 + " 0 PTR b.east.node.dc1.consul."},
		"9.2.0.192.in-addr.arpa PTR": {"NXDOMAIN"},
		"9.2.0.192.in-addr.arpa A":   {"NXDOMAIN"},
		"1.2.0.192.in-addr.arpa A":   nil,
		"east.node.consul A":         {noData},
		"example.test A":             {"SERVFAIL"},

		"consul SOA":  {soa, "^" + ns, nsGlue},
		"consul NS":   {ns, nsGlue},
		"consul AXFR": {"NOTIMP"},
	} {
		f.expect("udp", question, want...)
	}
	if reply := f.exchange("udp", request("a.node.consul A")); !reply.Authoritative || reply.RecursionAvailable {
		t.Errorf("want an authoritative reply that offers no recursion, got\n%v", reply)
	}
	if reply := f.exchange("udp", request("250.2.0.192.in-addr.arpa PTR")); reply.Authoritative || !reply.RecursionAvailable {
		t.Errorf("want Consul's flags for an unknown address, got\n%v", reply)
	}
}

func TestHostNames(t *testing.T) {
	f := start(t)
	f.add(structs.Node{Node: "hosted", Address: "db.example.test"}, structs.NodeService{Service: "db", Port: 5432})
	f.add(nodeA, structs.NodeService{Service: "alias", Address: "a.node.consul", Port: 1})
	f.add(nodeA, structs.NodeService{Service: "self", Address: "self.service.consul"})
	f.add(nodeA, structs.NodeService{Service: "mixed", Address: "db.example.test"})
	f.add(nodeB, structs.NodeService{Service: "mixed"})
	f.add(nodeA, structs.NodeService{Service: "ping", Address: "pong.service.consul"})
	f.add(nodeA, structs.NodeService{Service: "pong", Address: "ping.service.consul"})
	for question, want := range map[string][]string{
		"hosted.node.consul A":     {"hosted.node.consul. 0 CNAME db.example.test."},
		"db.service.consul A":      {"db.service.consul. 0 CNAME db.example.test."},
		"db.service.consul SRV":    {"db.service.consul. 0 SRV 1 1 5432 db.example.test."},
		"alias.service.consul A":   {"alias.service.consul. 0 CNAME a.node.consul.", "a.node.consul. 0 A 192.0.2.1"},
		"alias.service.consul SRV": {"alias.service.consul. 0 SRV 1 1 1 a.node.consul.", "+a.node.consul. 0 A 192.0.2.1"},
		"self.service.consul A":    {"self.service.consul. 0 A 192.0.2.1"},
		"mixed.service.consul A":   {"mixed.service.consul. 0 A 192.0.2.2"},
		"ping.service.consul A":    {"ping.service.consul. 0 CNAME pong.service.consul.", "pong.service.consul. 0 CNAME ping.service.consul."},
	} {
		f.expect("tcp", question, want...)
	}
}

func TestReload(t *testing.T) {
	f := start(t)
	f.add(structs.Node{Node: "a", Address: "192.0.2.1", Meta: map[string]string{"k": "v"}}, web)
	f.add(nodeB, web, structs.Warning)
	f.expect("udp", "web.service.consul A", "web.service.consul. 0 A 192.0.2.1", "web.service.consul. 0 A 192.0.2.2")

	f.Reload(Settings{
		NodeTTL: time.Minute, ServiceTTL: map[string]time.Duration{"W*": 5 * time.Second}, OnlyPassing: true,
		DisableNodeMetaTXT: true, DisableStale: true, AltDomain: "Other.Consul", SOA: SOA{Retry: 1, MinTTL: 9},
	})
	f.expect("udp", "web.service.consul A", "web.service.consul. 5 A 192.0.2.1")
	f.expect("udp", "a.node.consul A", "a.node.consul. 60 A 192.0.2.1")
	f.expect("udp", "a.node.consul TXT", `a.node.consul. 60 TXT "k=v"`)
	f.expect("udp", "web.service.other.consul SRV",
		"web.service.other.consul. 5 SRV 1 1 80 a.node.dc1.other.consul.", "+a.node.dc1.other.consul. 5 A 192.0.2.1")
	f.expect("udp", "none.node.consul A", "NXDOMAIN", "^consul. 9 SOA ns.consul. hostmaster.consul. 0 3600 1 86400 9")
}

func TestConnectNames(t *testing.T) {
	f := start(t)
	f.add(nodeA, web)
	f.add(nodeB, structs.NodeService{Kind: structs.KindConnectProxy, Service: "front", Port: 9, Proxy: &structs.Proxy{DestinationServiceName: "web"}})
	f.add(nodeA, structs.NodeService{Service: "native", Connect: structs.Connect{Native: true}})

	f.expect("udp", "web.service.consul A", "web.service.consul. 0 A 192.0.2.1")
	f.expect("udp", "web.connect.consul SRV", "web.connect.consul. 0 SRV 1 1 9 b.node.dc1.consul.", "+b.node.dc1.consul. 0 A 192.0.2.2")
	f.expect("udp", "native.connect.dc1.consul A", "native.connect.dc1.consul. 0 A 192.0.2.1")
	f.expect("udp", "front.connect.consul A", "NXDOMAIN", noData)
}

func TestNamesOfUnknownQueriesAndPeers(t *testing.T) {
	f := start(t)
	f.expect("udp", "web.query.consul A", "NXDOMAIN", noData)
	f.expect("udp", "web.service.eu.peer.consul A", "NXDOMAIN", noData)
}

func TestAnswersAreCutToSize(t *testing.T) {
	const instances = 40
	f := start(t)
	for i := range instances {
		f.add(structs.Node{Node: fmt.Sprintf("n%02d", i), Address: fmt.Sprint("192.0.2.", i), Meta: map[string]string{"k": strings.Repeat("v", 500)}}, web)
	}
	for name, tc := range map[string]struct {
		settings       Settings
		network, qtype string
		edns           uint16
		answers        int
		truncated      bool
	}{
		"plain UDP":                  {network: "udp", qtype: "A", answers: 3},
		"metadata gives way":         {network: "udp", qtype: "SRV", answers: 3},
		"EDNS with no more room":     {network: "udp", qtype: "A", edns: 512, answers: 3},
		"EDNS":                       {network: "udp", qtype: "A", edns: 1232, answers: instances},
		"EDNS without room for all":  {network: "udp", qtype: "SRV", edns: 1232, answers: 21},
		"TCP":                        {network: "tcp", qtype: "SRV", answers: instances},
		"enable_truncate":            {Settings{EnableTruncate: true}, "udp", "A", 0, 3, true},
		"enable_truncate, all fit":   {Settings{EnableTruncate: true}, "udp", "A", 1232, instances, false},
		"udp_answer_limit":           {Settings{UDPAnswerLimit: 5}, "udp", "A", 0, 5, false},
		"udp_answer_limit over room": {Settings{UDPAnswerLimit: 99}, "udp", "A", 0, 29, false},
		"disable_compression":        {Settings{UDPAnswerLimit: 99, DisableCompression: true}, "udp", "A", 0, 14, false},
		"a_record_limit":             {Settings{ARecordLimit: 2, EnableTruncate: true}, "tcp", "A", 0, 2, false},
	} {
		f.Reload(tc.settings)
		req := request("web.service.consul " + tc.qtype)
		if tc.edns != 0 {
			req.SetEdns0(tc.edns, false)
		}
		reply := f.exchange(tc.network, req)
		if len(reply.Answer) != tc.answers || reply.Truncated != tc.truncated {
			t.Errorf("%s: %d answers, truncated %t; want %d, %t", name, len(reply.Answer), reply.Truncated, tc.answers, tc.truncated)
		}
		if glue := glueOf(reply.Answer, reply.Extra); tc.qtype == "SRV" && len(glue) != tc.answers {
			t.Errorf("%s: %d of %d targets have their address", name, len(glue), tc.answers)
		}
	}

	f.Reload(Settings{})
	if reply := f.exchange("udp", request("n00.node.consul TXT")); !reply.Truncated {
		t.Errorf("a reply with room for no answer must send the client to TCP, got\n%v", reply)
	}
	seen := map[string]bool{}
	for range 10 {
		for _, line := range describe(f.exchange("udp", request("web.service.consul A"))) {
			seen[line] = true
		}
	}
	if len(seen) <= 3 {
		t.Errorf("ten queries gave only %v", seen)
	}
}

func TestEDNS(t *testing.T) {
	f := start(t)
	req := request("web.service.dc2.consul A").SetEdns0(1400, false)
	req.IsEdns0().Option = []dns.EDNS0{&dns.EDNS0_SUBNET{Code: dns.EDNS0SUBNET, Family: 1, SourceNetmask: 24, Address: net.IPv4(192, 0, 2, 0)}}
	reply := f.exchange("udp", req).String()
	for _, want := range []string{"udp: 1400", "192.0.2.0/24/0", `No path to datacenter "dc2"`} {
		if !strings.Contains(reply, want) {
			t.Errorf("reply lacks %q:\n%s", want, reply)
		}
	}
	req.IsEdns0().SetVersion(1)
	if reply := f.exchange("udp", req); reply.Rcode != dns.RcodeBadVers {
		t.Errorf("want BADVERS for an unknown version, got\n%v", reply)
	}
}
