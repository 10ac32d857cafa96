package rpc

import (
	"context"
	"sync"

	"google.golang.org/grpc"

	"github.com/muster-cluster/muster/structs"
)

const (
	// lanes is how many messages of writes an agent has on their way to one server before writes begin to share them.
	lanes = 3
	// A convoy has at most maxParcels, each of at most maxParcelBytes. A write that does not fit goes alone.
	maxParcels     = 256
	maxParcelBytes = 16 << 10
)

var convoyMethod = method{name: "Server.Convoy"}

// parcel is one encoded call in a convoy. The server judges and answers each as if it had come alone.
type parcel struct {
	Method  string `codec:"m"`
	Request []byte `codec:"r"`
}

// convoy is writes that travel in one message, since gRPC costs more for each message than a small write does.
type convoy struct {
	parcels []parcel
	// The rest is set before arrived is closed.
	replies [][]byte
	reached bool
	err     error
	arrived chan struct{}
}

// road leads to one server. No write waits for company: only for a lane, and only when all are taken.
type road struct {
	conn *grpc.ClientConn

	mu sync.Mutex
	// Invariant: forming is nil unless every lane is taken, so whoever leaves a lane takes it along.
	taken   int
	forming *convoy
}

// travelsWell is true of the writes whose replies are too small to make a convoy's too large.
func travelsWell[R any]() bool {
	switch any(new(R)).(type) {
	case *structs.None, *bool:
		return true
	}
	return false
}

// sendWrite is invoke for a write that may join a convoy.
func sendWrite[Q, R any](ctx context.Context, r *road, m method, req *Request[Q], resp *response[R]) (reached bool, _ error) {
	if r.takeLane() {
		defer r.leaveLane()
		return send(ctx, r.conn, m, req, resp)
	}
	encoded, err := structs.Wire.Marshal(req)
	if err != nil {
		return false, err
	}
	c, place := r.join(parcel{Method: m.wireName(), Request: encoded})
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

func (r *road) takeLane() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.taken == lanes {
		return false
	}
	r.taken++
	return true
}

// join returns nil if the parcel has to go alone.
func (r *road) join(p parcel) (_ *convoy, place int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.taken < lanes || len(p.Request) > maxParcelBytes || r.forming != nil && len(r.forming.parcels) == maxParcels {
		return nil, 0
	}
	if r.forming == nil {
		r.forming = &convoy{arrived: make(chan struct{})}
	}
	r.forming.parcels = append(r.forming.parcels, p)
	return r.forming, len(r.forming.parcels) - 1
}

func (r *road) leaveLane() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.forming == nil {
		r.taken--
		return
	}
	go r.drive(r.forming)
	r.forming = nil
}

// drive ends by attemptTimeout, or with the connection.
func (r *road) drive(c *convoy) {
	defer r.leaveLane()
	defer close(c.arrived)
	ctx, cancel := context.WithTimeout(context.Background(), attemptTimeout)
	defer cancel()
	c.reached, c.err = send(ctx, r.conn, convoyMethod, &c.parcels, &c.replies)
}

// unloader answers an encoded request, or returns nil if it cannot read that.
type unloader func(ctx context.Context, request []byte) (reply []byte)

func unloaderOf[Q, R any](h Handler[Q, R]) unloader {
	return func(ctx context.Context, request []byte) []byte {
		var req Request[Q]
		if structs.Wire.Unmarshal(request, &req) != nil || req.Call == nil {
			return nil
		}
		reply, _ := structs.Wire.Marshal(respond(h(ctx, &req))) // its receipt answers a repeat
		return reply
	}
}

// receiveConvoy serves the parcels at once, so that they share Raft's batch too.
func (s *Server) receiveConvoy(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) { //nolint:revive // the order is gRPC's
	var parcels []parcel
	if err := decode(&parcels); err != nil {
		return nil, err
	}
	replies := make([][]byte, min(len(parcels), maxParcels))
	var serving sync.WaitGroup
	for i := range replies {
		if unload := s.unloaders[parcels[i].Method]; unload != nil {
			serving.Go(func() { replies[i] = unload(ctx, parcels[i].Request) })
		}
	}
	serving.Wait()
	return &replies, nil
}
