// Package masters is the leader's side of the masters that are programs of their own:
// it holds their asks, answers their heartbeats and plans for them.
//
// Nothing here is replicated. A new leader knows no master until that registers
// again, and gives every timer its full length from when it took over.
package masters

import (
	"fmt"
	"slices"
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

const (
	// Warning is how long before a preemption a master is told. With the default grace, a guarantee is met within 30 s.
	Warning = 10 * structs.Second
	// exitTimeout is how long a master has to exit once it has finished.
	exitTimeout = 30 * structs.Second
	// relocateEvery is how soon an ask that names places takes in a new node.
	relocateEvery = 2 * structs.Second
)

// Plan is what is to be done for an external application.
type Plan struct {
	wire.Plan
	Asks  []structs.Ask
	Lapse *structs.Lapse
}

// Plan removes the containers that an application has no more use for, and asks for its master or for what that wants.
// While the application runs, live may leave out the containers that the master has started, but for those that RemoveObsolete acts on.
func (m *Masters) Plan(state *fsm.State, app *structs.Application, live []*structs.Container, clock structs.Clock) (plan Plan) {
	now := clock.Now
	active := plan.RemoveObsolete(app, plan.clearOut(app, live, now), clock)
	if !app.Unfinished() {
		m.Forget(app.Name)
		return plan
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.session(app.AttemptID(), now)
	if s == nil {
		return plan
	}
	need := app.Need(state.Template(app.Name, app.Revision))
	need.Constraints = state.WithPool(need.Constraints, app.Queue)
	switch {
	case app.External.Epoch != state.Epoch():
		plan.Lapse = &structs.Lapse{Attempt: s.attempt, Why: "a snapshot was restored"}
		return plan
	case app.External.NeedsMaster() && slices.ContainsFunc(live, isAdopted):
		plan.Withheld, plan.Waiting = 1, "its master waits for containers that the cluster did not know to stop"
		return plan
	case app.External.NeedsMaster():
		plan.Asks = []structs.Ask{{Need: need, Master: true, Count: 1}}
		return plan
	}
	plan.watchMaster(app, s, live, now)
	plan.expireLeases(app, s, active, now)
	if s.registration != nil && plan.Lapse == nil {
		var workers []*structs.Worker
		if s.catchUp(state, app); s.requests.namePlaces() {
			workers = state.Workers()
			plan.Wake(now.Add(relocateEvery))
		}
		need.Ports = nil
		s.requests.ask(&plan, need, workers)
	}
	return plan
}

// isAdopted reports whether a container may be the master of an attempt that a restore has undone, whose number is to serve again.
func isAdopted(c *structs.Container) bool { return c.Grant == nil && !c.Over() }

// clearOut removes the containers of attempts that are over, and returns the others.
func (p *Plan) clearOut(app *structs.Application, live []*structs.Container, now structs.Time) (rest []*structs.Container) {
	for _, c := range live {
		switch exitBy := app.EndedAt.Add(exitTimeout); {
		case c.Drain != nil || app.Stopped || app.EndedAt == 0 && c.Attempt == app.Attempt:
			rest = append(rest, c)
		case c.Attempt != app.Attempt:
			p.Remove(app, c, fmt.Sprintf("attempt %d is over", c.Attempt))
		case c.Master && app.External.Verdict != "" && now < exitBy:
			p.Wake(exitBy)
		default:
			p.Remove(app, c, "its application has ended")
		}
	}
	return rest
}

// watchMaster ends the attempt of a master that has gone quiet, or whose node has.
func (p *Plan) watchMaster(app *structs.Application, s *session, live []*structs.Container, now structs.Time) {
	heardAt := s.heardAt
	for _, c := range live {
		switch {
		case !c.Master || c.Attempt != app.Attempt:
		case c.Over():
			p.Lapse = &structs.Lapse{Attempt: s.attempt, Why: "its master was lost with node " + c.Node}
			return
		case !c.Started() || c.SilentSince != 0:
			return
		default:
			heardAt = max(heardAt, c.RunningSince)
		}
	}
	if s.waiting {
		heardAt = now
	}
	if deadline := heardAt.Add(app.External.MasterTimeout); now < deadline {
		p.Wake(deadline)
	} else {
		p.Lapse = &structs.Lapse{Attempt: s.attempt, Why: "its master made no call for " + app.External.MasterTimeout.String(), AtFault: true}
	}
}

func (p *Plan) expireLeases(app *structs.Application, s *session, active []*structs.Container, now structs.Time) {
	for _, c := range active {
		switch deadline := max(c.CreatedAt, s.since).Add(app.External.LeaseTimeout); {
		case !c.Vacant():
		case now < deadline:
			p.Wake(deadline)
		default:
			p.Remove(app, c, "its master did not start it within "+app.External.LeaseTimeout.String())
			p.Removals[len(p.Removals)-1].IfUnused = true
		}
	}
}
