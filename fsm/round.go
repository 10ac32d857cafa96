package fsm

import (
	"cmp"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// ApplyRound carries out a scheduling round and returns how many items it refused.
// The leader planned it on an earlier state, so each item is checked again.
var ApplyRound = newCommand(11, "schedule", 1, func(tx *tx, round *wire.Round) (refused int, _ error) {
	refused += applyEach(tx, round.Firings, fire)
	refused += applyEach(tx, round.Removals, remove)
	refused += applyEach(tx, round.Moves, move)
	refused += applyEach(tx, round.Preemptions, preempt)
	refused += applyEach(tx, round.Lapses, lapse)
	refused += applyEach(tx, round.Delistings, delistOverdue)
	refused += applyEach(tx, round.Placements, place)
	for _, reason := range round.Reasons {
		if app := applications.edit(tx, reason.Application); app != nil {
			app.Waiting, app.Missing = reason.Waiting, reason.Missing
			applications.put(tx, app)
		}
	}
	return refused, nil
})

func applyEach[T any](tx *tx, items []T, apply func(*tx, T) bool) (refused int) {
	for _, item := range items {
		if !apply(tx, item) {
			refused++
		}
	}
	return refused
}

func remove(tx *tx, r wire.Removal) bool {
	c := containers.edit(tx, r.Container)
	if c == nil || c.Ended() || r.IfSilent && c.SilentSince == 0 || r.IfUnused && c.Grant != nil && c.Grant.Launched {
		return false
	}
	app := tx.Application(c.Application)
	if app == nil || app.Generation != r.Generation {
		return false
	}
	r.Drain.Provisional = r.IfSilent && app.External == nil && tx.Format() >= structs.Format2
	drain(tx, c, r.Drain)
	return true
}

func place(tx *tx, p wire.Placement) bool {
	app, worker := applications.edit(tx, p.Application), workers.edit(tx, structs.Fold(p.Node))
	if app == nil || app.Generation != p.Generation || !app.Unfinished() || worker == nil || tx.Container(p.Container) != nil {
		return false
	}
	if p.Revision != 0 && p.Revision != app.Fallback() {
		return false
	}
	revision := cmp.Or(p.Revision, app.Revision)
	template, need := tx.Template(app.Name, revision), tx.NeedAt(app, tx.Need(app, revision), p.Index)
	if app.External != nil && !p.Master {
		need.Resources, need.Ports = p.Size, nil
	}
	switch {
	case worker.Refuses(need) != structs.Fits,
		tx.keptOut(p.Node, need),
		tx.passesMax(app.Queue, need.Resources) != nil,
		app.External != nil && p.Master != app.External.NeedsMaster(),
		app.EveryNode && tx.runsOn(app.Name, p.Node),
		app.Kind == structs.Job && !takeIndex(tx, app, p.Index):
		return false
	}
	forgiveCrashes(tx, app)
	if app.Probation != nil && app.Probation.Until == 0 {
		timeProbation(tx, app)
	}
	granted := grant(app, p)
	applications.put(tx, app)
	c := &structs.Container{Queue: app.Queue, User: app.User, Master: p.Master, Grant: granted, Identity: structs.Identity{
		ID: p.Container, Application: app.Name, Attempt: app.Attempt, Revision: revision, Index: p.Index,
		Node: worker.Node, Address: worker.Address, Lease: worker.Grant(need),
		ReadinessGates: template.ReadinessGates(), DeletableGates: template.DeletableGates, CreatedAt: tx.now,
		DefaultStop: template.StopOrder(),
	}}
	workers.put(tx, worker)
	putContainer(tx, c)
	return true
}
