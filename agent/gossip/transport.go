package gossip

import (
	"container/list"
	"context"
	"net"
	"sync"

	"github.com/hashicorp/memberlist"
)

// memberlist bounds neither its inbound connections, nor all that they send before it can check their key.
const (
	maxExchanges     = 256
	roomForExchanges = 64 << 20
)

// boundedTransport makes room for an exchange by closing another: the oldest if there are too many, and the largest if they take too much.
type boundedTransport struct {
	*memberlist.NetTransport
	streams chan net.Conn
	stop    context.CancelFunc

	mu        sync.Mutex
	exchanges list.List
	bytes     int
}

func newBoundedTransport(conf *memberlist.Config) (*boundedTransport, error) {
	inner, err := memberlist.NewNetTransport(&memberlist.NetTransportConfig{BindAddrs: []string{conf.BindAddr}, BindPort: conf.BindPort, Logger: conf.Logger})
	if err != nil {
		return nil, err
	}
	open, stop := context.WithCancel(context.Background())
	t := &boundedTransport{NetTransport: inner, streams: make(chan net.Conn), stop: stop}
	go func() { // it ends at Shutdown
		for {
			select {
			case conn := <-inner.StreamCh():
				select {
				case t.streams <- t.admit(conn):
				case <-open.Done():
					conn.Close()
				}
			case <-open.Done():
				return
			}
		}
	}()
	return t, nil
}

func (t *boundedTransport) StreamCh() <-chan net.Conn { return t.streams }

func (t *boundedTransport) Shutdown() error {
	defer t.stop()
	return t.NetTransport.Shutdown()
}

type exchange struct {
	net.Conn
	transport *boundedTransport
	// The transport's lock guards these. place is nil once it has been closed.
	place *list.Element
	bytes int
}

func (t *boundedTransport) admit(conn net.Conn) net.Conn {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.exchanges.Len() == maxExchanges {
		_ = t.end(t.exchanges.Front().Value.(*exchange)) // its reader meets any error
	}
	e := &exchange{Conn: conn, transport: t}
	e.place = t.exchanges.PushBack(e)
	return e
}

func (t *boundedTransport) end(e *exchange) error {
	if e.place != nil {
		t.exchanges.Remove(e.place)
		t.bytes, e.place = t.bytes-e.bytes, nil
	}
	return e.Conn.Close()
}

func (e *exchange) Read(into []byte) (int, error) {
	n, err := e.Conn.Read(into)
	t := e.transport
	t.mu.Lock()
	defer t.mu.Unlock()
	if e.place != nil {
		e.bytes, t.bytes = e.bytes+n, t.bytes+n
	}
	if largest := e; t.bytes > roomForExchanges {
		for at := t.exchanges.Front(); at != nil; at = at.Next() {
			if other := at.Value.(*exchange); other.bytes > largest.bytes {
				largest = other
			}
		}
		_ = t.end(largest) // its reader meets any error
	}
	return n, err
}

func (e *exchange) Close() error {
	e.transport.mu.Lock()
	defer e.transport.mu.Unlock()
	return e.transport.end(e)
}
