package server

import (
	"context"
	"crypto/rand"

	"github.com/google/uuid"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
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
	serveOnLeader(s, rpc.SigningKey, func(l *leadership, ctx context.Context, _ *structs.None) (structs.SigningKey, error) {
		err := l.ensureSigningKey(ctx)
		return l.fsm.State().SigningKey(), err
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
	if len(s.fsm.State().SigningKey()) > 0 {
		return nil
	}
	key := make(structs.SigningKey, signingKeyBytes)
	rand.Read(key)
	_, err := propose(ctx, s, fsm.SetSigningKey, fsm.Header{}, &key)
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
	for _, q := range s.fsm.State().Queues() {
		if allows := req.Caller.Allows; allows(acl.Queue, q.Name, acl.Read) {
			all = append(all, view.QueueRights{Queue: q.Name, Submit: allows(acl.Queue, q.Name, acl.Submit), Administer: allows(acl.Queue, q.Name, acl.Write)})
		}
	}
	return all, rpc.Meta{}, nil
}
