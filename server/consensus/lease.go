package consensus

import (
	"context"
	"time"

	"github.com/hashicorp/raft"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
)

// The leader of thousands has as many goroutines, and under load a heartbeat can wait behind them for longer than
// ElectionTimeout. An election would add to that load, and cause the next. So the lease grows with the cluster.

// lease is how long a leader and its followers go on without hearing from each other.
func (n *Node) lease() time.Duration {
	return ElectionTimeout + rpc.Spread(n.FSM.State().CountMembers())
}

// followClusterSize keeps Raft's timers at the lease.
func (n *Node) followClusterSize(ctx context.Context) {
	news, stop := n.observe(func(o *raft.Observation) bool {
		switch o.Data.(type) {
		case raft.RaftState, raft.LeaderObservation:
			return true
		}
		return false
	})
	defer stop()
	for ctx.Err() == nil {
		resized, done := n.FSM.Watch(fsm.AllNodes)
		n.settings.change(n.setTimers)
		select {
		case <-resized:
		case <-news:
		case <-ctx.Done():
		}
		done()
	}
}

// setTimers has only a follower with a leader wait for the lease. One without stands soon, so that a failed
// election is soon repeated, and to a leader HeartbeatTimeout is the pace of its heartbeats.
func (n *Node) setTimers(c *raft.Config) {
	if len(n.peers()) == 0 {
		return // Raft forms no cluster with a lease above its heartbeat timeout
	}
	c.LeaderLeaseTimeout, c.HeartbeatTimeout, c.CommitTimeout = n.lease(), n.cfg.electionTimeout(), commitTimeout
	switch leader, _ := n.raft.LeaderWithID(); {
	case n.raft.State() == raft.Follower && leader != "":
		c.HeartbeatTimeout = c.LeaderLeaseTimeout
	case n.raft.State() == raft.Leader && n.rest.on.Load():
		c.HeartbeatTimeout, c.CommitTimeout = restingTimeout, restingCommitTimeout
	}
}
