package server

import (
	"context"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
)

// bindMethods says how each method of package rpc is answered.
func (s *Server) bindMethods() {
	s.handlers.SetAuthenticator(&authenticator{Server: s})
	s.bindCluster()
	s.bindRights()
	s.bindOperator()
	s.bindCatalog()
	s.bindLocal()
	s.bindKV()
	s.bindSessions()
	s.bindWork()
	s.bindExternal()
	s.bindClaims()
	s.bindNode()
	s.bindSummaries()
}

func always[Q any](topic fsm.Topic) func(*Q) fsm.Topic { return func(*Q) fsm.Topic { return topic } }

func byName(topic func(string) fsm.Topic) func(*structs.Named) fsm.Topic {
	return func(q *structs.Named) fsm.Topic { return topic(q.Name) }
}

func whole[R any](list func(*fsm.State) R) func(*fsm.State, *structs.None) R {
	return func(state *fsm.State, _ *structs.None) R { return list(state) }
}

func serveOnLeader[Q, R any](s *Server, m rpc.LeaderCall[Q, R], answer func(*leadership, context.Context, *Q) (R, error)) {
	m.Bind(s.handlers, func(ctx context.Context, req *rpc.Request[Q]) (reply R, _ rpc.Meta, err error) {
		err = s.asLeader(ctx, func(ctx context.Context, l *leadership) (err error) {
			reply, err = answer(l, ctx, req.Body)
			return err
		})
		return reply, rpc.Meta{}, err
	})
}
