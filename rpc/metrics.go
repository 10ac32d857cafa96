package rpc

import (
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/muster-cluster/muster/structs"
)

// LatencyBuckets run from a tenth of a millisecond to some seconds.
var LatencyBuckets = prometheus.ExponentialBuckets(0.0001, 4, 9)

var (
	callSeconds = promauto.NewHistogramVec(prometheus.HistogramOpts{
		Name: "muster_rpc_seconds", Help: "Time that this server takes to answer a call that does not block.", Buckets: LatencyBuckets,
	}, []string{"method"})
	failedCalls = promauto.NewCounterVec(prometheus.CounterOpts{
		Name: "muster_rpc_failures_total", Help: "Calls that this server has refused or failed.",
	}, []string{"method", "code"})
)

func (m method) record(began time.Time, blocking bool, err error) {
	switch _, redirected := errors.AsType[*Redirect](err); {
	case redirected || blocking:
	case err != nil:
		failedCalls.WithLabelValues(m.name, string(structs.CodeOf(err))).Inc()
	default:
		callSeconds.WithLabelValues(m.name).Observe(time.Since(began).Seconds())
	}
}
