package rpc

import (
	"context"
	"net"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"

	"github.com/muster-cluster/muster/rpc/keys"
)

// pool keeps one connection to each server that has been called. gRPC lets an
// unused one go idle, so one to a server that is gone costs only its entry.
type pool struct {
	// keys is nil on an open cluster.
	keys *keys.Identity

	mu       sync.Mutex
	batchers map[string]*batcher
	closed   bool
}

func (p *pool) get(address string) (*batcher, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, net.ErrClosed
	}
	if r := p.batchers[address]; r != nil {
		return r, nil
	}
	conn, err := grpc.NewClient("passthrough:///"+address,
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return Dial(ctx, address, ProtocolGRPC, p.keys) }),
		grpc.WithDefaultCallOptions(grpc.ForceCodec(msgpackCodec{}), grpc.MaxCallRecvMsgSize(maxMessageBytes)),
		grpc.WithStaticStreamWindowSize(flowWindow),
		grpc.WithStaticConnWindowSize(flowWindow),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingAfter, Timeout: pingTimeout}),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second},
			MinConnectTimeout: 2 * time.Second,
		}),
	)
	if err != nil {
		return nil, err
	}
	if p.batchers == nil {
		p.batchers = map[string]*batcher{}
	}
	p.batchers[address] = &batcher{conn: conn}
	return p.batchers[address], nil
}

func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	for _, r := range p.batchers {
		r.conn.Close()
	}
}
