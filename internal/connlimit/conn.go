package connlimit

import (
	"bytes"
	"container/list"
	"net"
	"net/netip"
	"sync/atomic"
	"time"
)

// Conn is a connection that a limiter has let in. Its methods for saying what it is doing take a nil one.
type Conn struct {
	net.Conn
	limiter *Limiter
	from    netip.Addr
	// first is the byte that showed that it is in use, until that has been read.
	first []byte
	// headers weighs what it has sent outside a call.
	headers atomic.Int64
	inCall  atomic.Bool

	// The limiter's lock guards the rest. place is nil once it has been closed.
	peer             *peer
	state            state
	since            time.Time
	calls, stalled   int
	place, idlePlace *list.Element
	// wasQuick is set if it is idle after a call that did not block, so it is no watcher about to call again.
	wasQuick bool
	// counted is its part of the limiter's headers.
	counted    int
	heavyPlace *list.Element
}

// localAddr leads back to the connection, since every server tells its handlers the local address, through TLS too.
type localAddr struct {
	net.Addr
	conn *Conn
}

// Of returns the connection that has this local address, or nil if it came through no limiter.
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
	c.limiter.mu.Lock()
	defer c.limiter.mu.Unlock()
	c.calls += calls
	if c.inCall.Store(c.calls > 0); c.calls == 0 {
		c.limiter.forgetHeaders(c)
	}
	c.settle()
}

// Stall has one of its calls count as idle until resume, since that waits for the caller.
func (c *Conn) Stall() (resume func()) {
	count := func(calls int) {
		if c != nil {
			c.limiter.mu.Lock()
			defer c.limiter.mu.Unlock()
			c.stalled += calls
			c.settle()
		}
	}
	count(+1)
	return func() { count(-1) }
}

func (c *Conn) settle() {
	if c.calls == c.stalled {
		c.limiter.move(c, idle)
	} else if c.state != busy {
		c.limiter.move(c, busy)
	}
}

// Keep marks the connection as another agent's, which is the last to be closed.
func (c *Conn) Keep() {
	if c != nil {
		c.limiter.mu.Lock()
		defer c.limiter.mu.Unlock()
		c.limiter.move(c, kept)
		c.limiter.forgetHeaders(c)
	}
}

func (c *Conn) Read(into []byte) (int, error) {
	if len(c.first) == 0 {
		n, err := c.Conn.Read(into)
		c.countHeaders(into[:n])
		return n, err
	}
	n := copy(into, c.first)
	c.first = c.first[n:]
	return n, nil
}

// CloseWrite lets an HTTP server part with a client that is still sending.
func (c *Conn) CloseWrite() error { return c.Conn.(*net.TCPConn).CloseWrite() }

// Close implements net.Conn.
func (c *Conn) Close() error {
	c.limiter.mu.Lock()
	c.limiter.forget(c)
	c.limiter.mu.Unlock()
	return c.Conn.Close()
}

// What a connection sends before its call begins, such as HTTP's headers, is kept until that call ends.
const (
	// usualHeaders is how much of that is not counted, and maxHeaders bounds the rest, for all connections together.
	usualHeaders = 4 << 10
	maxHeaders   = 16 << 20
	// lineBytes is about what a parsed header takes beside its text.
	lineBytes = 64
)

func (c *Conn) countHeaders(read []byte) {
	if c.inCall.Load() {
		return
	}
	over := int(c.headers.Add(int64(len(read)+lineBytes*bytes.Count(read, []byte("\n"))))) - usualHeaders
	if over <= 0 {
		return
	}
	lim := c.limiter
	lim.mu.Lock()
	defer lim.mu.Unlock()
	if c.place == nil || c.state == kept {
		return
	}
	if c.heavyPlace == nil {
		c.heavyPlace = lim.heavy.PushBack(c)
	}
	lim.headers, c.counted = lim.headers+over-c.counted, over
	for lim.headers > maxHeaders {
		lim.drop(oldest(&lim.heavy))
	}
}

func (lim *Limiter) forgetHeaders(c *Conn) {
	if c.headers.Store(0); c.heavyPlace != nil {
		lim.heavy.Remove(c.heavyPlace)
		lim.headers, c.counted, c.heavyPlace = lim.headers-c.counted, 0, nil
	}
}
