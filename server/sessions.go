package server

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
	serveOnLeader(s, rpc.RenewSession, (*leadership).renewSession)
	serveRead(s, rpc.SessionInfo, (*fsm.State).SessionInfo, fsm.SessionTopic)
	serveRead(s, rpc.Sessions, (*fsm.State).Sessions, fsm.SessionsTopic)
}

// renewSession first confirms the leadership, since a holder goes on acting on the strength of the answer.
func (l *leadership) renewSession(ctx context.Context, id *wire.SessionID) (*structs.Session, error) {
	if _, err := l.confirmations.Do(ctx, l.confirm); err != nil {
		return nil, l.redirect()
	}
	session := l.fsm.State().Session(id.ID)
	switch {
	case session != nil && l.sessions.Renew(session):
		return session, nil
	case l.ctx.Err() != nil: // its timers have stopped, and the next leader's count
		return nil, l.redirect()
	}
	return nil, structs.Errorf(structs.NotFound, "Session id '%s' not found: it has ended, so create another", id.ID)
}

// timeSessions starts the timers of the sessions that there are. observeSessions must be in place for those to come.
func (l *leadership) timeSessions() {
	for _, session := range l.fsm.State().Sessions(&wire.SessionQuery{}) {
		l.sessions.Start(session)
	}
}

func (l *leadership) observeSessions(changes []fsm.Change) {
	for _, change := range changes {
		if c, ok := change.(fsm.RowChange[structs.Session]); ok && c.After != nil {
			l.sessions.Start(c.After)
		} else if ok {
			l.sessions.Forget(c.Before.ID)
		}
	}
}

func (l *leadership) expireSessions() {
	l.sessions.Run(l.ctx, func(ids []string) bool {
		_, err := decide(l.ctx, l, fsm.ExpireSessions, &ids)
		return !l.failed("expire sessions", err)
	})
}
