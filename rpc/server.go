package rpc

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"

	"github.com/muster-cluster/muster/rpc/keys"
	"github.com/muster-cluster/muster/structs"
)

// pingAfter is how long a quiet connection goes unchecked, and pingTimeout how
// long the check may take. Together they bound how late a dead peer is noticed.
const (
	pingAfter   = 10 * time.Second
	pingTimeout = 5 * time.Second
)

// flowWindow is fixed because gRPC's own tuning pings after nearly every small message.
const flowWindow = 4 << 20

const (
	// maxCalls bounds the calls of one agent. It is above what its front ends let in, so that its own never wait.
	maxCalls       = 250_000
	maxHeaderBytes = 16 << 10
	// bufferBytes is small because the leader may have two buffers for each agent. A larger frame is read without one.
	bufferBytes = 8 << 10
)

// warmHandlers is how many goroutines are kept for calls, so that each need not grow a new stack. More start when they are busy.
const warmHandlers = 256

// Handler answers one call. It returns a *Redirect if another server must.
type Handler[Q, R any] func(context.Context, *Request[Q]) (R, Meta, error)

// StreamHandler sends messages until its context ends or it fails.
type StreamHandler[Q, R any] func(ctx context.Context, req *Request[Q], send func(R) error) error

// Server holds a handler for each method.
type Server struct {
	// handlers holds a Handler or StreamHandler of each method's own types.
	handlers      map[string]any
	batchHandlers map[string]batchHandler
	service       grpc.ServiceDesc
	auth          Authenticator
	// auditor may be nil.
	auditor Auditor
	// leader may be nil.
	leader func() string
	// origins is nil on an open cluster.
	origins func(keys.Peer) (Origin, error)
}

// NewServer returns a server with no handlers.
func NewServer() *Server {
	s := &Server{handlers: map[string]any{}, batchHandlers: map[string]batchHandler{}, auth: allowAll{}}
	s.service = grpc.ServiceDesc{ServiceName: serviceName, Methods: []grpc.MethodDesc{{MethodName: batchMethod.name, Handler: s.receiveBatch}}}
	return s
}

// SetAuthenticator has auth say who callers are. Call it before any call is served; without one, all may do all.
func (s *Server) SetAuthenticator(auth Authenticator) { s.auth = auth }

// SetLeader has its own agent's calls go straight to the address that leader returns, unless that is "".
func (s *Server) SetLeader(leader func() string) { s.leader = leader }

// Bind sets the method's handler.
func (m Read[Q, R]) Bind(s *Server, h Handler[Q, R]) {
	bind(s, m.method, func(ctx context.Context, req *Request[Q]) (R, Meta, error) { return m.serve(ctx, s, req, h) })
}

// Bind sets the method's handler.
func (m Write[Q, R]) Bind(s *Server, h Handler[Q, R]) {
	if checked := bind(s, m.method, guarded(s, m.guard, Leading, h)); batchable[R]() {
		for name := range m.wireNames() {
			s.batchHandlers[name] = batchHandlerOf(checked)
		}
	}
}

// Bind sets the method's handler.
func (m LeaderCall[Q, R]) Bind(s *Server, h Handler[Q, R]) {
	bind(s, m.method, guarded(s, m.guard, Leading, withAudit(s, h)))
}

// Bind sets the method's handler.
func (m ServerCall[Q, R]) Bind(s *Server, h Handler[Q, R]) {
	bind(s, m.method, guarded(s, m.guard, AnyState, h))
}

func bind[Q, R any](s *Server, m method, h Handler[Q, R]) Handler[Q, R] {
	checked := Handler[Q, R](func(ctx context.Context, req *Request[Q]) (reply R, _ Meta, err error) {
		defer func(began time.Time) { m.record(began, req.Options.Wait > 0, err) }(time.Now())
		if ctx, err = s.withOrigin(ctx, m); err != nil {
			return reply, Meta{}, err
		}
		return h(ctx, req)
	})
	s.handlers[m.name] = checked
	desc := grpc.MethodDesc{
		Handler: func(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
			var req Request[Q]
			if err := decode(&req); err != nil {
				return nil, err
			}
			return respond(checked(ctx, &req)), nil
		},
	}
	for desc.MethodName = range m.wireNames() {
		s.service.Methods = append(s.service.Methods, desc)
	}
	return checked
}

// Bind sets the stream's handler.
func (m Stream[Q, R]) Bind(s *Server, h StreamHandler[Q, R]) {
	checked := StreamHandler[Q, R](func(ctx context.Context, req *Request[Q], send func(R) error) (err error) {
		if ctx, err = s.withOrigin(ctx, m.method); err != nil {
			return err
		}
		return m.serve(ctx, s, req, func(ctx context.Context) error { return h(ctx, req, send) })
	})
	s.handlers[m.name] = checked
	desc := grpc.StreamDesc{
		ServerStreams: true,
		Handler: func(_ any, stream grpc.ServerStream) error {
			var req Request[Q]
			if err := stream.RecvMsg(&req); err != nil {
				return err
			}
			err := checked(stream.Context(), &req, func(msg R) error { return stream.SendMsg(respond(msg, Meta{}, nil)) })
			if err == nil {
				return nil
			}
			var none R
			return stream.SendMsg(respond(none, Meta{}, err))
		},
	}
	for desc.StreamName = range m.wireNames() {
		s.service.Streams = append(s.service.Streams, desc)
	}
}

// Serve answers calls from listener until ctx ends. Every method must be bound by then.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	for _, m := range declared {
		if s.handlers[m.Name()] == nil {
			panic(fmt.Sprintf("rpc: method %s is declared but not bound", m.Name()))
		}
	}
	server := grpc.NewServer(
		grpc.Creds(newMuxCredentials()),
		grpc.ForceServerCodec(msgpackCodec{}),
		grpc.MaxRecvMsgSize(maxRequestBytes), grpc.MaxHeaderListSize(maxHeaderBytes), grpc.ConnectionTimeout(greetingTimeout),
		grpc.MaxConcurrentStreams(maxCalls),
		grpc.StaticStreamWindowSize(flowWindow),
		grpc.StaticConnWindowSize(flowWindow),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: pingAfter / 2, Timeout: pingTimeout}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: pingAfter / 2, PermitWithoutStream: true}),
		grpc.ReadBufferSize(bufferBytes/2), grpc.WriteBufferSize(bufferBytes),
		grpc.WaitForHandlers(true),
		grpc.NumStreamWorkers(warmHandlers),
	)
	server.RegisterService(&s.service, nil)
	return ServeGRPC(ctx, server, listener)
}

// ServeGRPC runs server until ctx ends, and returns once it has stopped.
func ServeGRPC(ctx context.Context, server *grpc.Server, listener net.Listener) error {
	served := make(chan error, 1)
	go func() { served <- server.Serve(listener) }()
	select {
	case err := <-served:
		server.Stop()
		return err
	case <-ctx.Done():
		server.Stop()
		<-served
		return nil
	}
}

// calls numbers an agent's writes and tracks the lowest one that is unanswered.
type calls struct {
	caller string

	mu   sync.Mutex
	next uint64
	// Invariant: floor is open, or equals next. done holds the finished ones above it.
	floor uint64
	done  map[uint64]bool
}

func newCalls() *calls { return &calls{caller: rand.Text()[:16], done: map[uint64]bool{}} }

func (c *calls) begin() *structs.CallID {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.next++
	return &structs.CallID{Caller: c.caller, Sequence: c.next - 1, Floor: c.floor}
}

func (c *calls) end(call *structs.CallID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.done[call.Sequence] = true
	for c.done[c.floor] {
		delete(c.done, c.floor)
		c.floor++
	}
}

// LatencyBuckets run from a tenth of a millisecond to some seconds.
var LatencyBuckets = prometheus.ExponentialBuckets(0.0001, 4, 9)

var (
	callSeconds = promauto.NewHistogramVec(prometheus.HistogramOpts{
		Name: "muster_rpc_seconds", Help: "Time that this server takes to answer a call that does not block.", Buckets: LatencyBuckets,
	}, []string{"method"})
	failedCalls = promauto.NewCounterVec(prometheus.CounterOpts{
		Name: "muster_rpc_failures_total", Help: "Calls that this server has refused or failed.",
	}, []string{"method", "code"})
)

func (m method) record(began time.Time, blocking bool, err error) {
	switch _, redirected := errors.AsType[*Redirect](err); {
	case redirected || blocking:
	case err != nil:
		failedCalls.WithLabelValues(m.name, string(structs.CodeOf(err))).Inc()
	default:
		callSeconds.WithLabelValues(m.name).Observe(time.Since(began).Seconds())
	}
}
