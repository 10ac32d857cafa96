package network

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/miekg/dns"
	"golang.org/x/net/netutil"
)

// These bound what one container can take of its keeper.
const (
	maxConnections = 256
	maxQueries     = 64
	// queryTimeout leaves time to ask another server within the 5 s that a resolver waits.
	queryTimeout = 2 * time.Second
	acceptRetry  = 100 * time.Millisecond
	copyBytes    = 4 << 10
)

// relay listens within a namespace, and calls from the machine's. So the agent sees a local caller,
// and names resolve even if the machine's resolver is on its loopback, or the agent is down.
type relay struct {
	agent Agent
	// upstreams has their addresses by their full names.
	upstreams  map[string]netip.Addr
	atLoopback bool
	ctx        context.Context
	cancel     context.CancelFunc
	serving    sync.WaitGroup
	queries    chan struct{}
}

// startRelay is called within the namespace.
func (n *Network) startRelay() error {
	r := &relay{agent: n.spec.Node.Agent, upstreams: upstreamNames(n.spec.InMesh().Upstreams), atLoopback: n.spec.Node.Address.IsLoopback(), queries: make(chan struct{}, maxQueries)}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	n.relay = r
	packets, err := net.ListenUDP("udp4", net.UDPAddrFromAddrPort(netip.AddrPortFrom(relayAddress, relayDNSPort)))
	if err != nil {
		return err
	}
	r.serve(packets, func() { _ = (&dns.Server{PacketConn: packets, Handler: r}).ActivateAndServe() }) // it ends with its socket
	return errors.Join(
		r.listen(relayDNSPort, func(l net.Listener) { _ = (&dns.Server{Listener: l, Handler: r}).ActivateAndServe() }),
		r.listen(relayHTTPPort, func(l net.Listener) { r.forward(l, r.agent.HTTP) }),
		r.listen(relayGRPCPort, func(l net.Listener) { r.forward(l, r.agent.GRPC) }),
	)
}

func (r *relay) listen(port uint16, serve func(net.Listener)) error {
	bound, err := net.ListenTCP("tcp4", net.TCPAddrFromAddrPort(netip.AddrPortFrom(relayAddress, port)))
	if err == nil {
		limited := netutil.LimitListener(bound, maxConnections)
		r.serve(limited, func() { serve(limited) })
	}
	return err
}

// serve closes the socket when the relay ends, and run must then return.
func (r *relay) serve(socket io.Closer, run func()) {
	stop := context.AfterFunc(r.ctx, func() { socket.Close() })
	r.serving.Go(func() {
		defer stop()
		defer socket.Close()
		run()
	})
}

func (r *relay) close() {
	if r != nil {
		r.cancel()
		r.serving.Wait()
	}
}

func (r *relay) forward(listener net.Listener, address string) {
	for {
		inner, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(acceptRetry)
			continue
		}
		r.serve(inner, func() { r.join(inner, address) })
	}
}

// join returns when the agent hangs up, as it does once it has answered a caller that has finished sending.
func (r *relay) join(inner net.Conn, address string) {
	outer, err := new(net.Dialer).DialContext(r.ctx, "tcp", address)
	if err != nil {
		return
	}
	defer outer.Close()
	defer context.AfterFunc(r.ctx, func() { outer.Close() })()
	r.serving.Go(func() {
		pipe(outer, inner)
		_ = outer.(*net.TCPConn).CloseWrite()
	})
	pipe(inner, outer)
}

// pipe hides the sockets' types, or each copy would hold a kernel pipe while it waited.
func pipe(to io.Writer, from io.Reader) {
	_, _ = io.CopyBuffer(struct{ io.Writer }{to}, struct{ io.Reader }{from}, make([]byte, copyBytes)) // either end may hang up
}

// ServeDNS asks the agent about its domains, and the machine's name servers about the rest.
func (r *relay) ServeDNS(w dns.ResponseWriter, query *dns.Msg) {
	if len(query.Question) != 1 { // a header can announce one that is not there
		return
	}
	if address, isUpstream := r.upstreams[dns.CanonicalName(query.Question[0].Name)]; isUpstream {
		_ = w.WriteMsg(answerWith(query, address)) // the caller may have gone
		return
	}
	select {
	case r.queries <- struct{}{}:
		defer func() { <-r.queries }()
	default:
		return // the resolver asks again
	}
	reply := new(dns.Msg).SetRcode(query, dns.RcodeServerFailure)
	client := dns.Client{Net: w.LocalAddr().Network(), Timeout: queryTimeout}
	for _, server := range r.serversFor(query.Question[0].Name) {
		if answer, _, err := client.ExchangeContext(r.ctx, query, server); err == nil {
			if reply = answer; answer.Rcode != dns.RcodeServerFailure && answer.Rcode != dns.RcodeRefused {
				break
			}
		}
	}
	if r.atLoopback && r.agent.answersFor(query.Question[0].Name) {
		useAliases(reply)
	}
	reply.Compress = true
	_ = w.WriteMsg(reply) // the caller may have gone
}

// useAliases has a name lead to the node's mapped ports, and not to the container's own loopback.
func useAliases(reply *dns.Msg) {
	for _, record := range slices.Concat(reply.Answer, reply.Extra) {
		if a, ok := record.(*dns.A); ok && a.A.IsLoopback() {
			a.A = aliasOf(netip.AddrFrom4([4]byte(a.A.To4()))).AsSlice()
		}
	}
}

func (a Agent) answersFor(name string) bool {
	return a.DNS != "" && slices.ContainsFunc(a.Domains, func(domain string) bool { return dns.IsSubDomain(dns.Fqdn(domain), name) })
}

func (r *relay) serversFor(name string) (servers []string) {
	if r.agent.answersFor(name) {
		return []string{r.agent.DNS}
	}
	for _, server := range nameServers() {
		servers = append(servers, net.JoinHostPort(server.String(), "53"))
	}
	return servers
}

// nameServers returns those that the C library would ask.
func nameServers() (servers []netip.Addr) {
	const most = 3
	if config, err := dns.ClientConfigFromFile("/etc/resolv.conf"); err == nil {
		for _, text := range config.Servers {
			if server, err := netip.ParseAddr(text); err == nil && len(servers) < most {
				servers = append(servers, server)
			}
		}
	}
	if len(servers) == 0 {
		return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1})}
	}
	return servers
}
