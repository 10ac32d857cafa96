package endpoints

import (
	"context"
	"crypto/rand"
	"slices"

	"github.com/google/uuid"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/server/consensus"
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
	ctx, cancel := context.WithTimeout(ctx, pinTimeout)
	defer cancel()
	return s.resolveTemplate(ctx, caller, &launch.Template)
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
	serveOnLeader(s, rpc.AttemptSecret, func(l *Leader, _ context.Context, v *wire.Visit) (string, error) {
		state := l.FSM.State()
		isThere := func(c *structs.Container) bool { return structs.Fold(c.Node) == structs.Fold(v.Node) }
		if !slices.ContainsFunc(state.Grants(v.Attempt), isThere) {
			return "", structs.Errorf(structs.NotFound, "%s has no container on node %s", v.Attempt, v.Node)
		}
		return state.SigningKey().Secret(v.Attempt.String()), nil
	})
}
