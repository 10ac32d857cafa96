package server

import (
	"cmp"
	"context"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/server/masters"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

func (s *Server) bindMasters() {
	rpc.RegisterMaster.Bind(s.handlers, forMaster(s, func(q *wire.Registering) *structs.AttemptID { return &q.Attempt },
		func(ctx context.Context, l *leadership, req *rpc.Request[wire.Registering]) (wire.Welcome, error) {
			return l.masters.Register(ctx, l.forMasters(), *cmp.Or(req.Call, &structs.CallID{}), req.Body)
		}))
	rpc.Allocate.Bind(s.handlers, forMaster(s, func(q *wire.Allocating) *structs.AttemptID { return &q.Attempt },
		func(ctx context.Context, l *leadership, req *rpc.Request[wire.Allocating]) (wire.Allotment, error) {
			return l.masters.Allocate(ctx, l.forMasters(), req.Body)
		}))
	rpc.FinishMaster.Bind(s.handlers, forMaster(s, func(q *wire.Finishing) *structs.AttemptID { return &q.Attempt }, committing(fsm.FinishMaster)))
	rpc.StartContainer.Bind(s.handlers, forMaster(s, func(q *wire.Starting) *structs.AttemptID { return &q.Container.Attempt },
		func(ctx context.Context, l *leadership, req *rpc.Request[wire.Starting]) (structs.None, error) {
			if err := l.resolveLaunch(ctx, req.Caller, &req.Body.Launch); err != nil {
				return structs.None{}, err
			}
			return committing(fsm.StartContainer)(ctx, l, req)
		}))
	attemptOf := func(q *structs.ContainerID) *structs.AttemptID { return &q.Attempt }
	rpc.StopContainer.Bind(s.handlers, forMaster(s, attemptOf, committing(fsm.StopContainer)))
	rpc.ContainerStatus.Bind(s.handlers, forMaster(s, attemptOf, containerStatus))
}

type masterCall[Q, R any] func(context.Context, *leadership, *rpc.Request[Q]) (R, error)

// forMaster answers only the master whose attempt the request is about, and counts the call as a sign of its life.
func forMaster[Q, R any](s *Server, attemptOf func(*Q) *structs.AttemptID, answer masterCall[Q, R]) rpc.Handler[Q, R] {
	return func(ctx context.Context, req *rpc.Request[Q]) (reply R, _ rpc.Meta, err error) {
		own, isMaster := req.Caller.Attempt()
		if !isMaster {
			return reply, rpc.Meta{}, rpc.ErrNotAMaster
		}
		named := attemptOf(req.Body)
		if *named = cmp.Or(*named, own); *named != own {
			return reply, rpc.Meta{}, structs.Errorf(structs.Denied, "Permission denied: the call is about %s, and the token is that of %s", *named, own)
		}
		err = s.asLeader(ctx, func(ctx context.Context, l *leadership) (err error) {
			l.masters.Heard(own, now())
			reply, err = answer(ctx, l, req)
			return err
		})
		return reply, rpc.Meta{}, err
	}
}

func committing[Q, R any](command *fsm.Command[Q, R]) masterCall[Q, R] {
	return func(ctx context.Context, l *leadership, req *rpc.Request[Q]) (R, error) {
		return propose(ctx, l.Server, command, fsm.Header{Call: req.Call}, req.Body)
	}
}

func containerStatus(_ context.Context, l *leadership, req *rpc.Request[structs.ContainerID]) (view.GrantReport, error) {
	state := l.fsm.State()
	_, over := state.Attempt(req.Body.Attempt)
	c, unknown := state.Granted(*req.Body)
	if err := cmp.Or(over, unknown); err != nil {
		return view.GrantReport{}, err
	}
	return view.ReportOfGrant(c), nil
}

func (l *leadership) forMasters() masters.Leader {
	return masters.Leader{
		FSM: l.fsm,
		Register: func(in *wire.Registering) (wire.Welcome, error) {
			return decide(l.ctx, l, fsm.RegisterMaster, in)
		},
		Exchange: func(in *wire.Exchange) error {
			_, err := decide(l.ctx, l, fsm.Exchange, in)
			return err
		},
	}
}
