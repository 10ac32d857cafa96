package sdk

import (
	"context"
	"fmt"
	"net"
	"net/http"

	"google.golang.org/grpc/peer"
)

// maxConns bounds one endpoint's connections, so that no game can use up the descriptors of all.
const maxConns = 256

// listener marks each connection with its endpoint, for the servers that all endpoints share.
type listener struct {
	net.Listener
	endpoint *Endpoint
}

type conn struct {
	net.Conn
	endpoint *Endpoint
}

// gameAddr carries the mark, since both gRPC and net/http tell a handler the local address.
type gameAddr struct {
	net.Addr
	game Game
}

// gameOf returns the game whose port a call came in on.
func gameOf(ctx context.Context) Game {
	if caller, ok := peer.FromContext(ctx); ok {
		return caller.LocalAddr.(gameAddr).game
	}
	return ctx.Value(http.LocalAddrContextKey).(gameAddr).game
}

func (l listener) Accept() (net.Conn, error) {
	for {
		accepted, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		c := &conn{Conn: accepted, endpoint: l.endpoint}
		if err = l.endpoint.take(c); err == nil {
			return c, nil
		}
		l.endpoint.firstRefusal.Do(func() {
			l.endpoint.server.log.Warn("refused a connection to an SDK port, and will log no more for this game", "address", l.Addr(), "reason", err)
		})
		accepted.Close()
	}
}

func (e *Endpoint) take(c *conn) error {
	if e.admit != nil {
		if err := e.admit(c.Conn); err != nil {
			return err
		}
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	switch {
	case e.conns == nil:
		return net.ErrClosed
	case len(e.conns) >= maxConns:
		return fmt.Errorf("the game has %d connections open, which is the limit", maxConns)
	}
	e.conns[c] = struct{}{}
	return nil
}

func (c *conn) LocalAddr() net.Addr { return gameAddr{Addr: c.Conn.LocalAddr(), game: c.endpoint.game} }

func (c *conn) Close() error {
	c.endpoint.mu.Lock()
	delete(c.endpoint.conns, c)
	c.endpoint.mu.Unlock()
	return c.Conn.Close()
}

// OnlyUsers returns an Options.Admit that refuses every peer but a process of the game's users on this machine.
func OnlyUsers(isGames func(uid int) bool) func(net.Conn) error {
	return func(c net.Conn) error {
		owner, err := PeerUID(c)
		if err == nil && !isGames(owner) {
			return fmt.Errorf("the caller has uid %d, which is not the game's", owner)
		}
		return err
	}
}
