package rpc

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"
)

// Protocol is the first byte of a connection to the server port.
type Protocol byte

// The protocols on the server port.
const (
	ProtocolRaft Protocol = 'R'
	ProtocolGRPC Protocol = 'G'
)

const (
	// greetingTimeout is how long a new connection has to say what it is.
	greetingTimeout = 5 * time.Second
	maxGreetings    = 1024
	// acceptPause follows a failed accept, as when descriptors run out.
	acceptPause = 50 * time.Millisecond
)

// Mux splits one listener by each connection's first byte.
type Mux struct {
	listener net.Listener
	routes   map[Protocol]*route
}

// NewMux takes over listener. Its sub-listeners give advertise as their address.
func NewMux(listener net.Listener, advertise net.Addr) *Mux {
	m := &Mux{listener: listener, routes: map[Protocol]*route{}}
	for _, p := range []Protocol{ProtocolRaft, ProtocolGRPC} {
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
			if !m.route(ctx, conn) {
				conn.Close()
			}
		})
	}
}

func (m *Mux) route(ctx context.Context, conn net.Conn) (handedOver bool) {
	ctx, cancel := context.WithTimeout(ctx, greetingTimeout)
	defer cancel()
	keepOpen := context.AfterFunc(ctx, func() { conn.Close() })
	var first [1]byte
	_, err := io.ReadFull(conn, first[:])
	r := m.routes[Protocol(first[0])]
	if !keepOpen() || err != nil || r == nil {
		return false
	}
	select {
	case r.conns <- conn:
		return true
	case <-r.open.Done():
	case <-ctx.Done():
	}
	return false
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

// Dial connects to a server's port for one protocol.
func Dial(ctx context.Context, address string, p Protocol) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	if _, err := conn.Write([]byte{byte(p)}); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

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
