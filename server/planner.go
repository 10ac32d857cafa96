package server

import (
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/server/dirty"
	"github.com/muster-cluster/muster/server/fleet"
	"github.com/muster-cluster/muster/server/job"
	"github.com/muster-cluster/muster/server/scheduler"
	"github.com/muster-cluster/muster/structs"
)

// master decides what an application needs, from its live containers.
type master func(app *structs.Application, live []*structs.Container, now structs.Time) structs.Plan

var masters = map[structs.Kind]master{structs.Fleet: fleet.Plan, structs.Job: job.Plan}

// maxRefusals is more than races explain. Past it the planner slows down, rather than fill the log.
const maxRefusals = 8

// planner runs the built-in masters and the scheduler. Changes to the state mark
// what must be looked at again, and each pass commits at most one round.
type planner struct {
	*leadership
	scheduler   *scheduler.Scheduler
	woken       dirty.Signal
	apps, nodes *dirty.Set
	// alarms holds when each application's plan changes by time alone.
	alarms map[string]structs.Time
	// refusals counts the rounds in a row that were refused whole.
	refusals int
}

func newPlanner(l *leadership) *planner {
	woken := dirty.NewSignal()
	return &planner{
		leadership: l, scheduler: scheduler.New(containerID), alarms: map[string]structs.Time{},
		woken: woken, apps: dirty.NewSet(woken), nodes: dirty.NewSet(woken),
	}
}

func containerID(application string) string {
	return application + "-" + strings.ToLower(rand.Text()[:8])
}

func (p *planner) observe(changes []fsm.Change) {
	for _, change := range changes {
		switch c := change.(type) {
		case fsm.RowChange[structs.Application]:
			p.apps.Add(c.Row().Name)
		case fsm.RowChange[structs.Container]:
			p.apps.Add(c.Row().Application)
		case fsm.RowChange[structs.Worker]:
			p.nodes.Add(c.Row().Node)
		}
	}
}

func (p *planner) run() {
	state := p.fsm.State()
	for _, app := range state.Applications() {
		p.apps.Add(app.Name)
	}
	for _, worker := range state.Workers() {
		p.nodes.Add(worker.Node)
	}
	for {
		select {
		case <-p.woken:
		case <-p.nextAlarm():
		case <-p.ctx.Done():
			return
		}
		began := time.Now()
		if round := p.plan(); !round.Empty() {
			planSeconds.Observe(time.Since(began).Seconds())
			placementsProposed.Add(float64(len(round.Placements)))
			p.failed("commit a scheduling round", p.commit(round))
		}
	}
}

func (p *planner) nextAlarm() <-chan time.Time {
	var next structs.Time
	for _, at := range p.alarms {
		if next == 0 || at < next {
			next = at
		}
	}
	if next == 0 {
		return nil
	}
	return time.After(time.Until(next.Std()))
}

func (p *planner) plan() *structs.Round {
	now := now()
	for name, at := range p.alarms {
		if at <= now {
			p.apps.Add(name)
		}
	}
	// The marks are taken first, so the state shows at least what caused them.
	apps, nodes := p.apps.Take(), p.nodes.Take()
	state, round := p.fsm.State(), &structs.Round{}
	for _, node := range nodes {
		p.scheduler.SetWorker(node, state.Worker(node))
	}
	for _, name := range apps {
		p.consultMaster(state, name, now, round)
	}
	round.Placements, round.Reasons = p.scheduler.Schedule(structs.MaxRoundItems)
	return round
}

func (p *planner) consultMaster(state *fsm.State, name string, now structs.Time, round *structs.Round) {
	delete(p.alarms, name)
	app := state.Application(name)
	if app == nil {
		p.scheduler.Withdraw(name)
		return
	}
	plan := masters[app.Kind](app, state.LiveContainers(name), now)
	plan.Ask.Need = state.Template(name, app.Revision).Need()
	p.scheduler.SetAsk(app, plan.Ask, plan.Waiting)
	if plan.WakeAt != 0 {
		p.alarms[name] = plan.WakeAt
	}
	if len(plan.Removals) > 0 {
		room := structs.MaxRoundItems - len(round.Removals)
		round.Removals = append(round.Removals, plan.Removals[:min(room, len(plan.Removals))]...)
		p.apps.Add(name) // for those that do not fit in the round, or are refused
	}
}

// commit marks all that the round names, since the scheduler has counted on it
// and a refused item changes nothing that would be observed.
func (p *planner) commit(round *structs.Round) error {
	refused, err := decide(p.ctx, p.leadership, fsm.ApplyRound, round)
	for _, placement := range round.Placements {
		p.apps.Add(placement.Application)
		p.nodes.Add(placement.Node)
	}
	for _, reason := range round.Reasons {
		p.apps.Add(reason.Application)
	}
	if p.refusals++; refused == 0 || refused < len(round.Placements)+len(round.Removals) {
		p.refusals = 0
	}
	if p.refusals > maxRefusals {
		return errors.New("the state machine refuses all that the scheduler proposes")
	}
	return err
}
