package agent

import (
	"context"

	"github.com/muster-cluster/muster/agent/cache"
	"github.com/muster-cluster/muster/agent/dns"
	"github.com/muster-cluster/muster/agent/grpcapi"
	"github.com/muster-cluster/muster/agent/httpapi"
	"github.com/muster-cluster/muster/agent/ui"
	"github.com/muster-cluster/muster/rpc"
)

func (a *agent) startFrontEnds(front *stage) {
	a.dns = dns.New(dns.Config{Settings: a.cfg.DNS, Domain: a.cfg.Domain, Datacenter: a.cfg.Datacenter, Client: a.client, Logger: a.log})
	httpListeners, grpcListeners := a.listeners.http, a.listeners.grpc
	if a.listeners.https != nil {
		mux := rpc.NewHTTPSMux(a.listeners.https, a.keys)
		front.start(mux.Serve)
		httpListeners = append(httpListeners, mux.Listener(rpc.ProtocolHTTP))
		grpcListeners = append(grpcListeners, mux.Listener(rpc.ProtocolGRPC))
	}
	room := cache.NewRoom()
	httpServer := httpapi.New(httpapi.Config{
		Agent: a.cfg, NodeID: a.dir.NodeID, Client: a.client, Pool: a.pool, Local: a.local, Room: room, Logger: a.log,
		IsAdminToken: a.adminTokens(), Ready: a.ready, Leave: a.requestLeave, Reload: a.reload,
	})
	httpServer.Mount(ui.Routes(a.cfg.UI))
	for _, listener := range httpListeners {
		front.start(func(ctx context.Context) error { return httpServer.Serve(ctx, listener) })
	}
	grpcServer := grpcapi.New(grpcapi.Config{Datacenter: a.cfg.Datacenter, Client: a.client, Room: room, Logger: a.log})
	for _, listener := range grpcListeners {
		front.start(func(ctx context.Context) error { return grpcServer.Serve(ctx, listener) })
	}
	a.startHadoop(front)
	for _, listener := range a.listeners.dns {
		front.start(func(ctx context.Context) error { return a.dns.Serve(ctx, listener.udp, listener.tcp) })
	}
}
