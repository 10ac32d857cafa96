package rpc

import (
	"context"
	"net"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"

	"github.com/muster-cluster/muster/internal/stack"
	"github.com/muster-cluster/muster/structs"
)

const (
	// maxInFlight is how many messages of writes an agent has on their way to one server before writes begin to share them.
	maxInFlight = 2
	// A batch has at most maxBatchCalls, each of at most maxBatchedBytes. A write that does not fit goes alone.
	maxBatchCalls   = 256
	maxBatchedBytes = 16 << 10
)

// batchMethod keeps the name under which it was released.
var batchMethod = method{name: "Server.Convoy"}

// batchedCall is one encoded call in a batch. The server judges and answers each as if it had come alone.
type batchedCall struct {
	Method  string `codec:"m"`
	Request []byte `codec:"r"`
}

// batch is writes that travel in one message, since gRPC costs more for each message than a small write does.
type batch struct {
	calls []batchedCall
	// The rest is set before arrived is closed.
	replies [][]byte
	reached bool
	err     error
	arrived chan struct{}
}

// batcher sends writes to one server, in up to maxInFlight messages at a time. A write waits only while all those slots are taken.
type batcher struct {
	conn *grpc.ClientConn
	// socket is the last that conn has dialled.
	socket atomic.Pointer[net.Conn]
	// waits counts the calls and streams that take this server for the leader, and do not doubt it themselves.
	waits atomic.Int32

	mu sync.Mutex
	// Invariant: forming is nil unless every slot is taken, so whoever frees a slot sends it.
	taken   int
	forming *batch
}

// batchable is true of the writes whose replies are too small to make a batch's too large.
func batchable[R any]() bool {
	switch any(new(R)).(type) {
	case *structs.None, *bool:
		return true
	}
	return false
}

// sendWrite is invoke for a write that may join a batch.
func sendWrite[Q, R any](ctx context.Context, r *batcher, m method, req *Request[Q], resp *response[R]) (reached bool, _ error) {
	if r.takeSlot() {
		defer r.releaseSlot()
		return send(ctx, r.conn, m, req, resp)
	}
	encoded, err := structs.Wire.Marshal(req)
	if err != nil {
		return false, err
	}
	c, place := r.join(batchedCall{Method: m.wireName(), Request: encoded})
	if c == nil {
		return send(ctx, r.conn, m, req, resp)
	}
	select {
	case <-c.arrived:
	case <-ctx.Done():
		return true, ctx.Err()
	}
	if c.err != nil {
		return c.reached, c.err
	} else if place >= len(c.replies) || len(c.replies[place]) == 0 {
		return send(ctx, r.conn, m, req, resp) // the server could not read it, and will now say why
	}
	return true, structs.Wire.Unmarshal(c.replies[place], resp)
}

func (r *batcher) takeSlot() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.taken == maxInFlight {
		return false
	}
	r.taken++
	return true
}

// join returns nil if the call has to go alone.
func (r *batcher) join(p batchedCall) (_ *batch, place int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.taken < maxInFlight || len(p.Request) > maxBatchedBytes || r.forming != nil && len(r.forming.calls) == maxBatchCalls {
		return nil, 0
	}
	if r.forming == nil {
		r.forming = &batch{arrived: make(chan struct{})}
	}
	r.forming.calls = append(r.forming.calls, p)
	return r.forming, len(r.forming.calls) - 1
}

func (r *batcher) releaseSlot() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.forming == nil {
		r.taken--
		return
	}
	go r.flush(r.forming)
	r.forming = nil
}

// flush ends by attemptTimeout, or with the connection.
func (r *batcher) flush(c *batch) {
	defer r.releaseSlot()
	defer close(c.arrived)
	ctx, cancel := context.WithTimeout(context.Background(), attemptTimeout)
	defer cancel()
	c.reached, c.err = send(ctx, r.conn, batchMethod, &c.calls, &c.replies)
}

// batchHandler answers an encoded request, or returns nil if it cannot read that.
type batchHandler func(ctx context.Context, request []byte) (reply []byte)

func batchHandlerOf[Q, R any](h Handler[Q, R]) batchHandler {
	return func(ctx context.Context, request []byte) []byte {
		var req Request[Q]
		if structs.Wire.Unmarshal(request, &req) != nil || req.Call == nil {
			return nil
		}
		reply, _ := structs.Wire.Marshal(respond(h(ctx, &req))) // its receipt answers a repeat
		return reply
	}
}

// receiveBatch serves the calls at once, so that they share Raft's batch too.
func (s *Server) receiveBatch(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) { //nolint:revive // the order is gRPC's
	var calls []batchedCall
	if err := decode(&calls); err != nil {
		return nil, err
	}
	replies := make([][]byte, min(len(calls), maxBatchCalls))
	var serving sync.WaitGroup
	for i := range replies {
		if handle := s.batchHandlers[calls[i].Method]; handle != nil {
			serving.Go(func() {
				stack.Grow()
				replies[i] = handle(ctx, calls[i].Request)
			})
		}
	}
	serving.Wait()
	return &replies, nil
}
