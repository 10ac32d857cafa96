package dns

import (
	"context"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/muster-cluster/muster/internal/testutil"
	"github.com/muster-cluster/muster/server/servertest"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// fixture is a DNS server on a client agent of a real cluster.
type fixture struct {
	*Server
	t        *testing.T
	cluster  *servertest.Server
	udp, tcp string
}

func start(t *testing.T) *fixture {
	t.Helper()
	f := &fixture{t: t, cluster: servertest.Start(t)}
	f.Server = New(Config{Datacenter: servertest.Datacenter, Client: f.cluster.RemoteClient(t), Logger: servertest.Logger(t)})
	udp, tcp := listenUDP(t), testutil.Listen(t)
	f.udp, f.tcp = udp.LocalAddr().String(), tcp.Addr().String()
	servertest.Run(t, func(ctx context.Context) error { return f.Serve(ctx, udp, tcp) })
	return f
}

func listenUDP(t *testing.T) net.PacketConn {
	t.Helper()
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	testutil.Must(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

// add registers an instance, with a check of it in each given state.
func (f *fixture) add(node structs.Node, service structs.NodeService, states ...structs.Health) {
	f.t.Helper()
	r := wire.Registration{Node: node, Service: &service}
	testutil.Must(f.t, service.Normalize())
	for _, state := range states {
		r.Checks = append(r.Checks, &structs.HealthCheck{CheckID: service.ID + string(state), ServiceID: service.ID, Status: state})
	}
	f.cluster.Register(f.t, r)
}

// request reads a question such as "web.service.consul SRV".
func request(question string) *dns.Msg {
	name, qtype, _ := strings.Cut(question, " ")
	return new(dns.Msg).SetQuestion(dns.Fqdn(name), dns.StringToType[qtype])
}

func (f *fixture) exchange(network string, req *dns.Msg) *dns.Msg {
	f.t.Helper()
	client := dns.Client{Net: network, Timeout: time.Minute}
	reply, _, err := client.Exchange(req, map[string]string{"udp": f.udp, "tcp": f.tcp}[network])
	if err != nil {
		f.t.Fatalf("ask %v by %s: %v", req.Question, network, err)
	}
	return reply
}

// expect compares a reply with lines that give its code, if that is not NOERROR, and its records.
func (f *fixture) expect(network, question string, want ...string) {
	f.t.Helper()
	if got := describe(f.exchange(network, request(question))); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		f.t.Errorf("%s by %s:\ngot  %q\nwant %q", question, network, got, want)
	}
}

// await asks until the reply has the code, since a slow server lets a held answer through.
func (f *fixture) await(question string, rcode int) {
	f.t.Helper()
	for deadline := time.Now().Add(time.Minute); f.exchange("udp", request(question)).Rcode != rcode; {
		if time.Now().After(deadline) {
			f.t.Fatalf("%s never gave %s", question, dns.RcodeToString[rcode])
		}
	}
}

// describe marks authority records with "^" and additional ones with "+".
func describe(reply *dns.Msg) []string {
	var lines []string
	if reply.Rcode != dns.RcodeSuccess {
		lines = append(lines, dns.RcodeToString[reply.Rcode])
	}
	for mark, section := range map[string][]dns.RR{"": reply.Answer, "^": reply.Ns, "+": reply.Extra} {
		for _, rr := range section {
			if soa, ok := rr.(*dns.SOA); ok {
				soa.Serial = 0
			}
			lines = append(lines, mark+strings.Join(slices.Delete(strings.Fields(rr.String()), 2, 3), " "))
		}
	}
	slices.Sort(lines)
	return lines
}

const (
	soa    = "consul. 0 SOA ns.consul. hostmaster.consul. 0 3600 600 86400 0"
	noData = "^" + soa
)

var (
	nodeA = structs.Node{Node: "a", Address: "192.0.2.1"}
	nodeB = structs.Node{Node: "b", Address: "192.0.2.2"}
	web   = structs.NodeService{Service: "web", Port: 80}
)
