package consensus

import (
	"context"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/muster-cluster/muster/rpc"
)

const (
	// removalTimeout is how long a leaving server stays to help commit its own removal.
	removalTimeout = 5 * time.Second
	removalPause   = 20 * time.Millisecond
)

// StepDown hands the leadership to another voter, if this server has it and there is one.
func (n *Node) StepDown(ctx context.Context) {
	if n.raft.State() != raft.Leader || !n.HasOtherVoters() {
		return
	}
	if err := await(ctx, n.raft.LeadershipTransfer()); err != nil {
		n.Log.Warn("could not hand over the leadership; the others will hold an election", "error", err)
	}
}

// AwaitRemoval waits for the leader to take this server, which has left gossip, out of Raft.
func (n *Node) AwaitRemoval(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, removalTimeout)
	defer cancel()
	for n.HasOtherVoters() && slices.ContainsFunc(n.peers(), n.isSelf) {
		if !rpc.Sleep(ctx, removalPause) {
			n.Log.Warn("no leader has removed this server from Raft; run `muster force-leave` once there is one")
			return
		}
	}
}

func (n *Node) isSelf(peer raft.Server) bool { return string(peer.ID) == n.cfg.NodeID }

// HasOtherVoters reports whether this server shares its cluster with another voter.
func (n *Node) HasOtherVoters() bool {
	return slices.ContainsFunc(n.peers(), func(peer raft.Server) bool { return peer.Suffrage == raft.Voter && !n.isSelf(peer) })
}
