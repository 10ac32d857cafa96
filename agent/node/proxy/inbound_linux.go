package proxy

import (
	"container/list"
	"context"
	"crypto/tls"
	"net"
	"time"
)

// handshakeTimeout is how long a caller has to say who it is, and the program to accept.
const handshakeTimeout = 10 * time.Second

// crowdedTimeout is how long a handshake may take while others wait for its place.
const crowdedTimeout = time.Second

type handshake struct {
	conn  *net.TCPConn
	began time.Time
}

// beginHandshake waits for room, and makes that by closing one that is slow. So a burst queues, and callers that say nothing shut nobody out.
func (c *container) beginHandshake(conn *net.TCPConn) *list.Element {
	const retry = 10 * time.Millisecond
	c.peers.Lock()
	defer c.peers.Unlock()
	for c.handshakes.Len() >= maxHandshakes {
		if oldest := c.handshakes.Front(); time.Since(oldest.Value.(handshake).began) > crowdedTimeout {
			reset(c.handshakes.Remove(oldest).(handshake).conn)
			continue
		}
		c.peers.Unlock()
		time.Sleep(retry)
		c.peers.Lock()
	}
	return c.handshakes.PushBack(handshake{conn, time.Now()})
}

func (c *container) acceptInbound(conn *net.TCPConn, port int) {
	place := c.beginHandshake(conn)
	c.serve(conn, func() {
		ctx, cancel := context.WithTimeout(c.ctx, handshakeTimeout)
		defer cancel()
		caller, source, err := c.identify(ctx, conn)
		c.peers.Lock()
		c.handshakes.Remove(place)
		c.peers.Unlock()
		if err != nil {
			c.meters.unidentified(c.mesh.Service, caller != nil)
			return
		}
		defer c.forget(conn)
		allowed, revoke := context.WithCancel(c.ctx)
		defer revoke()
		program, result := c.admit(ctx, conn, peer{source, revoke}, port)
		cancel()
		meter := c.meters.open(Route{Source: source, Destination: c.mesh.Service, Inbound: true})
		defer meter.close()
		if caller.ConnectionState().NegotiatedProtocol == ownProtocol {
			_, _ = caller.Write([]byte{result}) // if that fails, so does the next
		}
		switch result {
		case connected:
			meter.connected.Add(1)
			join(allowed, end{caller.NetConn().(*socket), caller}, end{socket: newSocket(program)}, meter)
		case denied:
			meter.deny()
		default:
			meter.failed.Add(1) // the caller's node says why
		}
	})
}

// identify returns a caller with its error if it is the certificate that is refused.
func (c *container) identify(ctx context.Context, conn *net.TCPConn) (caller *tls.Conn, source string, _ error) {
	var found []*entry
	for _, key := range Needs(c.mesh) {
		if key.Kind != TargetsKind {
			e, err := c.await(ctx, key)
			if err != nil {
				return nil, "", err
			}
			found = append(found, e)
		}
	}
	trust, leaf := found[0], found[1]
	caller = tls.Server(newSocket(conn), leaf.identity.server)
	if err := caller.HandshakeContext(ctx); err != nil {
		return nil, "", err
	}
	source, err := trust.roots.verify(caller.ConnectionState().PeerCertificates)
	return caller, source, err
}

// admit lists the connection as it judges it, so that no change of intentions can fall between.
func (c *container) admit(ctx context.Context, conn *net.TCPConn, caller peer, port int) (*net.TCPConn, outcome) {
	c.peers.Lock()
	result := connected
	switch {
	case !c.allows(caller.source):
		result = denied
	case len(c.inbound) == maxConnections:
		result = tooMany
	default:
		c.inbound[conn] = caller
	}
	c.peers.Unlock()
	if result != connected {
		return nil, result
	}
	select {
	case c.dials <- struct{}{}:
		defer func() { <-c.dials }()
	case <-ctx.Done():
		return nil, programRefuses
	}
	program, err := c.network.DialProgram(ctx, port)
	if err != nil {
		return nil, programRefuses
	}
	return program.(*net.TCPConn), connected
}

func (c *container) forget(conn *net.TCPConn) {
	c.peers.Lock()
	defer c.peers.Unlock()
	delete(c.inbound, conn)
}
