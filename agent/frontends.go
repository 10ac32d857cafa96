package agent

import (
	"context"
	"net"
	"net/netip"

	"github.com/muster-cluster/muster/agent/auth"

	"github.com/muster-cluster/muster/agent/cache"
	"github.com/muster-cluster/muster/agent/frontend/dns"
	"github.com/muster-cluster/muster/agent/frontend/hadoop"
	"github.com/muster-cluster/muster/structs"

	grpcapi "github.com/muster-cluster/muster/agent/frontend/grpc"

	httpapi "github.com/muster-cluster/muster/agent/frontend/http"
	"github.com/muster-cluster/muster/agent/frontend/ui"
	"github.com/muster-cluster/muster/rpc"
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
		Auth: auth.NewResolver(a.client, a.adminTokens()), DefaultToken: a.defaultTokenFor, Ready: a.ready, Leave: a.requestLeave, Reload: a.reload,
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
