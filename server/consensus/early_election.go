package consensus

import (
	"context"
	"errors"
	"net"
	"slices"
	"syscall"
	"time"

	"github.com/hashicorp/raft"

	"github.com/muster-cluster/muster/rpc"
)

const (
	// suspectAfter is longer than the gap between two of Raft's heartbeats.
	suspectAfter = electionTimeout / 4
	// turnGap separates the followers' bids, so that they do not split the vote.
	turnGap = 100 * time.Millisecond
)

// electEarly has a follower stand at once when its leader's process is known to have
// ended, because its port refuses connections. Mere silence may be a busy leader or a slow
// network, and is left to Raft's timeouts. An election is safe at any time.
func (n *Node) electEarly(ctx context.Context) {
	var leader raft.ServerAddress
	for wait := suspectAfter; rpc.Sleep(ctx, wait); {
		if known, _ := n.raft.LeaderWithID(); known != "" { // another follower's bid makes Raft forget it
			leader = known
		}
		heard := n.raft.LastContact()
		if wait = suspectAfter - time.Since(heard); wait > 0 {
			continue
		}
		if wait = suspectAfter; leader == "" || n.raft.State() != raft.Follower || !refuses(ctx, leader) {
			continue
		}
		candidates := slices.DeleteFunc(slices.Clone(n.peers()), func(p raft.Server) bool { return p.Suffrage != raft.Voter || p.Address == leader })
		turn := slices.IndexFunc(candidates, func(p raft.Server) bool { return string(p.ID) == n.cfg.NodeID })
		// To grant a vote counts as contact, so a follower does not bid against one that it has voted for.
		if turn >= 0 && rpc.Sleep(ctx, time.Duration(turn)*turnGap) && n.raft.State() == raft.Follower && n.raft.LastContact().Equal(heard) {
			n.Log.Info("standing for election, since the leader's process has ended", "leader", leader)
			n.stand(candidates[turn])
			leader = ""
		}
	}
}

func refuses(ctx context.Context, address raft.ServerAddress) bool {
	conn, err := (&net.Dialer{Timeout: electionTimeout}).DialContext(ctx, "tcp", string(address))
	if err == nil {
		conn.Close()
	}
	return errors.Is(err, syscall.ECONNREFUSED)
}

// stand sends this server what a leader sends to the follower that it hands over to. Raft has no other way in.
func (n *Node) stand(self raft.Server) {
	request := &raft.TimeoutNowRequest{RPCHeader: rpcHeader}
	if err := n.transport.TimeoutNow(self.ID, self.Address, request, &raft.TimeoutNowResponse{}); err != nil {
		n.Log.Warn("could not stand for election early", "error", err)
	}
}
