package dns

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/muster-cluster/muster/structs"
)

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
	for _, want := range []string{"udp: 1400", "192.0.2.0/24/0", `datacenter "dc2" is not served`} {
		if !strings.Contains(reply, want) {
			t.Errorf("reply lacks %q:\n%s", want, reply)
		}
	}
	req.IsEdns0().SetVersion(1)
	if reply := f.exchange("udp", req); reply.Rcode != dns.RcodeBadVers {
		t.Errorf("want BADVERS for an unknown version, got\n%v", reply)
	}
}
