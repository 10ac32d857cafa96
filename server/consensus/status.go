package consensus

import (
	"context"
	"time"

	"github.com/hashicorp/raft"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// catchUpPause is how often a server that has just started looks at its progress.
const catchUpPause = 20 * time.Millisecond

// Status is what this server tells the others of itself.
func (n *Node) Status() wire.ServerStatus {
	n.bootstrapping.Lock()
	defer n.bootstrapping.Unlock()
	status := wire.ServerStatus{
		Leader: n.LeaderAddress(), Term: n.raft.CurrentTerm(), LastIndex: n.raft.LastIndex(),
		LastContact: structs.Duration(n.LastContact()), SteadyTime: n.clock.at(readClocks()),
	}
	if n.raft.State() != raft.Leader {
		status.Silence = structs.Duration(n.transport.silence())
	}
	if cluster := n.FSM.State().Cluster(); cluster != nil {
		status.ClusterID = cluster.ID
	}
	if status.Peers = n.Peers(); len(status.Peers) == 0 {
		status.Seen = idsOf(n.liveServers())
	}
	return status
}

// Peers returns the latest Raft configuration.
func (n *Node) Peers() (peers []structs.Peer) {
	for _, peer := range n.peers() {
		peers = append(peers, structs.Peer{ID: string(peer.ID), Address: string(peer.Address), Voter: peer.Suffrage == raft.Voter})
	}
	return peers
}

// Answers reports whether a server is running at an address.
func (n *Node) Answers(ctx context.Context, address string) bool {
	_, err := rpc.ServerStatus.CallAt(ctx, n.cfg.Client, address, &structs.None{})
	return err == nil
}

// LastIndex returns the index of the last entry in this server's log.
func (n *Node) LastIndex() uint64 { return n.raft.LastIndex() }

// Follows reports whether another server is known to lead.
func (n *Node) Follows() bool { return n.raft.State() == raft.Follower && n.LeaderAddress() != "" }

// Redirect is the answer to a call that needs the leader.
func (n *Node) Redirect() *rpc.Redirect { return &rpc.Redirect{Leader: n.LeaderAddress()} }

// CaughtUp reports whether this server has been as new as a leader since it started. Until then it may be as old as its last snapshot.
func (n *Node) CaughtUp() bool { return n.caughtUp.Load() }

// LeaderAddress returns "" if no leader is known.
func (n *Node) LeaderAddress() string {
	if n.storage.trouble() != nil {
		return "" // Raft may be stuck in a write, and has heard nothing since
	}
	address, _ := n.raft.LeaderWithID()
	return string(address)
}

// LastContact is the time since the leader was heard from: 0 on the leader, and negative if never.
func (n *Node) LastContact() time.Duration {
	if n.raft.State() == raft.Leader && n.storage.trouble() == nil {
		return 0
	}
	if last := n.raft.LastContact(); !last.IsZero() {
		return time.Since(last)
	}
	return -1
}

// catchUp sets caughtUp once the state is as new as a leader's was after this server started.
func (n *Node) catchUp(ctx context.Context) {
	var target uint64
	for !n.caughtUp.Load() && rpc.Sleep(ctx, catchUpPause) {
		if target == 0 && n.LeaderAddress() != "" {
			target, _ = rpc.AppliedIndex.Call(ctx, n.cfg.Client, &structs.None{}) // a failure leaves 0, so it is asked again
		}
		if target != 0 && n.FSM.State().Index() >= target {
			n.caughtUp.Store(true)
		}
	}
}

var (
	commitSeconds = promauto.NewHistogram(prometheus.HistogramOpts{
		Name: "muster_raft_commit_seconds", Help: "Time from proposing a command until it is applied.", Buckets: rpc.LatencyBuckets,
	})
	termsLed = promauto.NewCounter(prometheus.CounterOpts{Name: "muster_raft_terms_led_total", Help: "Times that this server has taken the lead."})
)

func gauge(name, help string) *prometheus.Desc {
	return prometheus.NewDesc("muster_"+name, help, nil, nil)
}

var (
	isLeaderGauge    = gauge("raft_leader", "1 on the leader, and 0 on any other server.")
	diskGauge        = gauge("raft_disk_writable", "0 while this server's disk is full or has stalled, and otherwise 1.")
	termGauge        = gauge("raft_term", "The current term.")
	lastIndexGauge   = gauge("raft_last_index", "The index of the last entry in this server's log.")
	appliedGauge     = gauge("raft_applied_index", "The index of the last entry that this server has applied.")
	lastContactGauge = gauge("raft_last_contact_seconds", "Time since the leader was heard from; negative if never.")
	peersGauge       = gauge("raft_peers", "Servers in the Raft configuration.")
)

// Collect reads Raft's gauges.
func (n *Node) Collect(out chan<- prometheus.Metric) {
	set := func(desc *prometheus.Desc, value float64) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value)
	}
	oneIf, writable := map[bool]float64{true: 1}, n.storage.trouble() == nil
	set(isLeaderGauge, oneIf[writable && n.raft.State() == raft.Leader])
	set(diskGauge, oneIf[writable])
	set(termGauge, float64(n.raft.CurrentTerm()))
	set(lastIndexGauge, float64(n.raft.LastIndex()))
	set(appliedGauge, float64(n.raft.AppliedIndex()))
	set(lastContactGauge, n.LastContact().Seconds())
	set(peersGauge, float64(len(n.peers())))
}
