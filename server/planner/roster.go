package planner

import (
	"cmp"

	"github.com/tidwall/btree"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/server/fleet"
	"github.com/muster-cluster/muster/structs"
)

// roster divides an application's live containers into those that its master has to look at, and the settled ones,
// which it only counts. A container that changes is looked at again, so a pass costs what has changed.
type roster struct {
	// app is as it was when the roster was made.
	app     *structs.Application
	open    btree.Map[string, *structs.Container]
	settled map[string]*structs.Container
	// silent has those of the settled that are active on silent nodes, in the order in which they will be lost.
	silent *btree.BTreeG[*structs.Container]
	// abandoned counts those that are not active.
	abandoned int
	// ofFleet has the same containers as settled, for a fleet. It is nil for any other kind.
	ofFleet *fleet.Settled
	// isPinned is set for a fleet whose indexes stay with their data, none of whose containers settles.
	isPinned bool
	// firstLimit is no later than the first time limit of a settled container, or 0.
	firstLimit structs.Time
}

func newRoster(state *fsm.State, app *structs.Application) *roster {
	r := &roster{app: app, settled: map[string]*structs.Container{}}
	r.silent = btree.NewBTreeGOptions((*structs.Container).FellSilentBefore, btree.Options{NoLocks: true})
	if app.Kind == structs.Fleet {
		r.ofFleet, r.isPinned = fleet.NewSettled(app, state.Template(app.Name, app.Revision)), isPinned(state, app)
	}
	for _, c := range state.LiveContainers(app.Name) {
		r.open.Load(c.ID, c)
	}
	return r
}

func isPinned(state *fsm.State, app *structs.Application) bool {
	need := state.Need(app, app.Revision)
	return len(need.Volumes) > 0 || fsm.IsPinned(app, need)
}

// suits reports whether what has settled is settled still.
func (r *roster) suits(state *fsm.State, app *structs.Application, now structs.Time) bool {
	was := r.app
	return was.CreateIndex == app.CreateIndex && was.Kind == app.Kind && was.Attempt == app.Attempt && was.Stopped == app.Stopped && was.EndedAt == app.EndedAt &&
		was.Gang == app.Gang && was.TimeLimit == app.TimeLimit && (r.firstLimit == 0 || now < r.firstLimit) &&
		(r.ofFleet == nil || r.ofFleet.Suits(app) && r.isPinned == isPinned(state, app))
}

// set takes in a container's newest record, which may be nil.
func (r *roster) set(id string, c *structs.Container) {
	if was := r.settled[id]; was != nil {
		if delete(r.settled, id); r.ofFleet != nil {
			r.ofFleet.Remove(was)
		}
		if r.silent.Delete(was); !was.Active() {
			r.abandoned--
		}
	}
	if c == nil || c.Ended() {
		r.open.Delete(id)
	} else {
		r.open.Set(id, c)
	}
}

// active counts those of the settled that are.
func (r *roster) active() int { return len(r.settled) - r.abandoned }

// settle sets aside the containers that it can, and returns the others by ID. Those include the
// silent ones that are lost, and the next that will be, from which the master learns when to look again.
func (r *roster) settle(state *fsm.State, app *structs.Application, clock structs.Clock) (open []*structs.Container) {
	isLost := func(c *structs.Container) bool { return clock.Now >= clock.LostAt(c.SilentSince, app.LostAfter) }
	for _, c := range r.open.Values() {
		isSilent := c.Active() && c.SilentSince != 0
		if isSilent && isLost(c) || !r.admit(state, app, c, clock.Now) {
			continue
		}
		r.open.Delete(c.ID)
		if r.settled[c.ID] = c; isSilent {
			r.silent.Set(c)
		} else if !c.Active() {
			r.abandoned++
		}
	}
	for c, ok := r.silent.Min(); ok; c, ok = r.silent.Min() {
		if r.set(c.ID, c); !isLost(c) {
			break
		}
	}
	return r.open.Values()
}

func (r *roster) admit(state *fsm.State, app *structs.Application, c *structs.Container, now structs.Time) bool {
	switch {
	case app.Stopped || c.Attempt != app.Attempt || c.SilentSince != 0 && c.VolumeDir != "":
		return false
	case !c.Active() && !c.Over():
		return false
	case app.Kind == structs.Fleet:
		return !r.isPinned && (!c.Active() || !state.IsDraining(c.Node)) && r.ofFleet.Add(app, c, now)
	case app.Kind == structs.External:
		return app.EndedAt == 0 && !c.Master && c.Grant != nil && !c.Vacant()
	case app.Gang:
		return false
	case app.TimeLimit == 0 || c.RunningSince == 0 || c.SilentSince != 0:
		return true
	}
	limit := c.RunningSince.Add(app.TimeLimit)
	if now < limit {
		r.firstLimit = min(cmp.Or(r.firstLimit, limit), limit)
	}
	return now < limit
}
