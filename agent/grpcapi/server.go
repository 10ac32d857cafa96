// Package grpcapi serves muster's public gRPC API by translating it to calls on
// the servers. It is muster's own.
package grpcapi

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"

	"github.com/muster-cluster/muster/agent/cache"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/rpc/agonesalloc"
	"github.com/muster-cluster/muster/rpc/musterv1"
)

const (
	cacheBytes = 32 << 20
	// maxStreams bounds the calls on one connection, with room for a watch on every service.
	maxStreams = 16384
	// pingAfter is how long a quiet connection goes unchecked, so that a dead caller's watches end.
	pingAfter = time.Minute
	// minClientPing is half of the shortest interval at which gRPC's clients ping.
	minClientPing = 5 * time.Second
)

// Config is what the gRPC API needs from its agent.
type Config struct {
	Datacenter string
	Client     *rpc.Client
	Logger     *slog.Logger
}

// Server holds what the API's services and listeners share.
type Server struct {
	cfg Config
	// replies holds encoded messages, without their indexes.
	replies *cache.Cache[[]byte]
}

// New returns a server, which does nothing until Serve is called.
func New(cfg Config) *Server {
	return &Server{cfg: cfg, replies: cache.New(cacheBytes, func(reply []byte) int { return len(reply) })}
}

// Serve answers calls until ctx ends, and closes listener. It may be called for several listeners.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	server := grpc.NewServer(
		grpc.UnaryInterceptor(func(ctx context.Context, req any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
			reply, err := handle(withCredential(ctx), req)
			return reply, s.status(info.FullMethod, err)
		}),
		grpc.StreamInterceptor(func(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
			return s.status(info.FullMethod, handle(service, streamWithCredential{stream}))
		}),
		grpc.MaxConcurrentStreams(maxStreams),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: pingAfter}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: minClientPing, PermitWithoutStream: true}),
		grpc.WaitForHandlers(true),
	)
	musterv1.RegisterCatalogServer(server, catalog{Server: s})
	musterv1.RegisterWorkloadsServer(server, workloads{server: s})
	agonesalloc.RegisterAllocationServiceServer(server, allocator{client: s.cfg.Client})
	musterv1.RegisterResourceManagerServer(server, resourceManager{client: s.cfg.Client})
	musterv1.RegisterApplicationMasterServer(server, masters{client: s.cfg.Client})
	musterv1.RegisterContainerManagerServer(server, masters{client: s.cfg.Client})

	// Health is the agent's own: it says nothing of the servers.
	serving := health.NewServer()
	for name := range server.GetServiceInfo() {
		serving.SetServingStatus(name, grpc_health_v1.HealthCheckResponse_SERVING)
	}
	grpc_health_v1.RegisterHealthServer(server, serving)
	reflection.Register(server)

	if err := rpc.ServeGRPC(ctx, server, listener); err != nil {
		return fmt.Errorf("serve gRPC on %s: %w", listener.Addr(), err)
	}
	return nil
}
