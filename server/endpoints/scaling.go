package endpoints

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/server/autoscale"
	"github.com/muster-cluster/muster/server/metrics"
	"github.com/muster-cluster/muster/server/pools"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

func (s *Server) bindScaling() {
	serveOnLeader(s, rpc.PlanPool, func(l *Leader, ctx context.Context, q *wire.PoolQuery) (view.PoolPlan, error) {
		if err := l.Confirm(ctx); err != nil { // a machine is destroyed on its word
			return view.PoolPlan{}, err
		}
		return pools.Plan(l.FSM.State(), q)
	})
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
		return metrics.Series(s.FSM.State(), l.Counters, l.Now())
	}
	return nil
}

// checkScaler refuses a webhook or a Prometheus that the leader would not call for this submitter.
func (s *Server) checkScaler(caller *rpc.Caller, spec *structs.Spec) (err error) {
	at, address := structs.FieldPath{"buffer", "webhook"}, ""
	if spec.Buffer != nil {
		address = spec.Buffer.Webhook
	} else if spec.Autoscale != nil && spec.Autoscale.Prometheus != "" {
		at = structs.FieldPath{"autoscale", "prometheus"}
		if address, err = autoscale.QueryURL(spec.Autoscale.Prometheus); err != nil {
			return at.Refuse("%v", err)
		}
	}
	if address == "" {
		return nil
	}
	switch _, fleet, err := s.cfg.Scalers.Check(address); {
	case err != nil:
		return at.Refuse("%v", err)
	case fleet != "":
		return caller.Need(acl.Service, fleet, acl.Read)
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
