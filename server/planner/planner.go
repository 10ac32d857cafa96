// Package planner turns changes of the state into scheduling rounds: it runs the built-in
// masters and keeps the scheduler's model up to date.
//
// But for Run, it has no clock and does no I/O. Its caller passes on each change, calls Plan
// when woken or at the time that Plan named, and commits each round before the next.
package planner

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/internal/dirty"
	"github.com/muster-cluster/muster/server/masters"
	"github.com/muster-cluster/muster/server/scheduler"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// Planner is for one goroutine, except for Observe.
type Planner struct {
	// Woken is raised when there is something to plan for.
	Woken dirty.Signal
	// External holds what external masters want. Any goroutine may use it.
	External  *masters.Masters
	scheduler *scheduler.Scheduler
	// alarms holds when each application's plan changes by time alone.
	alarms map[string]structs.Time
	// since is the time of the first plan.
	since   structs.Time
	silence silence
	// avoiding holds the applications that other fleets' pins keep off some nodes. A change to any of those may let them in.
	avoiding map[string]bool
	// steady holds the fleets that have exactly the containers that they want.
	steady map[string]bool
	// rosters has one for each application with live containers that has changed in this term.
	rosters map[string]*roster

	// Invariant: under mu, the marks name all that differs between state and the
	// scheduler's model. A model that mixed two states could preempt for room that is already free.
	mu                  sync.Mutex
	state               *fsm.State
	queues, nodes, apps *dirty.Set
	// containers has the application of each one that is marked.
	containers map[string]string
	// minor names the applications of which a container has had a change that a steady fleet can ignore.
	minor *dirty.Set
	// waiting counts, by fleet, the claims that have found no container.
	waiting map[string]int
}

// New returns a planner that names containers with newID. Call Observe for every change from now on, and then Start.
func New(newID func(application string) string) *Planner {
	woken := dirty.NewSignal()
	p := &Planner{
		Woken: woken, scheduler: scheduler.New(newID), alarms: map[string]structs.Time{}, silence: newSilence(), avoiding: map[string]bool{},
		queues: dirty.NewSet(woken), nodes: dirty.NewSet(woken), containers: map[string]string{}, apps: dirty.NewSet(woken),
		steady: map[string]bool{}, rosters: map[string]*roster{}, minor: dirty.NewSet(woken),
	}
	p.External = masters.New(p.apps.Add)
	return p
}

// Start marks everything in the latest state but the containers, which the first plan loads.
func (p *Planner) Start(latest func() *fsm.State) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.state = latest()
	for _, q := range p.state.Queues() {
		p.queues.Add(q.Name)
	}
	for _, w := range p.state.Workers() {
		p.nodes.Add(w.Node)
	}
	for _, app := range p.state.Applications() {
		p.apps.Add(app.Name)
	}
}

// Observe takes in the changes that led to state.
func (p *Planner) Observe(state *fsm.State, changes []fsm.Change) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.state != nil && p.state.Epoch() != state.Epoch() {
		return // a restore changed more than the marks say, and another planner will take over
	}
	p.state = state
	for _, change := range changes {
		switch c := change.(type) {
		case fsm.RowChange[structs.Queue]:
			p.queues.Add(c.Row().Name)
		case fsm.RowChange[structs.Worker]:
			p.nodes.Add(c.Row().Node)
			if c.Before != nil && c.After != nil && (c.Before.Drain == nil) != (c.After.Drain == nil) {
				p.mark(state.ContainersOn(c.Row().Node)...)
			}
			for _, pin := range state.PinsOn(c.Row().Node) {
				p.apps.Add(pin.Application)
			}
			for _, set := range state.VolumeSetsOn(c.Row().Node) {
				p.apps.Add(set.Application)
			}
		case fsm.RowChange[structs.VolumeSet]:
			p.apps.Add(c.Row().Application)
		case fsm.RowChange[structs.Container]:
			p.mark(c.Row())
			if isMinor(state, c) {
				p.minor.Add(c.Row().Application)
			} else {
				p.apps.Add(c.Row().Application)
			}
		case fsm.RowChange[structs.Application]:
			if p.apps.Add(c.Row().Name); c.Before != nil && (c.Before.Priority != c.Row().Priority || c.Before.TimeLimit != c.Row().TimeLimit) {
				p.mark(state.LiveContainers(c.Before.Name)...)
			}
		}
	}
}

// mark is called with the lock held, by one who wakes the planner.
func (p *Planner) mark(containers ...*structs.Container) {
	for _, c := range containers {
		if _, marked := p.containers[c.ID]; !marked { // a roster has it under the application that it had first
			p.containers[c.ID] = c.Application
		}
	}
}

// SetWaiting takes in how many claims wait for each fleet, and keeps the map. Any goroutine may call it.
func (p *Planner) SetWaiting(waiting map[string]int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, counts := range []map[string]int{p.waiting, waiting} {
		for name := range counts {
			if p.waiting[name] != waiting[name] {
				p.apps.Add(name)
			}
		}
	}
	p.waiting = waiting
}

func (p *Planner) waitingFor(fleet string) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.waiting[fleet]
}

// Plan returns the next round, which may be empty, and when to plan again even if not woken, or 0.
func (p *Planner) Plan(now structs.Time) (round *wire.Round, wakeAt structs.Time) {
	isFirst := p.since == 0
	p.since = min(cmp.Or(p.since, now), now)
	for name, at := range p.alarms {
		if at <= now {
			p.apps.Add(name)
		}
	}
	p.mu.Lock()
	minor := p.minor.Take()
	for _, name := range minor {
		if !p.steady[name] {
			p.apps.Add(name)
		}
	}
	state, queues, nodes, containers, apps := p.state, p.queues.Take(), p.nodes.Take(), p.containers, p.apps.Take()
	p.containers = map[string]string{}
	p.mu.Unlock()

	round = &wire.Round{}
	p.scheduler.SetFormat(state.Format())
	for _, name := range queues {
		p.scheduler.SetQueue(name, state.Queue(name))
	}
	for _, name := range nodes {
		p.scheduler.SetWorker(name, state.Worker(name))
		p.silence.setWorker(name, state.Worker(name))
	}
	replan, reviewAt := p.silence.review(now, round)
	if len(apps) > 0 {
		replan = slices.AppendSeq(replan, maps.Keys(p.avoiding))
	}
	for _, name := range slices.Concat(apps, minor) {
		for _, follower := range state.Followers(name) {
			if follower.IsAwaiting() && follower.Unfinished() {
				replan = append(replan, follower.Name)
			}
		}
	}
	if len(replan) > 0 {
		apps = slices.Compact(slices.Sorted(slices.Values(append(apps, replan...))))
	}
	if isFirst {
		p.loadContainers(state, now)
	}
	for _, id := range slices.Sorted(maps.Keys(containers)) {
		c := state.Container(id)
		p.setContainer(state, id, c)
		p.enrol(id, containers[id], c)
	}
	for _, name := range apps {
		p.consultMaster(state, name, now, !isFirst, round)
	}
	next := wire.Plan{WakeAt: p.scheduler.Schedule(now, round)}
	for _, at := range p.alarms {
		next.Wake(at)
	}
	if reviewAt != 0 {
		next.Wake(reviewAt)
	}
	p.markProposed(state, round)
	return round, next.WakeAt
}

func (p *Planner) loadContainers(state *fsm.State, now structs.Time) {
	for _, w := range state.Workers() {
		for _, c := range state.ContainersOn(w.Node) {
			p.setContainer(state, c.ID, c)
			p.scheduler.Recall(c, now)
		}
	}
}

// enrol brings the rosters up to date with a container that was of that application. c may be nil.
func (p *Planner) enrol(id, application string, c *structs.Container) {
	if r := p.rosters[application]; r != nil && (c == nil || c.Application != application) {
		r.set(id, nil)
	}
	if c != nil && p.rosters[c.Application] != nil {
		p.rosters[c.Application].set(id, c)
	}
}

// rosterOf returns an application's roster, and the containers that have not settled. Unless it is to be kept none
// does, so that a new leader spends nothing on the applications that will not change.
func (p *Planner) rosterOf(state *fsm.State, app *structs.Application, clock structs.Clock, keep bool) (*roster, []*structs.Container) {
	r := p.rosters[app.Name]
	if r == nil || !r.suits(state, app, clock.Now) {
		r = newRoster(state, app)
	}
	delete(p.rosters, app.Name)
	if !keep || r.open.Len()+len(r.settled) == 0 {
		return r, r.open.Values()
	}
	p.rosters[app.Name] = r
	return r, r.settle(state, app, clock)
}

func (p *Planner) setContainer(state *fsm.State, id string, c *structs.Container) {
	var (
		app     *structs.Application
		warning structs.Duration
	)
	if c != nil {
		app = state.Application(c.Application)
	}
	if app != nil && app.External != nil { // the built-in masters have no use for a warning
		warning = masters.Warning
	}
	p.scheduler.SetContainer(id, c, app, warning, c != nil && state.Lingers(c))
}

func (p *Planner) consultMaster(state *fsm.State, name string, now structs.Time, keepRoster bool, round *wire.Round) {
	delete(p.alarms, name)
	delete(p.avoiding, name)
	delete(p.steady, name)
	app := state.Application(name)
	if app == nil {
		delete(p.rosters, name)
		p.External.Forget(name)
		p.silence.noteContainers(name, nil)
		p.scheduler.SetApplication(name, nil, scheduler.Demand{})
		return
	}
	plan, demand := p.consult(state, app, now, keepRoster, round)
	if plan.Due != 0 && len(round.Firings) < wire.MaxRoundItems {
		round.Firings = append(round.Firings, wire.Firing{Application: name, Generation: app.Generation, Due: plan.Due})
	}
	round.Moves = append(round.Moves, plan.Moves[:min(wire.MaxRoundItems-len(round.Moves), len(plan.Moves))]...)
	p.scheduler.SetApplication(name, app, demand)
	if slices.ContainsFunc(demand.Asks, func(a structs.Ask) bool { return a.Need.Avoid != nil }) {
		p.avoiding[name] = true
	}
	if plan.WakeAt != 0 {
		p.alarms[name] = plan.WakeAt
	}
	room := wire.MaxRoundItems - len(round.Removals)
	round.Removals = append(round.Removals, plan.Removals[:min(room, len(plan.Removals))]...)
	if len(plan.Removals)+len(plan.Moves) > 0 || plan.Due != 0 {
		p.apps.Add(name) // for what does not fit in the round, or is refused
	}
}

func (p *Planner) consult(state *fsm.State, app *structs.Application, now structs.Time, keepRoster bool, round *wire.Round) (wire.Plan, scheduler.Demand) {
	clock := structs.Clock{Now: now, Since: p.since, Outage: p.silence.outage}
	r, live := p.rosterOf(state, app, clock, keepRoster)
	p.silence.noteContainers(app.Name, live)
	switch app.Kind {
	case structs.Fleet:
		p.steady[app.Name] = isSteady(state, app, live, r.ofFleet)
		return consultFleet(state, app, live, r.ofFleet, p.waitingFor(app.Name), clock)
	case structs.Job:
		return consultJob(state, app, live, r, clock)
	}
	plan := p.External.Plan(state, app, live, clock)
	if plan.Lapse != nil {
		if p.apps.Add(app.Name); len(round.Lapses) < wire.MaxRoundItems {
			round.Lapses = append(round.Lapses, *plan.Lapse)
		}
	}
	return plan.Plan, scheduler.Demand{Asks: plan.Asks, Withheld: plan.Withheld, Waiting: plan.Waiting}
}

// markProposed marks all that the round names, since the scheduler has counted on it
// and a refused item changes nothing that would be observed.
func (p *Planner) markProposed(state *fsm.State, round *wire.Round) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, placement := range round.Placements {
		p.apps.Add(placement.Application)
		p.nodes.Add(placement.Node)
		p.containers[placement.Container] = placement.Application
	}
	for _, removal := range round.Removals {
		p.mark(state.Container(removal.Container))
	}
	for _, preemption := range round.Preemptions {
		p.mark(state.Container(preemption.Container))
		p.Woken.Raise()
	}
	for _, reason := range round.Reasons {
		p.apps.Add(reason.Application)
	}
}
