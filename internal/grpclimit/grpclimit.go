// Package grpclimit bounds what the requests to a gRPC server take while they arrive.
//
// gRPC buffers a whole request before any handler sees it, and bounds only each one. So bytes are counted
// as a connection delivers them, until a handler has them. Past the budget, the connection that holds most is closed.
package grpclimit

import (
	"context"
	"net"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/tap"
	"google.golang.org/protobuf/proto"
)

const (
	// callBytes is about what a call takes before it has any of its request.
	callBytes = 8 << 10
	// smallRequest is the size up to which a request is no longer counted once it has arrived.
	smallRequest = 4 << 10
	// headerOverhead is what HTTP/2 counts for each header.
	headerOverhead = 32
	// window is how much a call may be sent that it has not asked for. gRPC would let that grow to megabytes.
	window     = 64 << 10
	connWindow = 4 << 20
)

// Limits are those of one server.
type Limits struct {
	// Request bounds one request, and Timeout the time that it takes to arrive.
	Request int
	Timeout time.Duration
	// Call is counted for each call, for as long as it lasts.
	Call int
}

// Budget is the room that some connections share.
type Budget struct {
	limit int

	mu    sync.Mutex
	used  int
	conns map[*conn]struct{}
}

// NewBudget returns one of so many bytes.
func NewBudget(bytes int) *Budget { return &Budget{limit: bytes, conns: map[*conn]struct{}{}} }

// Options returns a server's options. budgetOf says where each connection counts, and admit may refuse a call at its headers.
func (l Limits) Options(budgetOf func(net.Conn) *Budget, admit tap.ServerInHandle) []grpc.ServerOption {
	return []grpc.ServerOption{
		grpc.Creds(meter{insecure.NewCredentials(), l, budgetOf}), grpc.MaxRecvMsgSize(l.Request),
		grpc.StaticStreamWindowSize(window), grpc.StaticConnWindowSize(connWindow),
		grpc.InTapHandle(func(ctx context.Context, info *tap.Info) (context.Context, error) {
			ctx, err := admit(ctx, info)
			if err != nil {
				return ctx, err
			}
			return connOf(ctx).begin(ctx, headerBytes(info.Header)), nil
		}),
		grpc.ChainUnaryInterceptor(func(ctx context.Context, req any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
			callOf(ctx).arrived(req)
			return handle(ctx, req)
		}),
		grpc.ChainStreamInterceptor(func(service any, s grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
			if info.IsClientStream { // it may always have more on its way, and take any time
				callOf(s.Context()).late.Stop()
				return handle(service, s)
			}
			return handle(service, stream{s})
		}),
	}
}

// headerBytes is what a call keeps of its headers for as long as it lasts. Those of the usual size are not counted.
func headerBytes(headers metadata.MD) (size int) {
	for name, values := range headers {
		for _, value := range values {
			size += len(name) + len(value) + headerOverhead
		}
	}
	return max(size-smallRequest, 0)
}

type stream struct{ grpc.ServerStream }

func (s stream) RecvMsg(into any) error {
	err := s.ServerStream.RecvMsg(into)
	if err == nil {
		callOf(s.Context()).arrived(into)
	}
	return err
}

// meter is gRPC's way to wrap a connection, and to find it again from a call.
type meter struct {
	credentials.TransportCredentials
	limits   Limits
	budgetOf func(net.Conn) *Budget
}

func (m meter) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	c := &conn{Conn: raw, limits: m.limits, budget: m.budgetOf(raw)}
	c.open, c.closed = context.WithCancel(context.Background())
	c.change(func() { c.budget.conns[c] = struct{}{} })
	return c, c, nil
}

type conn struct {
	net.Conn
	limits Limits
	budget *Budget
	open   context.Context
	closed context.CancelFunc

	// The budget's lock guards the rest. unclaimed counts the bytes read that no handler has yet, for the calls
	// that are arriving. It includes framing, so it runs high until there is a moment without any.
	unclaimed, arriving int
	// held is what the calls in progress keep.
	held int
}

func (*conn) AuthType() string { return "insecure" }

func connOf(ctx context.Context) *conn {
	caller, _ := peer.FromContext(ctx)
	return caller.AuthInfo.(*conn)
}

// Connection returns a context that ends when a call's connection does, and a function that closes that.
func Connection(ctx context.Context) (open context.Context, hangUp func()) {
	c := connOf(ctx)
	return c.open, func() { c.Close() }
}

func (c *conn) bytes() int { return c.unclaimed + c.arriving*callBytes + c.held }

// change applies an edit to the counts, and keeps the budget.
func (c *conn) change(edit func()) {
	b := c.budget
	b.mu.Lock()
	before := c.bytes()
	edit()
	c.unclaimed = min(max(c.unclaimed, 0), c.arriving*(c.limits.Request+window))
	if _, counts := b.conns[c]; counts {
		b.used += c.bytes() - before
	}
	var most *conn
	if b.used > b.limit {
		for other := range b.conns {
			if most == nil || other.bytes() > most.bytes() {
				most = other
			}
		}
		b.forget(most)
	}
	b.mu.Unlock()
	if most != nil {
		most.Close()
	}
}

func (b *Budget) forget(c *conn) {
	if _, counts := b.conns[c]; counts {
		b.used -= c.bytes()
		delete(b.conns, c)
	}
}

func (c *conn) Read(into []byte) (int, error) {
	n, err := c.Conn.Read(into)
	c.change(func() { c.unclaimed += n })
	return n, err
}

// Close does not block, though TLS would to say goodbye, since another connection's reader may be the caller.
func (c *conn) Close() error {
	c.budget.mu.Lock()
	c.budget.forget(c)
	c.budget.mu.Unlock()
	c.closed()
	if secured, ok := c.Conn.(interface{ NetConn() net.Conn }); ok {
		return secured.NetConn().Close()
	}
	return c.Conn.Close()
}

type call struct {
	conn *conn
	late *time.Timer
	// The budget's lock guards the rest.
	arriving bool
	held     int
}

type callKey struct{}

func callOf(ctx context.Context) *call { return ctx.Value(callKey{}).(*call) }

func (c *conn) begin(stream context.Context, headers int) context.Context {
	ctx, cancel := context.WithCancel(stream)
	k := &call{conn: c, late: time.AfterFunc(c.limits.Timeout, cancel), arriving: true, held: c.limits.Call + headers}
	c.change(func() { c.arriving, c.held = c.arriving+1, c.held+k.held })
	context.AfterFunc(stream, func() {
		k.late.Stop()
		c.change(func() {
			if c.held -= k.held; k.arriving {
				c.arriving--
			}
			k.arriving = false
		})
	})
	return context.WithValue(ctx, callKey{}, k)
}

func (k *call) arrived(request any) {
	k.late.Stop()
	c, size := k.conn, proto.Size(request.(proto.Message))
	c.change(func() {
		if !k.arriving {
			return
		}
		if k.arriving, c.arriving, c.unclaimed = false, c.arriving-1, c.unclaimed-size; size > smallRequest {
			k.held, c.held = k.held+size, c.held+size
		}
	})
}
