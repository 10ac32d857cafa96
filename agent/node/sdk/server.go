package sdk

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/tap"

	"github.com/muster-cluster/muster/internal/grpclimit"
	"github.com/muster-cluster/muster/rpc/agonesalpha"
	"github.com/muster-cluster/muster/rpc/agonesbeta"
	"github.com/muster-cluster/muster/rpc/agonessdk"
	"github.com/muster-cluster/muster/rpc/carriersdk"
	"github.com/muster-cluster/muster/structs"
)

const (
	// maxRequestBytes leaves room for the largest value, and the escapes that JSON adds.
	maxRequestBytes = 4 * structs.MaxGameBytes
	maxHeaderBytes  = 16 << 10
	maxStreams      = 128
	// roomForCalls bounds one game's gRPC calls. Each counts as its record would, which a watch that is not read keeps.
	roomForCalls = 32 << 20
	// bufferBytes is an eighth of gRPC's default, which would be most of what a game costs.
	bufferBytes = 4 << 10
	// requestTimeout is for a request to arrive once it has begun. It does not bound a watch.
	requestTimeout = 10 * time.Second
	idleTimeout    = time.Minute
)

// Server holds what all endpoints share.
type Server struct {
	log                     *slog.Logger
	grpc                    *grpc.Server
	carrierHTTP, agonesHTTP *http.Server
}

// NewServer returns a server with no endpoints. It runs nothing of its own, so closing them is all it takes to end it.
func NewServer(log *slog.Logger) *Server {
	limits := grpclimit.Limits{Request: maxRequestBytes, Timeout: requestTimeout, Call: structs.MaxGameBytes}
	budgetOf := func(c net.Conn) *grpclimit.Budget { return c.(*conn).endpoint.calls }
	admitAll := func(ctx context.Context, _ *tap.Info) (context.Context, error) { return ctx, nil }
	server := grpc.NewServer(append(limits.Options(budgetOf, admitAll),
		grpc.ChainUnaryInterceptor(func(ctx context.Context, req any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
			reply, err := handle(ctx, req)
			return reply, grpcError(err)
		}),
		grpc.MaxHeaderListSize(maxHeaderBytes), grpc.MaxConcurrentStreams(maxStreams),
		grpc.ReadBufferSize(bufferBytes), grpc.WriteBufferSize(bufferBytes),
		// Hanging up on a client that pings too often would end its watch and its heartbeats for good.
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Nanosecond, PermitWithoutStream: true}),
	)...)
	carriersdk.RegisterSDKServer(server, carrier{})
	agonessdk.RegisterSDKServer(server, agones{})
	agonesbeta.RegisterSDKServer(server, beta{})
	agonesalpha.RegisterSDKServer(server, alpha{})
	return &Server{log: log, grpc: server, carrierHTTP: newHTTPServer(carrierRoutes(), log), agonesHTTP: newHTTPServer(agonesRoutes(), log)}
}

func newHTTPServer(routes *http.ServeMux, log *slog.Logger) *http.Server {
	routes.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		writeError(w, structs.Errorf(structs.NotFound, "there is no route %s %s on this port; each SDK has an HTTP port of its own", r.Method, r.URL.Path))
	})
	return &http.Server{
		Handler: refuseWebPages(routes), ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		MaxHeaderBytes: maxHeaderBytes, ReadTimeout: requestTimeout, IdleTimeout: idleTimeout,
	}
}
