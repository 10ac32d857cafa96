package door

import (
	"container/list"
	"net"
	"net/netip"
	"time"
)

// Conn is a connection that a door has let in. Its methods for saying what it is doing take a nil one.
type Conn struct {
	net.Conn
	door *Door
	from netip.Addr
	// first is the byte that showed that it is in use, until that has been read.
	first []byte

	// The door's lock guards the rest. place is nil once it has been closed.
	peer             *peer
	state            state
	since            time.Time
	calls            int
	place, idlePlace *list.Element
}

// localAddr leads back to the connection, since every server tells its handlers the local address, through TLS too.
type localAddr struct {
	net.Addr
	conn *Conn
}

// Of returns the connection that has this local address, or nil if it came through no door.
func Of(local net.Addr) *Conn {
	marked, _ := local.(localAddr)
	return marked.conn
}

// LocalAddr implements net.Conn.
func (c *Conn) LocalAddr() net.Addr { return localAddr{c.Conn.LocalAddr(), c} }

// BeginCall notes that the connection is in use, until EndCall.
func (c *Conn) BeginCall() { c.count(+1) }

// EndCall undoes BeginCall.
func (c *Conn) EndCall() { c.count(-1) }

func (c *Conn) count(calls int) {
	if c == nil {
		return
	}
	c.door.mu.Lock()
	defer c.door.mu.Unlock()
	if c.calls += calls; c.calls == 0 {
		c.door.move(c, idle)
	} else if c.state != busy {
		c.door.move(c, busy)
	}
}

// Keep marks the connection as another agent's, which is the last to be closed.
func (c *Conn) Keep() {
	if c != nil {
		c.door.mu.Lock()
		defer c.door.mu.Unlock()
		c.door.move(c, kept)
	}
}

func (c *Conn) Read(into []byte) (int, error) {
	if len(c.first) == 0 {
		return c.Conn.Read(into)
	}
	n := copy(into, c.first)
	c.first = c.first[n:]
	return n, nil
}

// CloseWrite lets an HTTP server part with a client that is still sending.
func (c *Conn) CloseWrite() error { return c.Conn.(*net.TCPConn).CloseWrite() }

// Close implements net.Conn.
func (c *Conn) Close() error {
	c.door.mu.Lock()
	c.door.forget(c)
	c.door.mu.Unlock()
	return c.Conn.Close()
}
