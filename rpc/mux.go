package rpc

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/muster-cluster/muster/internal/connlimit"
	"github.com/muster-cluster/muster/rpc/keys"
)

// Protocol is what a connection carries. On the server port it is also the first byte.
type Protocol byte

// The protocols.
const (
	ProtocolRaft Protocol = 'R'
	ProtocolGRPC Protocol = 'G'
	ProtocolHTTP Protocol = 'H'
	// ProtocolPeering is from another cluster, and ProtocolRelayedPeering that by way of a follower. They bring their own TLS.
	ProtocolPeering        Protocol = 'P'
	ProtocolRelayedPeering Protocol = 'F'
)

const (
	// greetingTimeout is how long a new connection has to say what it is.
	greetingTimeout = 5 * time.Second
	// With maxGreetings in progress, the oldest has only crowdedTimeout. Or stalled ones would keep all others waiting.
	maxGreetings   = 1024
	crowdedTimeout = 500 * time.Millisecond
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
	// Each greeting takes the slot of the one that began maxGreetings before it.
	var slots [maxGreetings]struct {
		ctx   context.Context
		end   context.CancelFunc
		began time.Time
	}
	for next := 0; ; next = (next + 1) % maxGreetings {
		conn, err := m.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return nil
		} else if err != nil {
			Sleep(ctx, acceptPause)
			continue
		}
		slot := &slots[next]
		if slot.ctx != nil {
			Sleep(slot.ctx, crowdedTimeout-time.Since(slot.began))
			slot.end()
		}
		ctx, end := context.WithTimeout(ctx, greetingTimeout)
		slot.ctx, slot.end, slot.began = ctx, end, time.Now()
		greeting.Go(func() {
			defer end()
			m.route(ctx, conn)
		})
	}
}

func (m *Mux) route(ctx context.Context, raw net.Conn) {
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
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// NewMux takes over the server port, and splits it by each connection's first byte.
// With keys that byte comes inside mutual TLS, unless it is a peering's; id is nil on an open cluster. The
// sub-listeners give advertise as their address.
func NewMux(listener net.Listener, advertise net.Addr, id *keys.Identity) *Mux {
	return newMux(listener, advertise, func(ctx context.Context, conn net.Conn) (net.Conn, Protocol, error) {
		var first [1]byte
		_, err := io.ReadFull(conn, first[:])
		if p := Protocol(first[0]); err != nil || p == ProtocolPeering || p == ProtocolRelayedPeering {
			return conn, p, err
		}
		mayVote := true
		if id != nil {
			var keyed *keys.Conn
			if keyed, err = id.Accept(ctx, &replayed{conn, io.MultiReader(bytes.NewReader([]byte{first[0]}), conn)}); err != nil {
				return conn, 0, err
			}
			conn, mayVote = keyed, keyed.Peer.Server
			_, err = io.ReadFull(conn, first[:])
		}
		if Protocol(first[0]) == ProtocolRaft && !mayVote {
			err = errors.New("only servers take part in Raft")
		}
		if err == nil {
			connlimit.Of(conn.LocalAddr()).Keep()
		}
		return conn, Protocol(first[0]), err
	}, ProtocolRaft, ProtocolGRPC, ProtocolPeering, ProtocolRelayedPeering)
}

// replayed is a connection whose first byte is read again.
type replayed struct {
	net.Conn
	from io.Reader
}

func (r *replayed) Read(into []byte) (int, error) { return r.from.Read(into) }

// Dial connects to a server's port for one protocol. id is nil on an open cluster.
func Dial(ctx context.Context, address string, p Protocol, id *keys.Identity) (conn net.Conn, err error) {
	if id != nil {
		conn, err = id.Dial(ctx, address)
	} else {
		conn, err = new(net.Dialer).DialContext(ctx, "tcp", address)
	}
	if err != nil {
		return nil, err
	}
	if _, err := conn.Write([]byte{byte(p)}); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// NewHTTPSMux takes over the HTTPS port, and splits it into HTTP and gRPC. A gRPC
// client offers only HTTP/2 in its handshake, and any other offers HTTP/1.1 too.
func NewHTTPSMux(listener net.Listener, id *keys.Identity) *Mux {
	conf := &tls.Config{
		MinVersion: tls.VersionTLS13, GetCertificate: id.Certificate, NextProtos: []string{"http/1.1", "h2"},
		SessionTicketsDisabled: true, // a resumed session would keep a retired generation's certificate
	}
	return newMux(listener, listener.Addr(), func(ctx context.Context, conn net.Conn) (net.Conn, Protocol, error) {
		secured := tls.Server(conn, conf)
		err := secured.HandshakeContext(ctx)
		if secured.ConnectionState().NegotiatedProtocol == "h2" {
			return secured, ProtocolGRPC, err
		}
		return secured, ProtocolHTTP, err
	}, ProtocolHTTP, ProtocolGRPC)
}
