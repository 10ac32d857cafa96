package endpoints

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/server/metrics"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

func (s *Server) bindScaling() {
	serveOnLeader(s, rpc.History, func(l *Leader, _ context.Context, q *structs.Named) ([]view.UsagePoint, error) {
		app := l.FSM.State().Application(q.Name)
		if app == nil {
			return nil, structs.NoSuchApplication(q.Name, nil)
		}
		return l.History.Of(app), nil
	})
}

// WorkMetrics returns nothing on a follower, so that a sum over all servers counts each thing once.
func (s *Server) WorkMetrics() []prometheus.Metric {
	if l := s.leader(); l != nil {
		return metrics.Series(s.FSM.State(), l.Counters)
	}
	return nil
}

// countedClaim is claim, as the metrics and the caller's build are to see it.
func (l *Leader) countedClaim(ctx context.Context, caller *rpc.Caller, q *wire.ClaimRequest) (*structs.GameServer, error) {
	began := time.Now()
	g, err := l.claim(ctx, caller, q)
	l.Counters.CountClaim(l.FSM.State(), q, g, err, time.Since(began))
	if structs.CodeOf(err) == structs.NoneFree && !q.KnowsNoneFree {
		return nil, structs.Errorf(structs.Overloaded, "%v", err)
	}
	return g, err
}
