package proxy

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster-cluster/muster/agent/node/network"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// These bound what one container, or its callers, can take of the proxy.
const (
	// maxConnections is for each direction.
	maxConnections = 4096
	maxHandshakes  = 512
	// maxConnects has a burst of calls to one upstream take turns, so that none runs out of time behind the others.
	maxConnects = 64
	// maxDials bounds the threads that wait for a program which is slow to accept.
	maxDials = 8
	// flushTime is how long the last bytes of a container that has ended have to get through.
	flushTime = 5 * time.Second
)

// container is one that the proxy serves.
type container struct {
	*proxy
	mesh        network.Mesh
	network     *network.Network
	namespaceID string
	// listeners has one for each of its ports, and then the one for its upstreams if it has any.
	listeners []*net.TCPListener
	// ctx ends flushTime after the container does.
	ctx    context.Context
	cancel context.CancelFunc
	dials  chan struct{}

	outbound atomic.Int64
	// connects is by service.
	connects map[string]chan struct{}

	peers sync.Mutex
	// handshakes lists the connections whose caller is not yet known, oldest first.
	handshakes list.List
	// inbound has the others.
	inbound map[*net.TCPConn]peer
}

// peer is an allowed caller.
type peer struct {
	source string
	end    context.CancelFunc
}

// startContainer takes the files, which are its namespace and any listeners that it has already.
func (p *proxy) startContainer(spec *network.Spec, files []*os.File) (_ *container, err error) {
	if len(files) == 0 || spec.InMesh().Service == "" {
		closeAll(files)
		return nil, errors.New("a container's entry lacks its network")
	}
	defer closeAll(files[1:])
	c := &container{proxy: p, mesh: *spec.Mesh, dials: make(chan struct{}, maxDials), inbound: map[*net.TCPConn]peer{}}
	c.connects = map[string]chan struct{}{}
	for _, u := range c.mesh.Upstreams {
		c.connects[u.Service] = make(chan struct{}, maxConnects)
	}
	c.namespaceID, _ = os.Readlink(fmt.Sprint("/proc/self/fd/", descriptorOf(files[0]))) // it is open
	if c.network, err = network.Borrow(spec, files[0]); err == nil {
		err = c.listen(files[1:])
	}
	if err != nil {
		closeAll(c.listeners)
		files[0].Close()
		return nil, err
	}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	for i, listener := range c.listeners {
		go acceptAll(listener.AcceptTCP, func(conn *net.TCPConn) {
			if i < len(c.mesh.Ports) {
				c.acceptInbound(conn, c.mesh.Ports[i].To)
			} else {
				c.acceptOutbound(conn)
			}
		})
	}
	return c, nil
}

func (c *container) listen(inherited []*os.File) error {
	for _, file := range inherited {
		listener, err := net.FileListener(file)
		if err != nil {
			return err
		}
		c.listeners = append(c.listeners, listener.(*net.TCPListener))
	}
	if len(inherited) > 0 {
		return nil
	}
	address := c.network.Spec().Node.Address
	if !address.IsLoopback() { // as a mapped port is
		address = netip.IPv4Unspecified()
	}
	for _, port := range c.mesh.Ports {
		listener, err := net.ListenTCP("tcp4", net.TCPAddrFromAddrPort(netip.AddrPortFrom(address, uint16(port.From))))
		if err != nil {
			return err
		}
		c.listeners = append(c.listeners, listener)
	}
	if len(c.mesh.Upstreams) == 0 {
		return nil
	}
	listener, err := c.network.ListenForUpstreams()
	if err == nil {
		c.listeners = append(c.listeners, listener)
	}
	return err
}

func (c *container) close() {
	closeAll(c.listeners)
	time.AfterFunc(flushTime, func() {
		c.cancel()
		// Holding every slot, it has no dial that could enter another namespace by the same descriptor.
		for range maxDials {
			c.dials <- struct{}{}
		}
		c.network.Namespace().Close()
	})
}

// serve runs one connection in a goroutine, which ends with it or with the container.
func (c *container) serve(conn *net.TCPConn, run func()) {
	c.open.Add(1)
	go func() {
		defer c.open.Add(-1)
		defer conn.Close()
		run()
	}()
}

// closeDenied follows a change of intentions.
func (p *proxy) closeDenied() {
	for _, e := range p.snapshot() {
		if c := e.container; c != nil {
			c.peers.Lock()
			for _, caller := range c.inbound {
				if !c.allows(caller.source) {
					caller.end()
				}
			}
			c.peers.Unlock()
		}
	}
}

// allows needs neither the default nor the intentions to "*": a fleet's own have one from "*", which comes before those.
func (c *container) allows(source string) bool {
	if peer, _ := structs.SplitPeer(source); peer != "" {
		if trust, _ := c.get(Key{Kind: RootsKind}); trust == nil || !slices.ContainsFunc(trust.Trust.Peers, func(p wire.PeerTrust) bool { return p.Name == peer }) {
			return false // the peering has ended since its certificate was checked
		}
	}
	own, _ := c.get(Key{IntentionsKind, c.mesh.Service})
	return own != nil && structs.Judge(source, c.mesh.Service, false, func(source, _ string) *structs.Intention { return own.bySource[source] }).Allowed
}
