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

// followClusterSize keeps Raft's timers at the lease. A candidate's stays short, so that a split vote is soon over.
func (n *Node) followClusterSize(ctx context.Context) {
	roles := make(chan raft.Observation, 1)
	observer := raft.NewObserver(roles, false, func(o *raft.Observation) bool {
		_, isRole := o.Data.(raft.RaftState)
		return isRole
	})
	n.raft.RegisterObserver(observer)
	defer n.raft.DeregisterObserver(observer)
	for ctx.Err() == nil {
		resized, done := n.FSM.Watch(fsm.AllNodes)
		n.settings.change(func(c *raft.Config) {
			c.LeaderLeaseTimeout = n.lease()
			if c.HeartbeatTimeout = c.LeaderLeaseTimeout; n.raft.State() != raft.Follower {
				c.HeartbeatTimeout = n.cfg.electionTimeout() // to a leader it is the pace of its heartbeats
			}
		})
		select {
		case <-resized:
		case <-roles:
		case <-ctx.Done():
		}
		done()
	}
}
