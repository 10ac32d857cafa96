package peering

import (
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"

	"github.com/muster-cluster/muster/internal/connlimit"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/server/consensus"
)

// Listener takes the connections that peers make to one server.
type Listener struct {
	Node   *consensus.Node
	Leader atomic.Pointer[Leader]
}

// Serve works until ctx ends. With mayRelay, a follower passes each connection on to the leader, still
// encrypted, so that a peer need reach only one server, or a load balancer.
func (s *Listener) Serve(ctx context.Context, conns net.Listener, mayRelay bool) {
	context.AfterFunc(ctx, func() { conns.Close() })
	var serving sync.WaitGroup
	defer serving.Wait()
	for {
		raw, err := conns.Accept()
		if err != nil {
			return
		}
		serving.Go(func() {
			defer raw.Close()
			defer context.AfterFunc(ctx, func() { raw.Close() })()
			if l := s.Leader.Load(); l != nil {
				l.Accept(raw)
			} else if mayRelay && s.Node.Follows() && len(s.Node.FSM.State().PeeringsWithDeleted()) > 0 {
				relay(ctx, raw, s.Node.LeaderAddress())
			}
		})
	}
}

// relay leaves it to the leader to hang up on a stranger.
func relay(ctx context.Context, peer net.Conn, address string) {
	dialing, cancel := context.WithTimeout(ctx, linkTimeout)
	defer cancel()
	leader, err := rpc.Dial(dialing, address, rpc.ProtocolRelayedPeering, nil)
	if err != nil {
		return
	}
	var copying sync.WaitGroup
	copying.Go(func() {
		defer leader.Close()
		_, _ = io.Copy(leader, peer) // either end's failure ends both
	})
	if _, err := io.CopyN(peer, leader, 1); err == nil {
		connlimit.Of(peer.LocalAddr()).Keep()
		_, _ = io.Copy(peer, leader)
	}
	peer.Close()
	leader.Close()
	copying.Wait()
}
