package endpoints

import (
	"context"

	"github.com/google/uuid"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/server/consensus"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

func (s *Server) bindCatalog() {
	servePreparedWrite(s, rpc.Register, fsm.Register, func(_ context.Context, _ *rpc.Caller, r *wire.Registration) error {
		state := s.FSM.State()
		if err := admitRegistration(state, r); err != nil || r.Service == nil || state.Service(r.Node.Node, r.Service.ID) != nil {
			return err
		}
		if warning := structs.ServiceNameWarning(r.Service.Service); warning != "" {
			s.Log.Warn(warning, "node", r.Node.Node)
		}
		return nil
	})
	servePreparedWrite(s, rpc.Deregister, fsm.Deregister, func(_ context.Context, _ *rpc.Caller, d *wire.Deregistration) error {
		return admitDeregistration(s.FSM.State(), d)
	})
	serveRead(s, rpc.Nodes, (*fsm.State).Nodes, inCatalog(fsm.AllNodes))
	serveRead(s, rpc.NodeServices, (*fsm.State).NodeServices, func(q *wire.NodeQuery) fsm.Topic { return fsm.TopicIn(q.Peer, fsm.NodeTopic(q.Name)) })
	serveRead(s, rpc.Services, (*fsm.State).ServiceTags, inCatalog(fsm.AllServices))
	serveRead(s, rpc.Addresses, whole((*fsm.State).ServiceAddresses), always[structs.None](fsm.AllServices))
	serveRead(s, rpc.Instances, (*fsm.State).Instances, fsm.InstancesTopic)
	serveRead(s, rpc.AllInstances, (*fsm.State).AllInstances, inCatalog(fsm.AllServices))
	serveRead(s, rpc.Checks, (*fsm.State).Checks, fsm.ChecksTopic)
}

func inCatalog(own fsm.Topic) func(*wire.NodeFilter) fsm.Topic {
	return func(q *wire.NodeFilter) fsm.Topic { return fsm.TopicIn(q.Peer, own) }
}

func (s *Server) bindLocal() {
	serveRead(s, rpc.AgentEntries, (*fsm.State).AgentEntries, byName(fsm.NodeTopic))
	serveWrite(s, rpc.SyncNode, fsm.SyncNode)
}

func (s *Server) bindKV() {
	serveWrite(s, rpc.KVApply, fsm.ApplyKV)
	serveSummary(s, rpc.KVRead, (*fsm.State).ListKV, fsm.KVTopic)

	serveRead(s, rpc.ReadTxn, (*fsm.State).ReadTxn, always[wire.Txn](fsm.Unwatched))
	rpc.ApplyTxn.Bind(s.handlers, func(ctx context.Context, req *rpc.Request[wire.Txn]) (wire.TxnOutcome, rpc.Meta, error) {
		if refused := admitTxn(s.FSM.State(), req.Body); len(refused) > 0 {
			return wire.TxnOutcome{Errors: refused}, rpc.Meta{}, nil
		}
		outcome, err := consensus.Propose(ctx, s.Node, fsm.ApplyTxn, headerOf(req), req.Body)
		return rpc.VisibleOutcome(req.Caller, outcome), rpc.Meta{}, err
	})
}

func (s *Server) bindSessions() {
	servePreparedWrite(s, rpc.CreateSession, fsm.CreateSession, func(_ context.Context, _ *rpc.Caller, session *structs.Session) error {
		session.ID = uuid.NewString()
		return nil
	})
	serveWrite(s, rpc.DestroySession, fsm.DestroySession)
	serveOnLeader(s, rpc.RenewSession, (*Leader).renewSession)
	serveRead(s, rpc.SessionInfo, (*fsm.State).SessionInfo, fsm.SessionTopic)
	serveRead(s, rpc.Sessions, (*fsm.State).Sessions, fsm.SessionsTopic)
}

// renewSession first confirms the leadership, since a holder goes on acting on the strength of the answer.
func (l *Leader) renewSession(ctx context.Context, id *wire.SessionID) (*structs.Session, error) {
	if err := l.Confirm(ctx); err != nil {
		return nil, err
	}
	session := l.FSM.State().Session(id.ID)
	switch {
	case session != nil && l.Sessions.Renew(session):
		return session, nil
	case l.Ctx.Err() != nil: // its timers have stopped, and the next leader's count
		return nil, l.Redirect()
	}
	return nil, structs.Errorf(structs.NotFound, "Session id '%s' not found: it has ended, so create another", id.ID)
}
