package masters

import (
	"fmt"
	"slices"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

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
func (m *Masters) Plan(state *fsm.State, app *structs.Application, clock structs.Clock) (plan Plan) {
	live, now := state.LiveContainers(app.Name), clock.Now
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
