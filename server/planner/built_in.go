package planner

import (
	"cmp"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/server/consensus"
	"github.com/muster-cluster/muster/server/fleet"
	"github.com/muster-cluster/muster/server/job"
	"github.com/muster-cluster/muster/server/scheduler"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// firstPinnedAsk follows the IDs of a plan's own two.
const firstPinnedAsk = 2

func consultFleet(state *fsm.State, app *structs.Application, live []*structs.Container, settled *fleet.Settled, waiting int, clock structs.Clock) (wire.Plan, scheduler.Demand) {
	demand := fleet.Demand{Waiting: waiting}
	if app.Buffer != nil {
		demand.Room = settled.RoomWith(live)
	}
	nodes := fleet.Nodes{IsDraining: state.IsDraining, Pins: pinsOf(state, app)}
	pinToVolumes(state, app, live, &nodes)
	plan := fleet.Plan(app, live, settled, nodes, demand, clock)
	followWait(state, app, clock.Now, &plan)
	switch due := settled.RecoversAt(app, live); {
	case due == 0 || state.Format() < structs.Format2:
	case due > clock.Now:
		plan.Wake(due)
	default:
		plan.Moves = append(plan.Moves, wire.Move{Application: app.Name, Generation: app.Generation, Recover: true})
	}
	return plan, demandOf(state, app, plan)
}

// isSteady reports whether a fleet's master has nothing to do, and will have nothing after a minor change.
// That spares it a pass for each claim, check and report of a game.
func isSteady(state *fsm.State, app *structs.Application, live []*structs.Container, settled *fleet.Settled) bool {
	recovering := app.Crashes.InARow > 0 || app.Probation.Failed()
	isFull := len(live)+settled.Available() == app.Count && settled.Outdated() == 0
	return !recovering && app.Rollout == nil && !app.IsAwaiting() && !app.Stopped && app.SurplusSince == 0 && isFull && !slices.ContainsFunc(live, func(c *structs.Container) bool {
		return !c.Active() || c.SilentSince != 0 || c.Revision != app.Revision || c.AwaitsRestart() || state.IsDraining(c.Node)
	})
}

// isMinor reports whether a container still fills the same place. A claim counts only where a buffer follows the claims.
func isMinor(state *fsm.State, change fsm.RowChange[structs.Container]) bool {
	was, is := change.Before, change.After
	if was == nil || is == nil || !was.Active() || !is.Active() || was.SilentSince != is.SilentSince || was.Revision != is.Revision || is.AwaitsRestart() {
		return false
	}
	app := state.Application(is.Application)
	return app != nil && (app.Buffer == nil || (was.Claim == nil) == (is.Claim == nil) && roomIn(app.Buffer, was) == roomIn(app.Buffer, is))
}

func roomIn(b *structs.Buffer, c *structs.Container) (room structs.Room) {
	if status := c.Process.GameStatus; status != nil && b.CountsRoom() {
		room.Spare, room.Used = b.RoomIn(status.GameData)
	}
	return room
}

// pinsOf returns nil unless the fleet's indexes stay with their data.
func pinsOf(state *fsm.State, app *structs.Application) map[int]fleet.Pin {
	need := state.Need(app, app.Revision)
	if !fsm.IsPinned(app, need) {
		return nil
	}
	pins := map[int]fleet.Pin{}
	for _, pin := range state.Pins(app.Name) {
		if !pin.Binds(need) {
			continue
		}
		trouble := structs.Refusal("no longer in the cluster")
		if w := state.Worker(pin.Node); w != nil {
			trouble = cmp.Or(w.Unsuited(need), w.AtBest().Refuses(need))
		}
		pins[pin.Index] = fleet.Pin{Node: pin.Node, Path: pin.Writes.ExclusivePath(), Trouble: trouble}
	}
	return pins
}

func consultJob(state *fsm.State, app *structs.Application, live []*structs.Container, r *roster, clock structs.Clock) (wire.Plan, scheduler.Demand) {
	plan := job.Plan(app, live, r.active(), clock)
	if r.firstLimit != 0 && len(r.settled) > 0 {
		plan.Wake(r.firstLimit)
	}
	followWait(state, app, clock.Now, &plan)
	withholdTroubled(state, app, &plan)
	demand := demandOf(state, app, plan)
	if plan.Due != 0 {
		demand.Asks = nil // the firing may change what it wants
	}
	return plan, demand
}

// followWait ends an application's wait for what it comes after, or says what that is.
func followWait(state *fsm.State, app *structs.Application, now structs.Time, plan *wire.Plan) {
	if !app.IsAwaiting() || !app.Unfinished() {
		return
	}
	wait := state.WaitOf(app)
	if wait.IsOver(now) || wait.Obstacle() != app.Obstacle {
		plan.Moves = append(plan.Moves, wire.Move{Application: app.Name, Generation: app.Generation, ReviewWait: true})
	}
	switch {
	case wait.IsOver(now):
	case wait.Failed:
		plan.Waiting = "it comes after " + wait.For
	case wait.For != "":
		plan.Waiting = "it waits for " + wait.For
	default:
		plan.Waiting = "it waits for what it comes after to last its min_uptime"
		plan.Wake(wait.Until)
	}
}

// demandOf gives a built-in master's asks the size and placing of its application.
func demandOf(state *fsm.State, app *structs.Application, plan wire.Plan) scheduler.Demand {
	demand := scheduler.Demand{Withheld: plan.Withheld, Waiting: plan.Waiting}
	for _, ask := range []structs.Ask{plan.Ask, plan.Fallback} {
		if ask.Count > 0 {
			ask.Need = state.Need(app, cmp.Or(ask.Revision, app.Revision))
			ask.Prefer, ask.Spread, ask.Pack, ask.OnePerNode = app.Prefer, app.Spread, app.Pack, app.EveryNode
			demand.Asks = append(demand.Asks, splitByPin(state, app, ask)...)
		}
	}
	return demand
}

// splitByPin gives each index that has data on a node an ask of its own.
func splitByPin(state *fsm.State, app *structs.Application, ask structs.Ask) (asks []structs.Ask) {
	if !ask.Need.Writes.Exclusive() && len(ask.Need.Volumes) == 0 {
		ask.Need.Avoid = state.NodesToAvoid(ask.Need)
		return []structs.Ask{ask}
	}
	rest := ask
	rest.Indexes = nil
	for _, index := range ask.Indexes {
		need := state.NeedAt(app, ask.Need, index)
		if need.Node == "" {
			rest.Need, rest.Indexes = need, append(rest.Indexes, index)
			continue
		}
		rest.Count--
		asks = append(asks, structs.Ask{ID: firstPinnedAsk + index, Revision: ask.Revision, Need: need, Count: 1, Indexes: []int{index}})
	}
	if len(rest.Indexes) > 0 {
		rest.Need.Avoid = state.NodesToAvoid(rest.Need)
		asks = append(asks, rest)
	}
	return asks
}

const (
	// maxRefusals is more than races explain. Past it the leader slows down, rather than fill the log.
	maxRefusals = 8
	// maxSleep bounds how late a schedule fires after the machine's clock is set forward, at format 1.
	maxSleep = time.Minute
)

var (
	planSeconds = promauto.NewHistogram(prometheus.HistogramOpts{
		Name: "muster_scheduler_plan_seconds", Help: "Time that the scheduler takes to plan a round.", Buckets: rpc.LatencyBuckets,
	})
	placementsProposed = promauto.NewCounter(prometheus.CounterOpts{Name: "muster_scheduler_placements_total", Help: "Placements that the scheduler has proposed."})
)

// RandomID is the name of a new container.
func RandomID(application string) string {
	return application + "-" + strings.ToLower(rand.Text()[:8])
}

// Run commits rounds, one at a time, until the term ends.
func (p *Planner) Run(term *consensus.Term) {
	p.Start(term.FSM.State)
	refusals := 0 // rounds in a row that were refused whole
	var alarm <-chan time.Time
	for {
		select {
		case <-p.Woken:
		case <-alarm:
		case <-term.Ctx.Done():
			return
		}
		began := time.Now()
		round, wakeAt := p.Plan(term.Now())
		if !round.Empty() {
			planSeconds.Observe(time.Since(began).Seconds())
			placementsProposed.Add(float64(len(round.Placements)))
			refused, err := consensus.Decide(term.Ctx, term, fsm.ApplyRound, round)
			if refusals++; refused == 0 || refused < round.Refusable() {
				refusals = 0
			} else if refusals > maxRefusals {
				err = errors.New("the state machine refuses all that the scheduler proposes")
			}
			term.Failed("commit a scheduling round", err)
		}
		if alarm = nil; wakeAt != 0 {
			alarm = time.After(min(wakeAt.Sub(term.Now()).Std(), maxSleep))
		}
	}
}
