package rpc

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"
)

// Protocol is what a connection carries. On the server port it is also the first byte.
type Protocol byte

// The protocols.
const (
	ProtocolRaft Protocol = 'R'
	ProtocolGRPC Protocol = 'G'
	ProtocolHTTP Protocol = 'H'
)

const (
	// greetingTimeout is how long a new connection has to say what it is.
	greetingTimeout = 5 * time.Second
	maxGreetings    = 1024
	// acceptPause follows a failed accept, as when descriptors run out.
	acceptPause = 50 * time.Millisecond
)

// Mux splits one listener by each connection's protocol.
type Mux struct {
	listener net.Listener
	greet    greeter
	routes   map[Protocol]*route
}

// greeter finds out what a new connection carries. It returns the connection as it
// is to be used from then on, even if that is only to close it.
type greeter func(context.Context, net.Conn) (net.Conn, Protocol, error)

func newMux(listener net.Listener, advertise net.Addr, greet greeter, protocols ...Protocol) *Mux {
	m := &Mux{listener: listener, greet: greet, routes: map[Protocol]*route{}}
	for _, p := range protocols {
		r := &route{addr: advertise, conns: make(chan net.Conn)}
		r.open, r.close = context.WithCancel(context.Background())
		m.routes[p] = r
	}
	return m
}

// Listener returns the connections of one protocol.
func (m *Mux) Listener(p Protocol) net.Listener { return m.routes[p] }

// Serve routes connections until ctx ends, and then closes the listener.
func (m *Mux) Serve(ctx context.Context) error {
	context.AfterFunc(ctx, func() { m.listener.Close() })
	var greeting sync.WaitGroup
	defer greeting.Wait()
	slots := make(chan struct{}, maxGreetings)
	for {
		conn, err := m.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return nil
		} else if err != nil {
			Sleep(ctx, acceptPause)
			continue
		}
		slots <- struct{}{}
		greeting.Go(func() {
			defer func() { <-slots }()
			m.route(ctx, conn)
		})
	}
}

func (m *Mux) route(ctx context.Context, raw net.Conn) {
	ctx, cancel := context.WithTimeout(ctx, greetingTimeout)
	defer cancel()
	keepOpen := context.AfterFunc(ctx, func() { raw.Close() })
	conn, protocol, err := m.greet(ctx, raw)
	if r := m.routes[protocol]; keepOpen() && err == nil && r != nil {
		select {
		case r.conns <- conn:
			return
		case <-r.open.Done():
		case <-ctx.Done():
		}
	}
	conn.Close()
}

type route struct {
	addr  net.Addr
	conns chan net.Conn
	open  context.Context
	close context.CancelFunc
}

func (r *route) Accept() (net.Conn, error) {
	select {
	case conn := <-r.conns:
		return conn, nil
	case <-r.open.Done():
		return nil, net.ErrClosed
	}
}

func (r *route) Close() error {
	r.close()
	return nil
}

func (r *route) Addr() net.Addr { return r.addr }

// Sleep waits for d, and reports false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}
