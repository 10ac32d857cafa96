// Package masters is the leader's side of the masters that are programs of their own:
// it holds their asks, answers their heartbeats and plans for them.
//
// Nothing here is replicated. A new leader knows no master until that registers
// again, and gives every timer its full length from when it took over.
package masters

import (
	"sync"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/internal/dirty"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// Masters serves one term as leader. It is safe for concurrent use.
type Masters struct {
	// replan asks for an application to be planned again.
	replan func(application string)

	mu sync.Mutex
	// sessions holds one for each unfinished application, by name, and none for an earlier attempt.
	sessions map[string]*session
}

// session is what this leader knows of one attempt's master.
type session struct {
	attempt structs.AttemptID
	// turn holds a value while a call is served, and hurry ends the wait of that call.
	turn  chan struct{}
	hurry dirty.Signal

	// The lock of Masters guards the rest.
	since, heardAt structs.Time
	waiting        bool
	// registration is the call that registered it with this leader, or nil.
	registration *structs.CallID
	requests     requests
	// Invariant: requests have been counted down for the containers up to this number, and no other.
	counted int64
	// unfetched holds the rows that each container met, until its master is told of it.
	unfetched map[structs.ContainerID][]wire.ResourceRequest
	last      wire.Allotment
	troubles  map[string]structs.Refusal
}

// New returns an empty set of masters.
func New(replan func(application string)) *Masters {
	return &Masters{replan: replan, sessions: map[string]*session{}}
}

// session is called with the lock held. It returns nil for an attempt that a later one has replaced.
func (m *Masters) session(attempt structs.AttemptID, now structs.Time) *session {
	name := attempt.Application.Name()
	s := m.sessions[name]
	switch {
	case s == nil || s.attempt.Number < attempt.Number:
		s = &session{attempt: attempt, turn: make(chan struct{}, 1), hurry: dirty.NewSignal(), since: now, heardAt: now}
		m.sessions[name] = s
		m.replan(name) // which forgets it again, if the attempt has ended meanwhile
	case s.attempt != attempt:
		return nil
	}
	return s
}

// Forget drops what is known of an application's master.
func (m *Masters) Forget(application string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.sessions, application)
}

// Heard notes a sign of life.
func (m *Masters) Heard(attempt structs.AttemptID, now structs.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if s := m.sessions[attempt.Application.Name()]; s != nil && s.attempt == attempt {
		s.heardAt = now
	}
}

// catchUp counts the requests down for each new grant, and up again for one that was lost before its master knew.
func (s *session) catchUp(state *fsm.State, app *structs.Application) {
	for id, met := range s.unfetched {
		if c, err := state.Granted(id); err == nil && !c.Active() {
			s.requests.putBack(met)
			delete(s.unfetched, id)
		}
	}
	for s.counted < app.External.Granted {
		s.counted++
		id := structs.ContainerID{Attempt: s.attempt, Number: s.counted}
		if c, err := state.Granted(id); err == nil && c.Active() && !c.Master {
			s.unfetched[id] = s.requests.meet(c.Grant.Want, state.Worker(c.Node))
		}
	}
}
