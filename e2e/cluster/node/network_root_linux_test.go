//go:build root

package node

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/muster-cluster/muster/agent/node/keeper/keepertest"
	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

// greet tells each caller, by TCP and by UDP, who answers and whom it sees.
func greet(name, address string) (stop func(), _ error) {
	stream, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	packets, err := net.ListenPacket("udp", address)
	if err != nil {
		return nil, err
	}
	greeting := func(caller net.Addr) []byte {
		host, _, _ := net.SplitHostPort(caller.String())
		return []byte(name + " sees " + host)
	}
	go func() {
		for conn, err := stream.Accept(); err == nil; conn, err = stream.Accept() {
			_, _ = conn.Write(greeting(conn.RemoteAddr()))
			conn.Close()
		}
	}()
	go func() {
		for _, caller, err := packets.ReadFrom(make([]byte, 64)); err == nil; _, caller, err = packets.ReadFrom(make([]byte, 64)) {
			_, _ = packets.WriteTo(greeting(caller), caller)
		}
	}()
	return func() { stream.Close(); packets.Close() }, nil
}

var greeterStandIn = DeclareStandIn("greeter", func(ports []string) error {
	for _, port := range ports {
		if _, err := greet(os.Getenv("MUSTER_CONTAINER_ID"), ":"+port); err != nil {
			return err
		}
	}
	select {}
})

// silence is how long a caller waits for an answer that must not come. One that must is asked for again.
const silence = 500 * time.Millisecond

func hear(conn net.Conn) string {
	_ = conn.SetDeadline(time.Now().Add(silence))
	if conn.LocalAddr().Network() == "udp" {
		_, _ = conn.Write([]byte("hello"))
	}
	answer := make([]byte, 200)
	n, _ := conn.Read(answer)
	return cmp.Or(string(answer[:n]), "nothing")
}

func call(network, address, device string) string {
	dialer := net.Dialer{Timeout: silence, Control: func(_, _ string, raw syscall.RawConn) error {
		return raw.Control(func(fd uintptr) { _ = syscall.BindToDevice(int(fd), device) })
	}}
	conn, err := dialer.Dial(network, address)
	if err != nil {
		return "nothing"
	}
	defer conn.Close()
	return hear(conn)
}

// callerStandIn takes a network, an address, and the link to bind to or "".
var callerStandIn = DeclareStandIn("caller", func(args []string) error {
	_, err := io.WriteString(os.Stdout, call(args[0], args[1], args[2]))
	return err
})

// site is a node with a neighbour, on a LAN of their own.
type site struct {
	*Agent
	node, neighbour *Host
}

func startSite(t *testing.T, address string, options ...Option) site {
	lan := NewLAN(t)
	s := site{node: lan.AddHost("10.7.0.1"), neighbour: lan.AddHost("10.7.0.2")}
	Invocation{Prefix: s.node.Prefix(), Binary: "sh"}.OK(t, "-ec", "cd /proc/sys/net/ipv4; echo 0 >ip_forward; echo 10000 20000 >ip_local_port_range")
	s.node.IP("route add default via 10.7.0.2")
	s.neighbour.IP("route add default via 10.7.0.1") // so that it can try what it should not reach
	on := func(a *Agent) { a.Address, a.ClientAddress = address, "127.0.0.1" }
	s.Agent = NewAgent(t, append([]Option{on, WithPrefix(s.node.Prefix()...), WithFlags("-server", "-bootstrap-expect=1", "-insecure", "-work")}, options...)...).Start()
	Eventually(t, "a leader", func() error { return Equal(s.Try("status").Code, 0) })
	return s
}

// greeters applies a fleet whose ports "tcp" and "udp" lead to 80, and which listens on 81 too.
func (s site) greeters(name string, count int, settings ...string) (ready []api.Container) {
	s.T.Helper()
	s.Muster("apply", WriteWorkload(s.T, `fleet %q {
		count          = %d
		command        = %s
		shutdown_delay = "0s"
		service_port   = "tcp"
		port "tcp" { to = 80 }
		check "up" {
			port = "tcp"
			tcp  = true
		}
		%s
	}`, name, count, greeterStandIn.HCL("81", "80"), cmp.Or(strings.Join(settings, "\n"), "port \"udp\" {\nto = 80\nprotocol = \"udp\"\n}")))
	var status struct{ Containers []api.Container }
	Must(s.T, json.Unmarshal([]byte(s.Muster("status", "-json", name)), &status))
	for _, c := range status.Containers {
		if !c.Ended() && !c.Draining {
			ready = append(ready, c)
		}
	}
	return ready
}

func at(host string, c api.Container, port string) string {
	return net.JoinHostPort(host, strconv.Itoa(c.Ports[port]))
}

func (s site) exec(c api.Container, argv ...string) string {
	s.T.Helper()
	return strings.TrimSpace(s.Muster(append([]string{"exec", c.ID, "--"}, argv...)...))
}

func (s site) addressOf(c api.Container) string { return s.exec(c, "hostname", "-I") }

// caller is somewhere to call from.
type caller func(network, address string) string

func onHost(h *Host) caller {
	return func(network, address string) (answer string) {
		_ = h.Inside(func() error { answer = call(network, address, ""); return nil })
		return answer
	}
}

func (s site) within(c api.Container, device string) caller {
	return func(network, address string) string {
		return s.exec(c, callerStandIn.Argv(network, address, device)...)
	}
}

func (from caller) reaches(t *testing.T, network, address string, parts ...string) {
	t.Helper()
	Eventually(t, network+" "+address, func() error { return Contains(from(network, address), parts...) })
}

func (from caller) misses(t *testing.T, addresses ...string) {
	t.Helper()
	for _, address := range addresses {
		if answers := from("tcp", address) + ", " + from("udp", address); answers != "nothing, nothing" {
			t.Errorf("%s answers %s", address, answers)
		}
	}
}

func greetOn(t *testing.T, h *Host, name, address string) {
	Must(t, h.Inside(func() error {
		stop, err := greet(name, address)
		if err == nil {
			t.Cleanup(stop)
		}
		return err
	}))
}

func (s site) run(script string) string {
	s.T.Helper()
	return Invocation{Prefix: s.node.Prefix(), Binary: "sh"}.OK(s.T, "-ec", script)
}

// routes asks the node's kernel whether it would pass on a packet from its neighbour's link, if the firewall let it.
func (s site) routes(from, to string) bool {
	return s.run("ip route get "+to+" from "+from+" iif eth0 2>/dev/null || :") != ""
}

// leftovers is "" on a node that has no trace of a private network.
func (s site) leftovers() string {
	return s.run("{ ip -br link; nft list ruleset; } | grep muster || :; ip rule | grep iif || :; grep -sv 0 /proc/sys/net/ipv4/conf/*/forwarding || :")
}

func TestAPrivateNetworkMapsItsPortsAndIsClosedOtherwise(t *testing.T) {
	t.Parallel()
	s := startSite(t, "10.7.0.1", WithFlags("-network-block", "10.7.0.64/26"))
	s.neighbour.IP("address add 10.7.0.77/24 dev eth0")
	s.node.IP("link add inner0 up type veth peer name inner1")
	s.run("ip link set inner1 up; ip address add 10.8.0.1/24 dev inner0")
	greetOn(t, s.neighbour, "neighbour", "10.7.0.2:7")
	greetOn(t, s.neighbour, "blocked", "10.7.0.77:7")
	greetOn(t, s.node, "loopback", "127.0.0.1:7")
	greetOn(t, s.node, "node", "0.0.0.0:8")
	both := s.greeters("web", 2)
	one, other := both[0], both[1]
	inside, private := s.within(one, ""), s.addressOf(other)

	check := func() {
		for _, network := range []string{"tcp", "udp"} {
			onHost(s.neighbour).reaches(t, network, at("10.7.0.1", one, network), one.ID+" sees 10.7.0.2")
			onHost(s.node).reaches(t, network, at("10.7.0.1", one, network), one.ID+" sees 10.7.0.1")
			onHost(s.node).reaches(t, network, at("127.0.0.1", other, network), other.ID)
			inside.reaches(t, network, at("10.7.0.1", one, network), one.ID)
			inside.reaches(t, network, at("10.7.0.1", other, network), other.ID)
			inside.reaches(t, network, "10.7.0.2:7", "neighbour sees 10.7.0.1")
		}
	}
	checkClosed := func() {
		inside.misses(t, private+":80", private+":81", "127.0.0.1:7", "10.199.0.1:8", "10.7.0.77:7")
		s.within(one, "eth0").misses(t, "127.0.0.1:7")
		onHost(s.neighbour).misses(t, private+":81")
		Must(t, Equal(s.routes("10.7.0.2", "10.8.0.2"), false))
	}
	check()
	checkClosed()
	onHost(s.neighbour).misses(t, private+":80")
	Must(t, cmp.Or(
		Equal(onHost(s.neighbour)("udp", at("10.7.0.1", one, "tcp")), "nothing"),
		Equal(s.exec(one, "sh", "-c", "echo $MUSTER_ADDRESS $MUSTER_PORT_TCP $MUSTER_HOSTPORT_TCP"), "0.0.0.0 80 "+at("10.7.0.1", one, "tcp")),
		Contains(s.run("nft list ruleset"), `iifname "eth0" drop`), // the machine has not become a router
	))

	// A reload is repaired, and opens nothing while the keeper cannot act.
	keeper := keepertest.PID(s.DataDir + "/work")
	Must(t, syscall.Kill(keeper, syscall.SIGSTOP))
	s.run("nft list ruleset >" + Sandbox(t) + "/saved; nft flush ruleset")
	checkClosed()
	Must(t, syscall.Kill(keeper, syscall.SIGCONT))
	s.run("ip rule add pref 32765 table local; ip rule del pref 0") // as for VRFs
	check()
	s.run("nft flush ruleset; nft -f " + Sandbox(t) + "/saved")

	// This is what Docker does as it starts.
	s.run("echo 1 >/proc/sys/net/ipv4/ip_forward; iptables -N DOCKER-USER; iptables -A FORWARD -j DOCKER-USER; iptables -P FORWARD DROP")
	check()
	s.run("iptables-save | iptables-restore")
	Eventually(t, "routing to be left to its new user", func() error { return Equal(strings.Contains(s.run("nft list ruleset"), `"eth0" drop`), false) })
	Eventually(t, "the machine to route", func() error { return Equal(s.routes("10.7.0.2", "10.8.0.2"), true) })
	Must(t, Equal(strings.Count(s.run("iptables -S DOCKER-USER"), "muster+"), 4))
	s.Muster("delete", "web")
	s.run("echo 0 >/proc/sys/net/ipv4/ip_forward")
	Eventually(t, "a clean node", func() error { return Equal(s.leftovers(), "") })
}

func TestANodeOnLoopbackMapsPortsThereAlone(t *testing.T) {
	t.Parallel()
	s := startSite(t, "127.0.0.1")
	greetOn(t, s.node, "loopback", "127.0.0.1:31999")
	both := s.greeters("web", 2)
	one, other := both[0], both[1]
	for _, network := range []string{"tcp", "udp"} {
		onHost(s.node).reaches(t, network, at("127.0.0.1", one, network), one.ID)
		s.within(one, "").reaches(t, network, at("127.0.0.1", one, network), one.ID)
		s.within(one, "").reaches(t, network, at("127.0.0.1", other, network), other.ID)
	}
	fixed := s.greeters("fixed", 1, "port \"fixed\" {\nstatic = 5432\nto = 80\n}")[0]
	s.within(one, "").reaches(t, "tcp", "fixed.service.consul:5432", fixed.ID)
	s.within(fixed, "").reaches(t, "udp", "fixed.service.consul:5432", fixed.ID)
	s.Muster("delete", "fixed")
	s.within(one, "").misses(t, "127.0.0.1:31999", "web.service.consul:31999")
	s.within(one, "eth0").misses(t, "127.0.0.1:31999")

	// The neighbour sends loopback addresses to the node.
	Invocation{Prefix: s.neighbour.Prefix(), Binary: "sh"}.OK(t, "-ec", `echo 1 >/proc/sys/net/ipv4/conf/eth0/route_localnet
		ip link set lo down; ip address flush dev lo; ip route add 127.0.0.0/8 via 10.7.0.1 src 10.7.0.2`)
	onHost(s.neighbour).misses(t, "127.0.0.1:31999", at("127.0.0.1", one, "tcp"), at("10.7.0.1", one, "tcp"), at("240.0.0.1", one, "tcp"))
	s.Muster("delete", "web")
	Eventually(t, "a clean node", func() error { return Equal(s.leftovers(), "") })
}

func TestAPrivateNetworkHasNamesTheAgentAndTheSDKs(t *testing.T) {
	t.Parallel()
	resolver := WriteFile(t, "resolv.conf", "nameserver 127.0.0.53\n")
	Must(t, os.Chmod(resolver, 0o644))
	s := startSite(t, "10.7.0.1", func(a *Agent) {
		a.Exec.Prefix = append(a.Exec.Prefix[:2:2], "unshare", "--mount", "sh", "-c", `mount --bind "$0" /etc/resolv.conf && exec "$@"`, resolver)
	})
	Must(t, s.node.Inside(func() error {
		packets, err := net.ListenPacket("udp", "127.0.0.53:53")
		t.Cleanup(func() { packets.Close() })
		go func() {
			_ = dns.ActivateAndServe(nil, packets, dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
				reply := new(dns.Msg).SetReply(query)
				reply.Answer = []dns.RR{&dns.A{Hdr: dns.RR_Header{Name: query.Question[0].Name, Rrtype: dns.TypeA, Class: dns.ClassINET}, A: net.IPv4(10, 7, 0, 2)}}
				_ = w.WriteMsg(reply)
			}))
		}()
		return err
	}))
	c := s.greeters("arena", 1, `sdk = "carrier"`, `deletable_gates = ["idle"]`, `readiness_gates = []`)[0]
	// This query announces a question, and has none.
	s.exec(c, "bash", "-c", `printf '\0\1\0\0\0\1\0\0\0\0\0\0' >/dev/udp/127.0.0.53/53`)
	Must(t, cmp.Or(
		Contains(s.exec(c, "getent", "ahostsv4", "arena.service.consul"), "10.7.0.1"),
		Equal(s.exec(c, "dig", "+short", "+tcp", "arena.service.consul"), "10.7.0.1"),
		Contains(s.exec(c, "getent", "ahostsv4", "example.test"), "10.7.0.2"),
		Contains(s.exec(c, MusterBinary, "members"), s.Name),
		Contains(s.exec(c, "curl", "-sS", "http://localhost:9358/gameserver", "http://localhost:9021/gameserver"), c.ID),
		Equal(strings.Contains(ReadText(s.DataDir+"/work/keeper.log"), "panic"), false),
	))
}

func TestAStaticPortTakesNoCallsOfTheMachines(t *testing.T) {
	t.Parallel()
	s := startSite(t, "10.7.0.1")
	for name, port := range map[string]string{"at-loopback": "static = 8500", "within-range": "static = 8290\ncount = 20"} {
		Must(t, Contains(failureOf(s.Agent, name, "command = [\"true\"]\nport \"p\" {\nto = 80\n"+port+"\n}"), "another program has the TCP or UDP port 8"))
	}
}

func TestPlayersOfAFixedUDPPortOutlastTheAgentAndTheKeeper(t *testing.T) {
	t.Parallel()
	s := startSite(t, "10.7.0.1")
	s.greeters("other", 1) // so that the node tracks flows before the port is mapped
	var player net.Conn
	Must(t, s.neighbour.Inside(func() (err error) {
		player, err = net.Dial("udp", "10.7.0.1:7777")
		return err
	}))
	defer player.Close()
	plays := func(c api.Container) {
		t.Helper()
		Eventually(t, c.ID+" to answer", func() error { return Equal(hear(player), c.ID+" sees 10.7.0.2") })
	}
	const game = "port \"game\" {\nstatic = 7777\nto = 80\nprotocol = \"udp\"\n}"
	Must(t, Equal(hear(player), "nothing"))
	first := s.greeters("arena", 1, game)[0]
	plays(first)
	s.Muster("claim", "arena")
	s.Kill()
	plays(first)
	Must(t, syscall.Kill(keepertest.PID(s.DataDir+"/work"), syscall.SIGKILL))
	plays(first)
	s.Start()
	Eventually(t, "one keeper's rules", func() error {
		return Equal(strings.Fields(s.run("nft list tables | cut -d- -f3")), []string{strconv.Itoa(keepertest.PID(s.DataDir + "/work"))})
	})
	plays(first)
	Eventually(t, "names", func() error {
		return Equal(s.Try("exec", first.ID, "--", "dig", "+short", "@127.0.0.11", "-p65053", "consul.service.consul").Stdout, "10.7.0.1\n")
	})

	s.Muster("delete", "-force", "arena")
	plays(s.greeters("arena", 1, game)[0])
}

func TestTheLargestPrivateNetworkFits(t *testing.T) {
	t.Parallel()
	var blocks, ports []string
	for i := range 31 {
		blocks = append(blocks, fmt.Sprintf("-network-block=10.8.%d.0/24", i))
		ports = append(ports, fmt.Sprintf("port \"p%d\" {\nstatic = %d\ncount = 1024\n}", i, 33000+1024*i))
	}
	s := startSite(t, "127.0.0.1", WithFlags(blocks...))
	s.greeters("small", 1)
	c := s.greeters("large", 1, ports...)[0]
	onHost(s.node).reaches(t, "tcp", at("127.0.0.1", c, "tcp"), c.ID)
	s.Muster("delete", "large")
	Must(t, Equal(strings.Contains(s.run("nft list ruleset"), "33000"), false))
}
