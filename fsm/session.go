package fsm

import (
	"slices"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// Invariant: a session's node exists, its checks exist and are not critical, and a
// key's holder exists. putCheck, removeCheck and removeNode keep it, by ending
// sessions in the same command, so no reader sees a lock outlive what vouches for it.
var (
	sessions = newTable("sessions", func(s *structs.Session) string { return s.ID },
		func(tx *tx, s *structs.Session) {
			tx.touch(allSessions)
			tx.touch(nodeSessionsTopic(s.Node))
			tx.touch(SessionTopic(&wire.SessionID{ID: s.ID}))
		})
	sessionsByNode = sessions.by(func(s *structs.Session) string { return onNode(s.Node, s.ID) })
)

// CreateSession stores a session under the ID that the leader gave it, and returns that.
var CreateSession = newCommand(70, "create a session", 1, func(tx *tx, s *structs.Session) (wire.SessionID, error) {
	switch {
	case tx.Node(s.Node) == nil:
		return wire.SessionID{}, missingNode(s.Node)
	case tx.Session(s.ID) != nil:
		return wire.SessionID{}, structs.Errorf(structs.Conflict, "session %s exists already; try again", s.ID)
	}
	for _, id := range s.CheckIDs() {
		if check := tx.Check(s.Node, id); check == nil {
			return wire.SessionID{}, structs.Errorf(structs.Invalid,
				`Missing check '%s' registration on node %q; register it first, or send "NodeChecks": [] to do without`, id, s.Node)
		} else if check.Status == structs.Critical {
			return wire.SessionID{}, structs.Errorf(structs.Conflict,
				"Check '%s' is in critical state on node %q, so the session would end at once", id, s.Node)
		}
	}
	sessions.put(tx, s)
	return wire.SessionID{ID: s.ID}, nil
})

// DestroySession ends a session. Ending one that is absent succeeds.
var DestroySession = newCommand(71, "destroy a session", 1, func(tx *tx, s *wire.SessionID) (structs.None, error) {
	endSession(tx, tx.Session(s.ID))
	return structs.None{}, nil
})

// ExpireSessions ends the sessions that the leader has found unrenewed.
var ExpireSessions = newCommand(72, "expire sessions", 1, func(tx *tx, ids *[]string) (structs.None, error) {
	for _, id := range *ids {
		endSession(tx, tx.Session(id))
	}
	return structs.None{}, nil
})

func endSession(tx *tx, s *structs.Session) {
	if s == nil {
		return
	}
	for _, held := range kvBySession.list(tx.State, under(s.ID)) {
		delayLock(tx, held.Key, min(s.LockDelay, structs.MaxLockDelay))
		if s.Behavior == structs.DeleteKeys {
			removeKey(tx, held)
		} else {
			released := *held
			released.Session = ""
			putKey(tx, &released)
		}
	}
	for _, q := range queriesBySession.list(tx.State, under(s.ID)) {
		queries.remove(tx, q)
	}
	sessions.remove(tx, s)
}

func endSessionsOf(tx *tx, check *structs.HealthCheck) {
	for _, s := range sessionsByNode.list(tx.State, underNode(check.Node)) {
		if slices.Contains(s.CheckIDs(), check.CheckID) {
			endSession(tx, s)
		}
	}
}

var allSessions = Topic{kindList, "sessions"}

func nodeSessionsTopic(node string) Topic { return Topic{kindNodeSessions, structs.Fold(node)} }

// SessionTopic covers one session.
func SessionTopic(s *wire.SessionID) Topic { return Topic{kindSession, s.ID} }

// SessionsTopic returns the topic of a query.
func SessionsTopic(q *wire.SessionQuery) Topic {
	if q.Node == "" {
		return allSessions
	}
	return nodeSessionsTopic(q.Node)
}

// Session returns the session with an ID, or nil.
func (s *State) Session(id string) *structs.Session { return sessions.get(s, id) }

// SessionInfo lists the session with an ID, if there is one.
func (s *State) SessionInfo(id *wire.SessionID) []*structs.Session {
	if session := s.Session(id.ID); session != nil {
		return []*structs.Session{session}
	}
	return nil
}

// Sessions returns the sessions that a query selects, by ID.
func (s *State) Sessions(q *wire.SessionQuery) []*structs.Session {
	if q.Node == "" {
		return sessions.list(s, "")
	}
	return sessionsByNode.list(s, underNode(q.Node))
}
