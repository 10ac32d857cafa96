package endpoints

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"

	"github.com/google/uuid"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/server/consensus"
	"github.com/muster-cluster/muster/server/masters"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

const signingKeyBytes = 32

func (s *Server) bindExternal() {
	s.bindMasters()
	s.bindHadoop()
	serveWrite(s, rpc.NewApplication, fsm.NewApplication)
	servePreparedWrite(s, rpc.SubmitExternal, fsm.SubmitExternal, s.prepareExternal)
	servePreparedWrite(s, rpc.KillExternal, fsm.KillExternal, func(_ context.Context, caller *rpc.Caller, in *wire.Killing) error {
		in.User = caller.User
		return nil
	})
	serveRead(s, rpc.ApplicationReport, (*fsm.State).ApplicationReport, fsm.ExternalTopic)
	serveRead(s, rpc.ApplicationReports, whole((*fsm.State).ApplicationReports), always[structs.None](fsm.AllApplications))
	serveRead(s, rpc.NodeReports, whole((*fsm.State).NodeReports), always[structs.None](fsm.AllWorkers))
	rpc.QueueRights.Bind(s.handlers, s.queueRights)
	serveOnLeader(s, rpc.SigningKey, func(l *Leader, ctx context.Context, _ *structs.None) (structs.SigningKey, error) {
		err := s.ensureSigningKey(ctx)
		return l.FSM.State().SigningKey(), err
	})

	servePreparedWrite(s, rpc.Delegate, fsm.Delegate, func(ctx context.Context, caller *rpc.Caller, in *wire.Delegating) error {
		in.By, in.Accessor = actorOf(caller), uuid.NewString()
		return s.ensureSigningKey(ctx)
	})
	sign := func(_ context.Context, caller *rpc.Caller, in *wire.Delegated) error {
		in.By = actorOf(caller)
		return nil
	}
	servePreparedWrite(s, rpc.RenewDelegation, fsm.RenewDelegation, sign)
	servePreparedWrite(s, rpc.CancelDelegation, fsm.CancelDelegation, sign)
}

func actorOf(c *rpc.Caller) wire.Actor { return wire.Actor{User: c.User, Accessor: c.Accessor} }

func (s *Server) ensureSigningKey(ctx context.Context) error {
	if len(s.FSM.State().SigningKey()) > 0 {
		return nil
	}
	key := make(structs.SigningKey, signingKeyBytes)
	rand.Read(key)
	_, err := consensus.Propose(ctx, s.Node, fsm.SetSigningKey, fsm.Header{}, &key)
	return err
}

func (s *Server) prepareExternal(ctx context.Context, caller *rpc.Caller, spec *wire.ExternalSpec) error {
	spec.User = caller.User
	if err := s.resolveLaunch(ctx, caller, &spec.Master); err != nil {
		return err
	}
	return s.ensureSigningKey(ctx)
}

func (s *Server) resolveLaunch(ctx context.Context, caller *rpc.Caller, launch *structs.Launch) error {
	ctx, cancel := context.WithTimeout(ctx, wire.PinTimeout)
	defer cancel()
	spec := &structs.Spec{Template: launch.Template}
	err := s.resolveSpec(ctx, caller, spec)
	launch.Template = spec.Template
	return err
}

func (s *Server) queueRights(_ context.Context, req *rpc.Request[structs.None]) (all []view.QueueRights, _ rpc.Meta, _ error) {
	for _, q := range s.FSM.State().Queues() {
		if allows := req.Caller.Allows; allows(acl.Queue, q.Name, acl.Read) {
			all = append(all, view.QueueRights{Queue: q.Name, Submit: allows(acl.Queue, q.Name, acl.Submit), Administer: allows(acl.Queue, q.Name, acl.Write)})
		}
	}
	return all, rpc.Meta{}, nil
}

// Leads reports whether this server is the leader, and ready to act as one.
func (s *Server) Leads() bool { return s.leader() != nil }

func (s *Server) bindHadoop() {
	serveOnLeader(s, rpc.Sizes, func(l *Leader, _ context.Context, _ *structs.None) (structs.Sizes, error) {
		return l.FSM.State().Sizes(), nil
	})
	serveOnLeader(s, rpc.AttemptSecret, func(l *Leader, _ context.Context, v *wire.AttemptOnNode) (string, error) {
		state := l.FSM.State()
		isThere := func(c *structs.Container) bool { return structs.Fold(c.Node) == structs.Fold(v.Node) }
		if !slices.ContainsFunc(state.Grants(v.Attempt), isThere) {
			return "", structs.Errorf(structs.NotFound, "%s has no container on node %s", v.Attempt, v.Node)
		}
		return state.SigningKey().Secret(v.Attempt.String()), nil
	})
}

func (s *Server) bindMasters() {
	rpc.RegisterMaster.Bind(s.handlers, forMaster(s, func(q *wire.Registering) *structs.AttemptID { return &q.Attempt },
		func(ctx context.Context, l *Leader, req *rpc.Request[wire.Registering]) (wire.Registered, error) {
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
			l.Masters.Heard(own, l.Now())
			reply, err = answer(ctx, l, req)
			return err
		})
		return reply, rpc.Meta{}, err
	}
}

func committing[Q, R any](command *fsm.Command[Q, R]) masterCall[Q, R] {
	return func(ctx context.Context, l *Leader, req *rpc.Request[Q]) (R, error) {
		return consensus.Propose(ctx, l.Node, command, headerOf(req), req.Body)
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
		Now: l.Now,
		FSM: l.FSM,
		Register: func(in *wire.Registering) (wire.Registered, error) {
			return consensus.Decide(l.Ctx, l.Term, fsm.RegisterMaster, in)
		},
		Exchange: func(in *wire.Exchange) error {
			_, err := consensus.Decide(l.Ctx, l.Term, fsm.Exchange, in)
			return err
		},
	}
}
