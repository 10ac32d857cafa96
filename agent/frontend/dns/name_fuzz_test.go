package dns

import (
	"encoding/hex"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/muster-cluster/muster/internal/testutil"
	"github.com/muster-cluster/muster/structs"
)

func throughWire(t *testing.T, records ...dns.RR) []dns.RR {
	t.Helper()
	var read dns.Msg
	packed, err := (&dns.Msg{Answer: records}).Pack()
	if err == nil {
		err = read.Unpack(packed)
	}
	if err != nil {
		t.Fatalf("%v cannot be sent: %v", records, err)
	}
	return read.Answer
}

func FuzzName(f *testing.F) {
	for _, seed := range []string{
		"", ".", "web.service", "v1.a.web.service.dc1", "_web._tcp", "_web._v1.service.dc1", "_._.service", "a.b.node.dc1", "c0000201.addr",
		"service.service.service", `a\.b\032.node`, "1.2.0.192.in-addr.arpa.", strings.Repeat("a.", 32) + "ip6.arpa.", "::1.in-addr.arpa.",
		strings.Repeat("a", 64), strings.Repeat("a.", 127), strings.Repeat("a.", 128),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, name string) {
		if isHostName(name) {
			alias := &dns.CNAME{Hdr: header(".", dns.TypeCNAME, 0), Target: dns.Fqdn(name)}
			if got := throughWire(t, alias)[0].(*dns.CNAME).Target; got != alias.Target {
				t.Errorf("the host name arrives as %q", got)
			}
		}
		if _, valid := dns.IsDomainName(name); !valid {
			return
		}
		name = dns.CanonicalName(name)
		if ip := parseReverse(name); ip.IsValid() {
			if usual, _ := dns.ReverseAddr(ip.String()); parseReverse(usual) != ip || ip.Is6() && strings.HasSuffix(name, ".in-addr.arpa.") {
				t.Errorf("it is read as %s, whose name is %s", ip, usual)
			}
		}
		s := parseName(dns.SplitDomainName(name))
		if (s.kind == "") != (s.name == "") || !strings.Contains(name, s.name) || !strings.Contains(name, s.tag) {
			t.Errorf("it is read as %+v", s)
		}
	})
}

// FuzzText checks that a node's metadata arrives byte for byte.
func FuzzText(f *testing.F) {
	for _, seed := range []string{"", `"a" \065 \`, "\x1b[2J\r\n\x00é", strings.Repeat(`\`, 512)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		node := &structs.Node{Node: "a", Meta: map[string]string{"rfc1035-text": value}}
		if node.Normalize() != nil {
			return
		}
		var raw dns.RFC3597
		testutil.Must(t, raw.ToRFC3597(throughWire(t, metaRecords(".", node, 0)...)[0]))
		var got []byte
		for data, _ := hex.DecodeString(raw.Rdata); len(data) > 0; data = data[1+int(data[0]):] {
			got = append(got, data[1:1+int(data[0])]...)
		}
		if string(got) != value {
			t.Errorf("it arrives as %q", got)
		}
	})
}
