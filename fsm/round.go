package fsm

import "github.com/muster-cluster/muster/structs"

// ApplyRound carries out a scheduling round and returns how many items it refused.
// The leader planned it on an earlier state, so each item is checked again.
var ApplyRound = newCommand(11, "schedule", 1, func(tx *tx, round *structs.Round) (refused int, _ error) {
	for _, removal := range round.Removals {
		if !remove(tx, removal) {
			refused++
		}
	}
	for _, placement := range round.Placements {
		if !place(tx, placement) {
			refused++
		}
	}
	for _, reason := range round.Reasons {
		if app := applications.edit(tx, reason.Application); app != nil {
			app.Waiting = reason.Waiting
			applications.put(tx, app)
		}
	}
	return refused, nil
})

func remove(tx *tx, r structs.Removal) bool {
	c := containers.edit(tx, r.Container)
	if c == nil || c.Ended() || r.IfSilent && c.SilentSince == 0 {
		return false
	}
	if app := tx.Application(c.Application); app == nil || app.Generation != r.Generation {
		return false
	}
	drain(tx, c, r.Drain)
	return true
}

func place(tx *tx, p structs.Placement) bool {
	app, worker := applications.edit(tx, p.Application), workers.edit(tx, structs.Fold(p.Node))
	if app == nil || app.Generation != p.Generation || app.Stopped || worker == nil || tx.Container(p.Container) != nil {
		return false
	}
	template := tx.Template(app.Name, app.Revision)
	if worker.Refuses(template.Need()) != structs.Fits || app.Kind == structs.Job && !takeIndex(app, p.Index) {
		return false
	}
	forgiveCrashes(tx, app)
	applications.put(tx, app)
	c := &structs.Container{Identity: structs.Identity{
		ID: p.Container, Application: app.Name, Attempt: app.Attempt, Revision: app.Revision, Index: p.Index,
		Node: worker.Node, Address: worker.Address, Lease: worker.Grant(template.Need()),
		ReadinessGates: template.ReadinessGates(), DeletableGates: template.DeletableGates, CreatedAt: tx.now,
	}}
	allocate(tx, worker, app.Queue, c.Identity)
	putContainer(tx, c)
	return true
}
