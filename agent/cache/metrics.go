package cache

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

var (
	blockedCallers  = promauto.NewGauge(prometheus.GaugeOpts{Name: "muster_watch_callers", Help: "Reads that are blocked on this agent."})
	upstreamWatches = promauto.NewGauge(prometheus.GaugeOpts{Name: "muster_watch_upstream", Help: "Watches that this agent keeps on the servers for them."})
)
