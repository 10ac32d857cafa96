package agent

import (
	"context"

	"github.com/muster-cluster/muster/agent/dns"
	"github.com/muster-cluster/muster/agent/grpcapi"
	"github.com/muster-cluster/muster/agent/httpapi"
)

func (a *agent) startFrontEnds(front *stage) {
	httpServer := httpapi.New(httpapi.Config{
		Agent: a.cfg, NodeID: a.dir.NodeID, Client: a.client, Pool: a.pool, Leave: a.departure.request, Logger: a.log,
	})
	for _, listener := range a.listeners.http {
		front.start(func(ctx context.Context) error { return httpServer.Serve(ctx, listener) })
	}
	grpcServer := grpcapi.New(grpcapi.Config{Datacenter: a.cfg.Datacenter, Client: a.client, Logger: a.log})
	for _, listener := range a.listeners.grpc {
		front.start(func(ctx context.Context) error { return grpcServer.Serve(ctx, listener) })
	}
	dnsServer := dns.New(dns.Config{Domain: a.cfg.Domain, Datacenter: a.cfg.Datacenter, Client: a.client, Logger: a.log})
	for _, listener := range a.listeners.dns {
		front.start(func(ctx context.Context) error { return dnsServer.Serve(ctx, listener.udp, listener.tcp) })
	}
}
