package server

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
func (s *Server) StepDown(ctx context.Context) {
	if s.raft.State() != raft.Leader || !s.HasOtherVoters() {
		return
	}
	if err := await(ctx, s.raft.LeadershipTransfer()); err != nil {
		s.log.Warn("could not hand over the leadership; the others will hold an election", "error", err)
	}
}

// AwaitRemoval waits for the leader to take this server, which has left gossip, out of Raft.
func (s *Server) AwaitRemoval(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, removalTimeout)
	defer cancel()
	for s.HasOtherVoters() && slices.ContainsFunc(s.peers(), s.isSelf) {
		if !rpc.Sleep(ctx, removalPause) {
			s.log.Warn("no leader has removed this server from Raft; run `muster force-leave` once there is one")
			return
		}
	}
}

func (s *Server) isSelf(peer raft.Server) bool { return string(peer.ID) == s.cfg.NodeID }

// HasOtherVoters reports whether this server shares its cluster with another voter.
func (s *Server) HasOtherVoters() bool {
	return slices.ContainsFunc(s.peers(), func(peer raft.Server) bool { return peer.Suffrage == raft.Voter && !s.isSelf(peer) })
}
