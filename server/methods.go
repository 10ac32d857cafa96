package server

import (
	"context"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
)

// bindMethods says how each method of package rpc is answered.
func (s *Server) bindMethods() {
	rpc.ServerStatus.Bind(s.handlers, func(context.Context, *rpc.Request[structs.None]) (structs.ServerStatus, rpc.Meta, error) {
		return s.status(), rpc.Meta{}, nil
	})
	serveOnLeader(s, rpc.AppliedIndex, (*leadership).appliedIndex)
	serveOnLeader(s, rpc.ForgetMember, (*leadership).forgetMember)

	serveWrite(s, rpc.Register, fsm.Register)
	serveWrite(s, rpc.Deregister, fsm.Deregister)
	serveRead(s, rpc.Nodes, (*fsm.State).Nodes, always[structs.NodeFilter](fsm.AllNodes))
	serveRead(s, rpc.NodeServices, (*fsm.State).NodeServices, byName(fsm.NodeTopic))
	serveRead(s, rpc.Services, (*fsm.State).ServiceTags, always[structs.NodeFilter](fsm.AllServices))
	serveRead(s, rpc.Addresses, whole((*fsm.State).ServiceAddresses), always[structs.None](fsm.AllServices))
	serveRead(s, rpc.Instances, (*fsm.State).Instances, func(q *structs.ServiceQuery) fsm.Topic { return fsm.ServiceTopic(q.Service) })

	serveWrite(s, rpc.KVApply, fsm.ApplyKV)
	serveRead(s, rpc.KVRead, (*fsm.State).KV, fsm.KVTopic)

	serveWrite(s, rpc.Submit, fsm.Submit)
	serveWrite(s, rpc.Scale, fsm.Scale)
	serveWrite(s, rpc.Stop, fsm.Stop)
	serveRead(s, rpc.Application, (*fsm.State).Status, byName(fsm.ApplicationTopic))
	serveRead(s, rpc.Applications, whole((*fsm.State).Statuses), always[structs.None](fsm.AllApplications))
	serveRead(s, rpc.Containers, (*fsm.State).Containers, fsm.ContainersTopic)
	serveRead(s, rpc.Workers, whole((*fsm.State).Workers), always[structs.None](fsm.AllWorkers))
	serveOnLeader(s, rpc.Logs, (*leadership).logs)

	serveWrite(s, rpc.Report, fsm.ApplyReport)
	serveOnLeader(s, rpc.Answer, (*leadership).answer)
	rpc.Assignments.Bind(s.handlers, func(ctx context.Context, req *rpc.Request[structs.Named], send func(structs.Assignments) error) error {
		return s.asLeader(ctx, func(ctx context.Context, l *leadership) error { return l.dispatcher.Stream(ctx, req.Body.Name, send) })
	})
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
