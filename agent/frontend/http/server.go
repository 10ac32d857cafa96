// Package httpapi serves Consul's HTTP API and muster's own routes. It only
// translates: routes.go maps each route to a handler, and each handler makes one
// call.
package httpapi

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/muster-cluster/muster/agent/auth"
	"github.com/muster-cluster/muster/structs/wire"

	"golang.org/x/sync/semaphore"

	"github.com/muster-cluster/muster/agent/cache"
	"github.com/muster-cluster/muster/agent/config"
	"github.com/muster-cluster/muster/agent/gossip"
	"github.com/muster-cluster/muster/agent/local"
	"github.com/muster-cluster/muster/rpc"
)

const (
	cachedBytes    = 64 << 20
	maxHeaderBytes = 64 << 10
	headerTimeout  = 10 * time.Second
	// bodyTimeout ends when the body has been read, so it does not cut a blocking read short.
	bodyTimeout = time.Minute
	idleTimeout = 5 * time.Minute
	// finishTimeout is how long requests in flight have when the agent stops.
	finishTimeout = 2 * time.Second
)

// Config is what the routes need from the agent.
type Config struct {
	Agent  *config.Config
	NodeID string
	Client *rpc.Client
	Pool   *gossip.Pool
	Local  *local.State
	Auth   *auth.Resolver
	// DefaultToken gives the token, or "", of a caller who sends none.
	DefaultToken func(local net.Addr, remote string) string
	// Ready says why requests should go to another agent, if they should.
	Ready func(context.Context) error
	// Leave takes the agent out of the cluster, and stops it.
	Leave func(context.Context) error
	// Reload has the agent read its files again.
	Reload func(context.Context) (needRestart []string, _ error)
	// Metrics returns those that name work or nodes, whoever may see them.
	Metrics func(perContainer bool) []prometheus.Metric
	// OwnLogs answers for a container of this node, or reports false.
	OwnLogs func(context.Context, wire.LogQuery) (wire.LogChunk, bool)
	// Room bounds the replies that are being sent.
	Room   *cache.Room
	Logger *slog.Logger
}

// Server answers HTTP requests.
type Server struct {
	Config
	mux     *http.ServeMux
	replies *cache.Cache[*reply]
	room    *semaphore.Weighted
	leaves  leaves
}

// New returns a server with all routes.
func New(cfg Config) *Server {
	s := &Server{Config: cfg, mux: http.NewServeMux(), replies: cache.New(cachedBytes, (*reply).mostBytes).Within(cfg.Room)}
	s.room = semaphore.NewWeighted(roomForBodies)
	for _, route := range routes {
		s.mux.Handle(route.name(), s.handler(route))
	}
	return s
}

type stoppingKey struct{}

// Serve answers requests from listener until ctx ends.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{
		Handler: s.guard(s.exactKeys(s.mux)), MaxHeaderBytes: maxHeaderBytes,
		ReadHeaderTimeout: headerTimeout, ReadTimeout: bodyTimeout, IdleTimeout: idleTimeout,
		ErrorLog:    slog.NewLogLogger(s.Logger.Handler(), slog.LevelWarn),
		BaseContext: func(net.Listener) context.Context { return context.WithValue(context.Background(), stoppingKey{}, ctx) },
	}
	served := make(chan error, 1)
	go func() { served <- server.Serve(listener) }()
	select {
	case err := <-served:
		return errors.Join(err, server.Close())
	case <-ctx.Done():
	}
	finish, cancel := context.WithTimeout(context.Background(), finishTimeout)
	defer cancel()
	if server.Shutdown(finish) != nil {
		server.Close()
	}
	<-served
	return nil
}

// untilStopping returns a context for a long wait, which must not hold up the agent's stop.
func untilStopping(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(ctx.Value(stoppingKey{}).(context.Context), cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

// Mount serves pages beside the API, behind the same guard. No right is asked for, so
// they must tell nothing of the cluster. Call it before Serve.
func (s *Server) Mount(pages map[string]http.Handler) {
	for pattern, handler := range pages {
		s.mux.Handle(pattern, handler)
	}
}
