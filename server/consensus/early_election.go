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
	"github.com/muster-cluster/muster/structs"
)

const (
	// suspectAfter is longer than the gap between two heartbeats.
	suspectAfter = restingBeat + 10*time.Millisecond
	// turnGap separates the followers' bids, so that they do not split the vote.
	turnGap = 100 * time.Millisecond
	// silencePause separates the questions about a leader that only this server has ceased to hear.
	silencePause = 20 * time.Millisecond
)

// electEarly has a follower stand as soon as its leader is known to be gone. Raft's own timers look only
// now and then, and most voters' must have fired, which takes up to three timeouts. An election is safe at any time.
func (n *Node) electEarly(ctx context.Context) {
	for {
		select {
		case <-n.transport.missed.C:
		case <-ctx.Done():
			return
		}
		leader := n.transport.lastBeat.Load().leader // another follower's bid makes Raft forget it
		why, heard := n.awaitLeadersEnd(ctx, leader)
		if why == "" {
			continue
		}
		candidates := slices.DeleteFunc(votersAmong(n.peers()), func(p raft.Server) bool { return p.Address == leader })
		turn := slices.IndexFunc(candidates, n.isSelf)
		if turn >= 0 && rpc.Sleep(ctx, time.Duration(turn)*turnGap) && n.raft.State() == raft.Follower && n.raft.LastContact().Equal(heard) {
			n.Log.Info("standing for election, since "+why, "leader", leader)
			n.stand(candidates[turn])
		}
	}
}

// awaitLeadersEnd says how the leader is known to be gone. It returns "" once a leader is heard again, or Raft's timers have had their time.
func (n *Node) awaitLeadersEnd(ctx context.Context, leader raft.ServerAddress) (why string, _ time.Time) {
	for n.raft.State() == raft.Follower {
		known, _ := n.raft.LeaderWithID()
		pause, heard := silencePause, n.raft.LastContact()
		switch silence, lease := n.transport.silence(), n.lease(); {
		case silence < suspectAfter || silence > 3*lease || known != "" && known != leader:
			return "", heard
		case time.Since(heard) < suspectAfter: // to grant a vote counts as contact, so a follower does not bid against one that it has voted for
		case silence < lease && refuses(ctx, leader, min(lease-silence, ElectionTimeout)):
			return "the leader's process has ended", heard
		case silence < lease:
			pause = min(suspectAfter, lease-n.transport.silence())
		case n.mostMiss(ctx, leader):
			return "most voters have not heard from the leader within its lease", heard
		}
		if !rpc.Sleep(ctx, pause) {
			break
		}
	}
	return "", time.Time{}
}

func refuses(ctx context.Context, address raft.ServerAddress, timeout time.Duration) bool {
	conn, err := (&net.Dialer{Timeout: timeout}).DialContext(ctx, "tcp", string(address))
	if err == nil {
		conn.Close()
	}
	return errors.Is(err, syscall.ECONNREFUSED)
}

// mostMiss reports whether a quorum has had no heartbeat for as long as makes a leader step down by itself.
func (n *Node) mostMiss(ctx context.Context, leader raft.ServerAddress) bool {
	term, lease := n.raft.CurrentTerm(), n.lease()
	ctx, cancel := context.WithTimeout(ctx, lease)
	defer cancel()
	agreed := mostAgree(ctx, n.peers(), func(ctx context.Context, voter raft.Server) bool {
		if n.isSelf(voter) || voter.Address == leader {
			return n.isSelf(voter)
		}
		status, err := rpc.ServerStatus.CallAt(ctx, n.cfg.Client, string(voter.Address), &structs.None{})
		return err == nil && status.Term == term && status.Silence.Std() >= lease
	})
	return agreed && n.transport.silence() >= lease
}

// stand sends this server what a leader sends to the follower that it hands over to. Raft has no other way in.
func (n *Node) stand(self raft.Server) {
	request := &raft.TimeoutNowRequest{RPCHeader: rpcHeader}
	if err := n.transport.TimeoutNow(self.ID, self.Address, request, &raft.TimeoutNowResponse{}); err != nil {
		n.Log.Warn("could not stand for election early", "error", err)
	}
}
