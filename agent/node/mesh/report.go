package mesh

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/muster-cluster/muster/agent/node/proxy"
	"github.com/muster-cluster/muster/internal/dirty"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs/wire"
)

var (
	connections = promauto.NewCounterVec(prometheus.CounterOpts{
		Name: "muster_mesh_connections_total", Help: "Connections through this node's proxy, inbound or outbound, that were connected, denied or failed.",
	}, []string{"source", "destination", "direction", "result"})
	bytesCarried = promauto.NewCounterVec(prometheus.CounterOpts{
		Name: "muster_mesh_bytes_total", Help: "Bytes through this node's proxy that the source has sent or received.",
	}, []string{"source", "destination", "direction", "flow"})
)

const (
	// A node writes to the log at most once in reportPause, and of one failure once in repeatPause.
	reportPause = 5 * time.Second
	repeatPause = time.Minute
	// routeLife is how long the metrics keep a pair of services that has no traffic.
	routeLife = time.Hour
)

// reporter turns the proxy's counts into metrics, and its failures into events.
type reporter struct {
	filled dirty.Signal

	mu  sync.Mutex
	due []wire.MeshFailure
	// reported and routes have when each was last.
	reported map[wire.MeshFailure]time.Time
	routes   map[proxy.Route]time.Time
}

func newReporter() *reporter {
	return &reporter{filled: dirty.NewSignal(), reported: map[wire.MeshFailure]time.Time{}, routes: map[proxy.Route]time.Time{}}
}

func labelsOf(route proxy.Route) prometheus.Labels {
	return prometheus.Labels{"source": route.Source, "destination": route.Destination, "direction": map[bool]string{true: "inbound", false: "outbound"}[route.Inbound]}
}

func (r *reporter) take(stats proxy.Stats) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(r.reported, func(_ wire.MeshFailure, at time.Time) bool { return now.Sub(at) > repeatPause })
	for _, f := range stats.Failures {
		if _, isRecent := r.reported[f]; !isRecent && len(r.due) < wire.MaxMeshFailures {
			r.reported[f], r.due = now, append(r.due, f)
			r.filled.Raise()
		}
	}
	for route, at := range r.routes {
		if now.Sub(at) > routeLife {
			delete(r.routes, route)
			connections.DeletePartialMatch(labelsOf(route))
			bytesCarried.DeletePartialMatch(labelsOf(route))
		}
	}
	for _, t := range stats.Traffic {
		if _, isKnown := r.routes[t.Route]; !isKnown && len(r.routes) >= proxy.MaxRoutes {
			t.Route.Source, t.Route.Destination = proxy.Others, proxy.Others
		}
		r.routes[t.Route] = now
		for result, count := range map[string]int64{"connected": t.Connected, "denied": t.Denied, "failed": t.Failed} {
			connections.MustCurryWith(labelsOf(t.Route)).WithLabelValues(result).Add(float64(count))
		}
		for flow, count := range map[string]int64{"sent": t.Sent, "received": t.Received} {
			bytesCarried.MustCurryWith(labelsOf(t.Route)).WithLabelValues(flow).Add(float64(count))
		}
	}
}

func (r *reporter) run(ctx context.Context, node string, client *rpc.Client) {
	for {
		select {
		case <-r.filled:
		case <-ctx.Done():
			return
		}
		r.mu.Lock()
		report := &wire.MeshReport{Node: node, Failures: r.due}
		r.due = nil
		r.mu.Unlock()
		if len(report.Failures) > 0 {
			_, _ = rpc.ReportMesh.Call(ctx, client, report) // a failure that lasts is reported again
			rpc.Sleep(ctx, reportPause)
		}
	}
}
