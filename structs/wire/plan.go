package wire

import (
	"github.com/muster-cluster/muster/structs"
)

// Plan is what a master wants done for its application.
type Plan struct {
	Ask structs.Ask
	// Fallback asks for containers of the revision that a fleet is rolling away from.
	Fallback structs.Ask
	Removals []Removal
	Moves    []Move
	// Withheld counts the containers that the master does not ask for yet, and Waiting says why.
	Withheld int
	Waiting  string
	// Due, if set, is the time on a job's schedule that has come.
	Due structs.Time
	// WakeAt, if set, is when the plan changes even if nothing else does.
	WakeAt structs.Time
}

// Remove adds a removal to the plan.
func (p *Plan) Remove(app *structs.Application, c *structs.Container, reason string) {
	p.Removals = append(p.Removals, Removal{
		Container: c.ID, Generation: app.Generation, Drain: structs.Drain{Reason: reason, Force: app.Force},
	})
}

// Wake asks for the plan to be made again by t.
func (p *Plan) Wake(t structs.Time) {
	if p.WakeAt == 0 || t < p.WakeAt {
		p.WakeAt = t
	}
}

// RemoveObsolete removes the containers that the application can no longer use, and
// returns the active ones that are left. Every built-in master starts with it.
func (p *Plan) RemoveObsolete(app *structs.Application, live []*structs.Container, clock structs.Clock) (active []*structs.Container) {
	for _, c := range live {
		lostAt := clock.LostAt(c.SilentSince, app.LostAfter)
		switch {
		case c.Drain != nil:
			if app.Force && !c.Drain.Force {
				p.Remove(app, c, c.Drain.Reason)
			}
		case app.Stopped:
			p.Remove(app, c, "its "+string(app.Kind)+" was stopped")
		case c.Attempt != app.Attempt:
			p.Remove(app, c, "its job was changed or run again")
		case c.SilentSince == 0:
			active = append(active, c)
		case app.Kind == structs.Fleet && (c.Writes.Exclusive() || app.Update.Strategy == structs.Recreate):
			active = append(active, c) // it may be running, and there must be no second
		case clock.Now >= lostAt:
			p.Remove(app, c, "its node was silent for "+app.LostAfter.String())
			p.Removals[len(p.Removals)-1].IfSilent = true
		default:
			if p.Wake(lostAt); clock.Outage.Wide() && p.Waiting == "" {
				p.Waiting = clock.Outage.Explain(c)
			}
			active = append(active, c)
		}
	}
	return active
}
