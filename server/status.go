package server

import (
	"context"
	"time"

	"github.com/hashicorp/raft"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// catchUpPause is how often a server that has just started looks at its progress.
const catchUpPause = 20 * time.Millisecond

func (s *Server) status() wire.ServerStatus {
	s.bootstrapping.Lock()
	defer s.bootstrapping.Unlock()
	status := wire.ServerStatus{
		Leader: s.leaderAddress(), Term: s.raft.CurrentTerm(), LastIndex: s.raft.LastIndex(),
		LastContact: structs.Duration(s.lastContact()),
	}
	if cluster := s.fsm.State().Cluster(); cluster != nil {
		status.ClusterID = cluster.ID
	}
	for _, peer := range s.peers() {
		status.Peers = append(status.Peers, structs.Peer{ID: string(peer.ID), Address: string(peer.Address), Voter: peer.Suffrage == raft.Voter})
	}
	if len(status.Peers) == 0 {
		status.Seen = idsOf(s.liveServers())
	}
	return status
}

func (s *Server) leaderAddress() string {
	if s.storage.trouble() != nil {
		return "" // Raft may be stuck in a write, and has heard nothing since
	}
	address, _ := s.raft.LeaderWithID()
	return string(address)
}

// lastContact is the time since the leader was heard from: 0 on the leader, and negative if never.
func (s *Server) lastContact() time.Duration {
	if s.raft.State() == raft.Leader && s.storage.trouble() == nil {
		return 0
	}
	if last := s.raft.LastContact(); !last.IsZero() {
		return time.Since(last)
	}
	return -1
}

// catchUp sets caughtUp once the state is as new as a leader's was after this server started.
func (s *Server) catchUp(ctx context.Context) {
	var target uint64
	for !s.caughtUp.Load() && rpc.Sleep(ctx, catchUpPause) {
		if target == 0 && s.leaderAddress() != "" {
			target, _ = rpc.AppliedIndex.Call(ctx, s.cfg.Client, &structs.None{}) // a failure leaves 0, so it is asked again
		}
		if target != 0 && s.fsm.State().Index() >= target {
			s.caughtUp.Store(true)
		}
	}
}
