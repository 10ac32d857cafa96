package endpoints

import (
	"context"

	"github.com/google/uuid"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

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
