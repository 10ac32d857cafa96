package proxy

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"syscall"
	"time"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

const (
	// connectTimeout is how long a call may wait for an instance that answers, and dialTimeout how long one instance has to accept.
	connectTimeout = 10 * time.Second
	dialTimeout    = 2 * time.Second
	// queueTimeout is how long a call waits for its turn before that.
	queueTimeout = 30 * time.Second
	// retryPause comes before the instances that have all failed are tried again.
	retryPause = 250 * time.Millisecond
)

var (
	errDenied   = errors.New("denied")
	errConfined = errors.New("that address is out of a private network's reach")
)

func (c *container) acceptOutbound(conn *net.TCPConn) {
	upstream, port, err := c.network.Called(conn)
	if err != nil {
		reset(conn)
		return
	}
	meter := c.meters.open(Route{Source: c.mesh.Service, Destination: upstream.Service})
	if c.outbound.Add(1) > maxConnections {
		meter.fail(fmt.Errorf("a container has %d connections open, which is the limit", maxConnections))
		meter.close()
		c.outbound.Add(-1)
		reset(conn)
		return
	}
	c.serve(conn, func() {
		defer c.outbound.Add(-1)
		defer meter.close()
		switch callee, err := c.connect(upstream, port); {
		case err == nil:
			meter.connected.Add(1)
			join(c.ctx, end{socket: newSocket(conn)}, callee, meter)
		case errors.Is(err, errDenied):
			meter.deny()
			reset(conn)
		default:
			meter.fail(err)
			reset(conn)
		}
	})
}

// connect tries each instance in turn. With none that answers it waits a while, as through a restart.
func (c *container) connect(upstream structs.MeshUpstream, port int) (end, error) {
	turns := c.connects[upstream.Service]
	select {
	case turns <- struct{}{}:
		defer func() { <-turns }()
	case <-time.After(queueTimeout):
		return end{}, fmt.Errorf("%d calls to it were being connected for all of %s", maxConnects, queueTimeout)
	}
	ctx, cancel := context.WithTimeout(c.ctx, connectTimeout)
	defer cancel()
	var failure error
	for {
		choices, note, err := c.choicesOf(ctx, upstream, port)
		if err != nil {
			return end{}, err
		}
		for _, choice := range choices {
			callee, err := c.dial(ctx, choice.of.Key.Name, choice)
			if choice.of.balancer.note(choice, err == nil || errors.Is(err, errDenied)); err == nil || errors.Is(err, errDenied) {
				return callee, c.explainDenial(choice, err)
			} else if ctx.Err() != nil {
				return end{}, cmp.Or(failure, fmt.Errorf("%s: %w", choice.address, causeOf(err)))
			} else if failure = fmt.Errorf("%s: %w", choice.address, causeOf(err)); errors.Is(err, errConfined) && len(choices) == 1 {
				return end{}, failure
			}
		}
		select {
		case <-time.After(retryPause):
		case <-ctx.Done():
			return end{}, cmp.Or(failure, errors.New(note))
		}
	}
}

// choicesOf returns this cluster's instances. If none of those is passing, some of each peer's come first. note says why there may be none.
func (c *container) choicesOf(ctx context.Context, upstream structs.MeshUpstream, port int) (choices []choice, note string, failure error) {
	const perPeer = 2 // so that one which cannot be reached leaves time for the next
	var own []choice
	for i, service := range upstream.Services() {
		e, err := c.await(ctx, Key{TargetsKind, service})
		if err != nil {
			return nil, "", err
		}
		found, err := e.balancer.order(port)
		for j := range found {
			found[j].of = e
		}
		if failure = cmp.Or(failure, err); i > 0 {
			choices = append(choices, found[:min(len(found), perPeer)]...)
		} else if own, note = found, e.Targets.Note; slices.ContainsFunc(e.Targets.Instances, func(t wire.Target) bool { return t.Standing != wire.TargetUnheard }) {
			break
		}
	}
	slices.SortStableFunc(choices, func(a, b choice) int { return structs.FalseFirst(a.isShunned(), b.isShunned()) })
	if choices = append(choices, own...); len(choices) > 0 {
		failure = nil
	}
	return choices, note, failure
}

// explainDenial is for a peer's, of which this cluster's intentions say nothing.
func (c *container) explainDenial(by choice, err error) error {
	if peer, _ := structs.SplitPeer(by.of.Key.Name); peer != "" && err != nil {
		return fmt.Errorf(`peer %s denies it; there, add "peer:NAME/%s" to the port's allow, with the NAME by which it knows this cluster`, peer, c.mesh.Service)
	}
	return err
}

// causeOf leaves out the ports that differ each time, so that one fault makes one event.
func causeOf(err error) error {
	if op, isOp := errors.AsType[*net.OpError](err); isOp && op.Source != nil {
		return op.Err
	}
	return err
}

func (c *container) dial(ctx context.Context, service string, to choice) (end, error) {
	dialer := net.Dialer{Timeout: dialTimeout}
	if peer, _ := structs.SplitPeer(service); !to.isContainer || peer != "" { // or a peer, or whoever registers a service, would lift the container's confinement
		dialer.Control = func(_, address string, _ syscall.RawConn) error {
			if parsed, err := netip.ParseAddrPort(address); err != nil || c.network.Spec().Node.Confines(parsed.Addr()) {
				return errConfined
			}
			return nil
		}
	}
	conn, err := dialer.DialContext(ctx, "tcp", to.address)
	if err != nil {
		return end{}, err
	}
	callee := end{socket: newSocket(conn.(*net.TCPConn))}
	if to.isTLS {
		if callee.secured, err = c.secure(ctx, callee.socket, service, to); err != nil {
			conn.Close()
		}
	}
	return callee, err
}

// secure has sent nothing of the program's when it returns, so another instance can be tried.
func (c *container) secure(ctx context.Context, conn *socket, service string, to choice) (*tls.Conn, error) {
	trust, noRoots := c.await(ctx, Key{Kind: RootsKind})
	leaf, noLeaf := c.await(ctx, Key{LeafKind, c.mesh.Service})
	if err := cmp.Or(noRoots, noLeaf); err != nil {
		return nil, err
	}
	config := leaf.identity.client
	if to.isContainer {
		config = leaf.identity.ownClient
	}
	deadline, _ := ctx.Deadline()
	if soon := time.Now().Add(connectTimeout / 2); soon.Before(deadline) { // that leaves time for another
		deadline = soon
	}
	_ = conn.SetDeadline(deadline)      // on a closed connection, the handshake fails too
	defer conn.SetDeadline(time.Time{}) //nolint:errcheck // likewise
	callee := tls.Client(conn, config)
	if err := callee.HandshakeContext(context.WithoutCancel(ctx)); err != nil {
		return nil, err
	}
	if found, err := trust.roots.verify(callee.ConnectionState().PeerCertificates); err != nil {
		return nil, fmt.Errorf("its certificate is refused: %w", err)
	} else if found != service {
		return nil, fmt.Errorf("its certificate is that of %.100q", found)
	} else if callee.ConnectionState().NegotiatedProtocol != ownProtocol {
		return callee, nil
	}
	var result [1]outcome
	if _, err := io.ReadFull(callee, result[:]); err != nil {
		return nil, fmt.Errorf("its proxy has hung up, as it does if it is overloaded or refuses this node's certificate: %w", causeOf(err))
	}
	switch result[0] {
	case connected:
		return callee, nil
	case denied:
		return nil, errDenied
	case tooMany:
		return nil, fmt.Errorf("it has %d connections open, which is the limit", maxConnections)
	}
	return nil, errors.New("its program does not accept the connection; that must listen on the port's number at 0.0.0.0")
}
