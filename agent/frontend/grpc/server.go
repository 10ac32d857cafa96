// Package grpcapi serves muster's public gRPC API by translating it to calls on
// the servers.
package grpcapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"
	"google.golang.org/protobuf/proto"

	"github.com/muster-cluster/muster/agent/cache"
	"github.com/muster-cluster/muster/internal/connlimit"
	"github.com/muster-cluster/muster/internal/grpclimit"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/rpc/agonesalloc"
	"github.com/muster-cluster/muster/rpc/musterv1"
	"github.com/muster-cluster/muster/structs"
)

const (
	cacheBytes = 32 << 20
	// maxStreams bounds the calls on one connection, with room for a watch on every service.
	maxStreams = 16384
	// maxCalls bounds those on all connections, among them calls whose request has yet to arrive.
	maxCalls        = 100_000
	maxRequestBytes = 4 << 20
	maxHeaderBytes  = 64 << 10
	// roomForRequests bounds those that are arriving, each within requestTimeout, and the large ones of calls in progress.
	roomForRequests = 48 << 20
	requestTimeout  = time.Minute
	// prefaceTimeout is how long a new connection has to begin HTTP/2.
	prefaceTimeout = 10 * time.Second
	// pingAfter is how long a quiet connection goes unchecked, so that a dead caller's watches end.
	pingAfter = time.Minute
	// minClientPing is half of the shortest interval at which gRPC's clients ping.
	minClientPing = 5 * time.Second
)

// Config is what the gRPC API needs from its agent.
type Config struct {
	Datacenter string
	Client     *rpc.Client
	// DefaultToken, if set, gives the token of a caller who sends none.
	DefaultToken func(local net.Addr, remote string) string
	// Room bounds the replies that are being sent.
	Room   *cache.Room
	Logger *slog.Logger
}

// Server holds what the API's services and listeners share.
type Server struct {
	cfg Config
	// replies holds encoded messages, without their indexes.
	replies  *cache.Cache[[]byte]
	calls    *semaphore.Weighted
	requests *grpclimit.Budget
}

// New returns a server, which does nothing until Serve is called.
func New(cfg Config) *Server {
	return &Server{
		cfg: cfg, calls: semaphore.NewWeighted(maxCalls), requests: grpclimit.NewBudget(roomForRequests),
		replies: cache.New(cacheBytes, func(reply []byte) int { return len(reply) }).Within(cfg.Room),
	}
}

// admit sees a call's headers, and gives it a place until it ends.
func (s *Server) admit(ctx context.Context, _ *tap.Info) (context.Context, error) {
	if !s.calls.TryAcquire(1) {
		return ctx, status.Errorf(codes.ResourceExhausted, "this agent has %d calls in progress, which is its limit; try again later", maxCalls)
	}
	context.AfterFunc(ctx, func() { s.calls.Release(1) })
	return ctx, nil
}

func beginCall(ctx context.Context) *connlimit.Conn {
	caller, _ := peer.FromContext(ctx)
	conn := connlimit.Of(caller.LocalAddr)
	conn.BeginCall()
	return conn
}

// Serve answers calls until ctx ends, and closes listener. It may be called for several listeners.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	limits := grpclimit.Limits{Request: maxRequestBytes, Timeout: requestTimeout}
	server := grpc.NewServer(append(limits.Options(func(net.Conn) *grpclimit.Budget { return s.requests }, s.admit),
		grpc.ChainUnaryInterceptor(func(ctx context.Context, req any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
			defer beginCall(ctx).EndCall()
			if err := checkKnown(req.(proto.Message)); err != nil {
				return nil, s.status(info.FullMethod, err)
			}
			reply, err := handle(s.withCredential(ctx), req)
			if err != nil {
				return nil, s.status(info.FullMethod, err)
			}
			return s.outgoing(ctx, reply), nil
		}),
		grpc.ChainStreamInterceptor(func(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
			defer beginCall(stream.Context()).EndCall()
			return s.status(info.FullMethod, handle(service, meteredStream{checkedStream{stream, s}, s}))
		}),
		grpc.MaxConcurrentStreams(maxStreams), grpc.ForceServerCodecV2(newCodec()),
		grpc.MaxHeaderListSize(maxHeaderBytes), grpc.ConnectionTimeout(prefaceTimeout),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: pingAfter}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: minClientPing, PermitWithoutStream: true}),
		grpc.WaitForHandlers(true),
	)...)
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

// withCredential returns the context whose calls are made for the gRPC caller.
func (s *Server) withCredential(ctx context.Context) context.Context {
	header := func(name string) string { return cmp.Or(metadata.ValueFromIncomingContext(ctx, name)...) }
	credential := rpc.Credential{Token: header("x-consul-token"), User: header("x-muster-user")}
	if scheme, token, _ := strings.Cut(header("authorization"), " "); credential.Token == "" && strings.EqualFold(scheme, "Bearer") {
		credential.Token = strings.TrimSpace(token)
	}
	if from, ok := peer.FromContext(ctx); ok {
		ctx, credential.Loopback = rpc.WithSource(ctx, from.Addr.String()), rpc.IsLoopback(from.Addr.String())
		if s.cfg.DefaultToken != nil {
			credential = credential.Or(s.cfg.DefaultToken(from.LocalAddr, from.Addr.String()))
		}
	}
	return rpc.WithCredential(ctx, credential)
}

// checkedStream has its caller's credential, and takes only requests that it knows in full.
type checkedStream struct {
	grpc.ServerStream
	server *Server
}

func (s checkedStream) Context() context.Context {
	return s.server.withCredential(s.ServerStream.Context())
}

func (s checkedStream) RecvMsg(into any) error {
	if err := s.ServerStream.RecvMsg(into); err != nil {
		return err
	}
	return checkKnown(into.(proto.Message))
}

var statusCodes = map[structs.Code]codes.Code{
	structs.Invalid:     codes.InvalidArgument,
	structs.NotFound:    codes.NotFound,
	structs.Conflict:    codes.FailedPrecondition,
	structs.Denied:      codes.PermissionDenied,
	structs.TooLarge:    codes.ResourceExhausted,
	structs.Overloaded:  codes.ResourceExhausted,
	structs.NoneFree:    codes.ResourceExhausted,
	structs.Unavailable: codes.Unavailable,
}

// status turns any handler's error into what its caller is told.
func (s *Server) status(method string, err error) error {
	if _, isStatus := status.FromError(err); isStatus {
		return err
	}
	if code, known := statusCodes[structs.CodeOf(err)]; known {
		return status.Error(code, err.Error())
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return status.FromContextError(err).Err()
	}
	s.cfg.Logger.Error("gRPC call failed", "method", method, "error", err)
	return status.Error(codes.Internal, err.Error())
}
