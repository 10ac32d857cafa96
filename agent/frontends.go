package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"syscall"

	"github.com/muster-cluster/muster/agent/auth"
	"github.com/muster-cluster/muster/agent/cache"
	"github.com/muster-cluster/muster/agent/config"
	"github.com/muster-cluster/muster/agent/frontend/dns"
	grpcapi "github.com/muster-cluster/muster/agent/frontend/grpc"
	"github.com/muster-cluster/muster/agent/frontend/hadoop"
	httpapi "github.com/muster-cluster/muster/agent/frontend/http"
	"github.com/muster-cluster/muster/agent/frontend/ui"
	"github.com/muster-cluster/muster/internal/connlimit"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
)

func (a *agent) startFrontEnds(front *stage) {
	a.dns = dns.New(dns.Config{Settings: a.cfg.DNS, Domain: a.cfg.Domain, Datacenter: a.cfg.Datacenter, Client: a.client, Logger: a.log})
	httpListeners, grpcListeners := a.listeners.http, a.listeners.grpc
	for _, listener := range a.listeners.https {
		mux := rpc.NewHTTPSMux(listener, a.keys)
		front.start(mux.Serve)
		httpListeners = append(httpListeners, mux.Listener(rpc.ProtocolHTTP))
		grpcListeners = append(grpcListeners, mux.Listener(rpc.ProtocolGRPC))
	}
	a.defaultToken.Store(&a.cfg.DefaultToken)
	room := cache.NewRoom()
	httpServer := httpapi.New(httpapi.Config{
		Agent: a.cfg, NodeID: a.dir.NodeID, Client: a.client, Pool: a.pool, Local: a.local, Room: room, Logger: a.log,
		Auth: auth.NewResolver(a.client, a.adminTokens()), DefaultToken: a.defaultTokenFor, Ready: a.ready, Leave: a.requestLeave,
		Reload:  func(ctx context.Context) ([]string, error) { return a.reload(ctx, false) },
		Metrics: a.metrics, OwnLogs: a.ownLogs,
	})
	httpServer.Mount(ui.Routes(a.cfg.UI))
	for _, listener := range httpListeners {
		front.start(func(ctx context.Context) error { return httpServer.Serve(ctx, listener) })
	}
	grpcServer := grpcapi.New(grpcapi.Config{Datacenter: a.cfg.Datacenter, Client: a.client, DefaultToken: a.defaultTokenFor, Room: room, Logger: a.log})
	for _, listener := range grpcListeners {
		front.start(func(ctx context.Context) error { return grpcServer.Serve(ctx, listener) })
	}
	a.startHadoop(front)
	for _, listener := range a.listeners.dns {
		front.start(func(ctx context.Context) error { return a.dns.Serve(ctx, listener.udp, listener.tcp) })
	}
}

// defaultTokenFor gives acl.tokens.default to a caller on this machine. The TLS port is left out,
// since it is where a proxy or a tunnel would bring callers from others.
func (a *agent) defaultTokenFor(local net.Addr, remote string) string {
	token := *a.defaultToken.Load()
	if token == "" || !rpc.IsLoopback(remote) {
		return ""
	}
	if at, err := netip.ParseAddrPort(local.String()); err != nil || int(at.Port()) == a.cfg.Ports.HTTPS {
		return ""
	}
	return token
}

func (a *agent) startHadoop(front *stage) {
	if listener := a.listeners.hadoopManager; listener != nil {
		manager := hadoop.NewManager(hadoop.ManagerConfig{Client: a.client, Keyed: a.cfg.Keyed(), Leads: a.server.Leads, Logger: a.log})
		front.start(func(ctx context.Context) error { return manager.Serve(ctx, listener) })
	}
	if listener := a.listeners.hadoopNode; listener != nil {
		node := hadoop.NewNode(hadoop.NodeConfig{Name: a.cfg.NodeName, Client: a.client, Logger: a.log})
		front.start(func(ctx context.Context) error { return node.Serve(ctx, listener) })
	}
}

// adaptHadoop returns what completes the templates of Hadoop's containers, or nil on a node that takes none.
func (a *agent) adaptHadoop() func(*structs.Template, string) (*structs.Template, error) {
	if !a.cfg.Hadoop {
		return nil
	}
	java, err := hadoop.FindJava()
	if err != nil {
		a.log.Warn("Hadoop's containers get no JAVA_HOME; set it for the agent, or put java on its PATH", "error", err)
	}
	return hadoop.Host{Address: a.cfg.Advertise.String(), Account: a.cfg.HadoopUser, Java: java}.Adapt
}

// listeners are all opened before anything starts, so that a taken port changes nothing.
type listeners struct {
	server            net.Listener
	http, https, grpc []net.Listener
	dns               []dualListener

	hadoopManager, hadoopNode net.Listener

	opened []io.Closer
	// err is the first failure, after which nothing more is opened.
	err error
}

type dualListener struct {
	tcp net.Listener
	udp net.PacketConn
}

// endpoint is where to listen, and the flags that say so.
type endpoint struct {
	ip               netip.Addr
	port             int
	ipFlag, portFlag string
}

func (e endpoint) String() string { return netip.AddrPortFrom(e.ip, uint16(e.port)).String() }

// flags names the ways to move it. A fixed port has no flag.
func (e endpoint) flags() string {
	if e.portFlag == "" {
		return e.ipFlag
	}
	return e.portFlag + " or " + e.ipFlag
}

func listen(cfg *config.Config, log *slog.Logger) (*listeners, error) {
	l, ports := &listeners{}, cfg.Ports
	// The ports share the process's descriptors, and so one limiter.
	shared := connlimit.New("agent", connlimit.Connections(), log)
	// Gossip opens its own sockets; these are only tried, for the sake of the message.
	l.dual(endpoint{cfg.Bind, ports.Gossip, "-bind", "-serf-lan-port"})
	l.close()
	if cfg.Server {
		l.server = l.behind(shared, endpoint{cfg.Bind, ports.Server, "-bind", "-server-port"})
	}
	if cfg.Hadoop && cfg.Server {
		l.hadoopManager = l.tcp(endpoint{cfg.Bind, hadoop.ManagerPort, "-bind", ""})
	}
	if cfg.Hadoop && *cfg.Work {
		l.hadoopNode = l.tcp(endpoint{cfg.Bind, hadoop.NodePort, "-bind", ""})
	}
	at := func(protocol string, addresses []netip.Addr, port int) []endpoint {
		if port < 0 {
			return nil
		}
		return structs.Each(addresses, func(ip netip.Addr) endpoint {
			return endpoint{ip, port, cfg.AddressSetting(protocol), "-" + protocol + "-port"}
		})
	}
	guarded := func(e endpoint) net.Listener { return l.behind(shared, e) }
	if cfg.Keyed() {
		l.https = structs.Each(at("https", cfg.Addresses.HTTPS, ports.HTTPS), guarded)
	}
	l.http = structs.Each(at("http", cfg.Addresses.HTTP, ports.HTTP), guarded)
	l.grpc = structs.Each(at("grpc", cfg.Addresses.GRPC, ports.GRPC), guarded)
	l.dns = structs.Each(at("dns", cfg.Addresses.DNS, ports.DNS), l.dual)
	if l.err != nil {
		l.close()
	}
	return l, l.err
}

func (l *listeners) tcp(e endpoint) net.Listener { return open(l, e, "tcp", connlimit.Listen) }

func (l *listeners) behind(limiter *connlimit.Limiter, e endpoint) net.Listener {
	if listener := l.tcp(e); l.err == nil {
		return limiter.Guard(listener)
	}
	return nil
}

func (l *listeners) dual(e endpoint) dualListener {
	return dualListener{tcp: l.tcp(e), udp: open(l, e, "udp", net.ListenPacket)}
}

func open[S io.Closer](l *listeners, e endpoint, network string, listen func(network, address string) (S, error)) (socket S) {
	if l.err != nil {
		return socket
	}
	socket, err := listen(network, e.String())
	switch {
	case err == nil:
		l.opened = append(l.opened, socket)
	case errors.Is(err, syscall.EADDRINUSE):
		l.err = fmt.Errorf("%s port %s is in use; stop what listens there, or give another %s", network, e, e.flags())
	case errors.Is(err, syscall.EADDRNOTAVAIL):
		l.err = fmt.Errorf("%s %s is not an address of this machine; give one that is", e.ipFlag, e.ip)
	default:
		l.err = fmt.Errorf("%w; give another %s", err, e.flags())
	}
	return socket
}

func (l *listeners) close() {
	for _, socket := range l.opened {
		socket.Close()
	}
	l.opened = nil
}

func addressesOf(listeners []net.Listener) []string {
	return structs.Each(listeners, func(listener net.Listener) string { return listener.Addr().String() })
}
