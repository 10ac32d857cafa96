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
	return n.cfg.electionTimeout() + rpc.Spread(n.FSM.State().CountMembers())
}

// followClusterSize keeps Raft's timers at the lease.
func (n *Node) followClusterSize(ctx context.Context) {
	news := make(chan raft.Observation, 1)
	observer := raft.NewObserver(news, false, func(o *raft.Observation) bool {
		switch o.Data.(type) {
		case raft.RaftState, raft.LeaderObservation:
			return true
		}
		return false
	})
	n.raft.RegisterObserver(observer)
	defer n.raft.DeregisterObserver(observer)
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
	c.LeaderLeaseTimeout, c.HeartbeatTimeout = n.lease(), n.cfg.electionTimeout()
	if leader, _ := n.raft.LeaderWithID(); leader != "" && n.raft.State() == raft.Follower {
		c.HeartbeatTimeout = c.LeaderLeaseTimeout
	}
}
