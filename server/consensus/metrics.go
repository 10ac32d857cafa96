package consensus

import (
	"github.com/hashicorp/raft"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/muster-cluster/muster/rpc"
)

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
