package planner

import (
	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/server/fleet"
	"github.com/muster-cluster/muster/server/job"
	"github.com/muster-cluster/muster/server/scheduler"
	"github.com/muster-cluster/muster/structs"
)

func consultFleet(state *fsm.State, app *structs.Application, now structs.Time) (structs.Plan, scheduler.Demand) {
	plan := fleet.Plan(app, state.LiveContainers(app.Name), state.IsDraining, now)
	return plan, demandOf(state, app, plan)
}

func consultJob(state *fsm.State, app *structs.Application, now structs.Time) (structs.Plan, scheduler.Demand) {
	plan := job.Plan(app, state.LiveContainers(app.Name), now)
	demand := demandOf(state, app, plan)
	if plan.Due != 0 {
		demand.Asks = nil // the firing may change what it wants
	}
	return plan, demand
}

// demandOf gives a built-in master's ask the size and placing of its application.
func demandOf(state *fsm.State, app *structs.Application, plan structs.Plan) scheduler.Demand {
	ask := plan.Ask
	ask.Need = app.Need(state.Template(app.Name, app.Revision))
	ask.Prefer, ask.Spread, ask.Pack, ask.OnePerNode = app.Prefer, app.Spread, app.Pack, app.EveryNode
	return scheduler.Demand{Asks: []structs.Ask{ask}, Withheld: plan.Withheld, Waiting: plan.Waiting}
}
