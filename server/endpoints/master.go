package endpoints

import (
	"cmp"
	"context"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/server/consensus"
	"github.com/muster-cluster/muster/server/masters"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

func (s *Server) bindMasters() {
	rpc.RegisterMaster.Bind(s.handlers, forMaster(s, func(q *wire.Registering) *structs.AttemptID { return &q.Attempt },
		func(ctx context.Context, l *Leader, req *rpc.Request[wire.Registering]) (wire.Welcome, error) {
			return l.Masters.Register(ctx, l.forMasters(), *cmp.Or(req.Call, &structs.CallID{}), req.Body)
		}))
	rpc.Allocate.Bind(s.handlers, forMaster(s, func(q *wire.Allocating) *structs.AttemptID { return &q.Attempt },
		func(ctx context.Context, l *Leader, req *rpc.Request[wire.Allocating]) (wire.Allotment, error) {
			return l.Masters.Allocate(ctx, l.forMasters(), req.Body)
		}))
	rpc.FinishMaster.Bind(s.handlers, forMaster(s, func(q *wire.Finishing) *structs.AttemptID { return &q.Attempt }, committing(fsm.FinishMaster)))
	rpc.StartContainer.Bind(s.handlers, forMaster(s, func(q *wire.Starting) *structs.AttemptID { return &q.Container.Attempt },
		func(ctx context.Context, l *Leader, req *rpc.Request[wire.Starting]) (structs.None, error) {
			if err := s.resolveLaunch(ctx, req.Caller, &req.Body.Launch); err != nil {
				return structs.None{}, err
			}
			return committing(fsm.StartContainer)(ctx, l, req)
		}))
	attemptOf := func(q *structs.ContainerID) *structs.AttemptID { return &q.Attempt }
	rpc.StopContainer.Bind(s.handlers, forMaster(s, attemptOf, committing(fsm.StopContainer)))
	rpc.ContainerStatus.Bind(s.handlers, forMaster(s, attemptOf, containerStatus))
}

type masterCall[Q, R any] func(context.Context, *Leader, *rpc.Request[Q]) (R, error)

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
		err = s.asLeader(ctx, func(ctx context.Context, l *Leader) (err error) {
			l.Masters.Heard(own, structs.Now())
			reply, err = answer(ctx, l, req)
			return err
		})
		return reply, rpc.Meta{}, err
	}
}

func committing[Q, R any](command *fsm.Command[Q, R]) masterCall[Q, R] {
	return func(ctx context.Context, l *Leader, req *rpc.Request[Q]) (R, error) {
		return consensus.Propose(ctx, l.Node, command, fsm.Header{Call: req.Call}, req.Body)
	}
}

func containerStatus(_ context.Context, l *Leader, req *rpc.Request[structs.ContainerID]) (view.GrantReport, error) {
	state := l.FSM.State()
	_, over := state.Attempt(req.Body.Attempt)
	c, unknown := state.Granted(*req.Body)
	if err := cmp.Or(over, unknown); err != nil {
		return view.GrantReport{}, err
	}
	return view.ReportOfGrant(c), nil
}

func (l *Leader) forMasters() masters.Leader {
	return masters.Leader{
		FSM: l.FSM,
		Register: func(in *wire.Registering) (wire.Welcome, error) {
			return consensus.Decide(l.Ctx, l.Term, fsm.RegisterMaster, in)
		},
		Exchange: func(in *wire.Exchange) error {
			_, err := consensus.Decide(l.Ctx, l.Term, fsm.Exchange, in)
			return err
		},
	}
}
