package endpoints

import (
	"context"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
)

func (s *Server) bindSummaries() {
	anything := always[structs.None](fsm.CatalogAndWork)
	serveSummary(s, rpc.Overview, (*fsm.State).Overview, anything)
	serveSummary(s, rpc.NodeSummaries, (*fsm.State).NodeSummaries, anything)
	serveSummary(s, rpc.ServiceSummaries, (*fsm.State).ServiceSummaries, anything)
	serveSummary(s, rpc.InstancePage, (*fsm.State).InstancePage, fsm.InstancePageTopic)
	serveSummary(s, rpc.ContainerPage, (*fsm.State).ContainerPage, fsm.ContainerPageTopic)
}

// serveSummary is serveRead for a query that needs to know what its caller may see.
func serveSummary[Q, R any](s *Server, m rpc.Read[Q, R], query func(*fsm.State, view.Authorizer, *Q) R, topic func(*Q) fsm.Topic) {
	m.Bind(s.handlers, func(ctx context.Context, req *rpc.Request[Q]) (R, rpc.Meta, error) {
		return reader(s, func(state *fsm.State, q *Q) R { return query(state, req.Caller.Authorizer(), q) }, topic)(ctx, req)
	})
}
