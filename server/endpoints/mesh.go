package endpoints

import (
	"context"
	"strings"

	"github.com/google/uuid"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/server/ca"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

// allowsByDefault is for a connection that no intention matches.
func (s *Server) allowsByDefault() bool { return s.cfg.IsAdminToken == nil }

// CA returns the mesh's authority.
func (s *Server) CA() ca.CA {
	return ca.CA{Node: s.Node, Sealer: s.sealer(), Datacenter: s.cfg.Datacenter}
}

func (s *Server) bindMesh() {
	servePreparedWrite(s, rpc.SaveIntention, fsm.SaveIntention, func(_ context.Context, _ *rpc.Caller, q *wire.IntentionSaving) error {
		if !q.ByID {
			q.Intention.ID = uuid.NewString()
		}
		return nil
	})
	serveWrite(s, rpc.DeleteIntention, fsm.DeleteIntention)
	serveRead(s, rpc.Intention, (*fsm.State).Intention, always[wire.IntentionName](fsm.AllIntentions))
	serveRead(s, rpc.Intentions, (*fsm.State).Intentions, always[wire.IntentionQuery](fsm.AllIntentions))
	serveRead(s, rpc.Authorize, s.authorize, always[wire.Connection](fsm.AllIntentions))

	serveRoots(s, rpc.Roots, (*fsm.State).Trust)
	rpc.RotateRoot.Bind(s.handlers, func(ctx context.Context, req *rpc.Request[wire.Rotation]) (*structs.CARoot, rpc.Meta, error) {
		root, err := s.CA().Rotate(ctx, headerOf(req), req.Body.DropOld)
		return root, rpc.Meta{}, err
	})
	serveOnLeader(s, rpc.SignLeaf, func(l *Leader, ctx context.Context, q *wire.LeafRequest) (wire.Leaf, error) {
		if q.Node != "" && !l.FSM.State().RunsInMesh(q.Node, q.Service) {
			return wire.Leaf{}, structs.Errorf(structs.Denied, "Permission denied: node %q runs no container of %q that is in the mesh", q.Node, q.Service)
		}
		return s.CA().Sign(ctx, q)
	})
	serveOnLeader(s, rpc.ExplainMesh, func(l *Leader, _ context.Context, q *structs.Named) ([]string, error) {
		return append(l.FSM.State().ExplainMesh(q.Name, s.allowsByDefault(), s.Now()), l.explainPeers(q.Name)...), nil
	})
	rpc.Callers.Bind(s.handlers, func(_ context.Context, req *rpc.Request[structs.Named]) ([]view.ServiceCaller, rpc.Meta, error) {
		return s.FSM.State().Callers(req.Caller.Authorizer(), req.Body.Name, s.allowsByDefault()), rpc.Meta{}, nil
	})

	serveRoots(s, rpc.NodeRoots, (*fsm.State).TrustWithPeers)
	serveRead(s, rpc.NodeIntentions, func(state *fsm.State, q *wire.MeshQuery) []*structs.Intention {
		return structs.Each(state.IntentionsTo(q.Service), func(i *structs.Intention) *structs.Intention {
			return &structs.Intention{Source: i.Source, Destination: i.Destination, Action: i.Action}
		})
	}, func(q *wire.MeshQuery) fsm.Topic { return fsm.IntentionsTopic(q.Service) })
	serveRead(s, rpc.NodeTargets, (*fsm.State).Targets, func(q *wire.MeshQuery) fsm.Topic { return fsm.UpstreamTopic(q.Service) })
	serveWrite(s, rpc.ReportMesh, fsm.ReportMesh)
}

// serveRoots has the leader make the first.
func serveRoots[Q any](s *Server, m rpc.Read[Q, wire.Trust], trust func(*fsm.State) wire.Trust) {
	read := reader(s, func(state *fsm.State, _ *Q) wire.Trust { return trust(state) }, always[Q](fsm.AllRoots))
	m.Bind(s.handlers, func(ctx context.Context, req *rpc.Request[Q]) (wire.Trust, rpc.Meta, error) {
		if len(s.FSM.State().Trust().Roots) == 0 {
			if err := s.asLeader(ctx, func(ctx context.Context, _ *Leader) error { return s.CA().Maintain(ctx) }); err != nil {
				return wire.Trust{}, rpc.Meta{}, err
			}
		}
		return read(ctx, req)
	})
}

func (s *Server) authorize(state *fsm.State, q *wire.Connection) wire.Authorization {
	ruling := state.Judge(q.Source, q.Destination, s.allowsByDefault())
	switch {
	case q.TrustDomain != "" && !strings.EqualFold(q.TrustDomain, state.Trust().TrustDomain):
		return wire.Authorization{Reason: "Identity from an external trust domain: " + q.TrustDomain}
	case ruling.By != nil:
		return wire.Authorization{Authorized: ruling.Allowed, Reason: "Matched intention: " + ruling.By.String()}
	case strings.Contains(q.Source, "/"):
		return wire.Authorization{Reason: "No intention names this peer's service, and only such a one lets it in"}
	case ruling.Allowed:
		return wire.Authorization{Authorized: true, Reason: "No intention matches, and a cluster without keys allows by default"}
	}
	return wire.Authorization{Reason: "No intention matches, and a cluster with keys denies by default"}
}
