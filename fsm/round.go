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
	refused += placeAll(tx, round.Placements)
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
	if tx.Format() >= structs.Format2 && c.Held() && !r.Drain.Force {
		if template := tx.TemplateOf(c); r.Drain.Reason != structs.DrainedReason(c.Node) {
			r.Drain.Backfill = r.Drain.Successor != 0 && c.Claim != nil && template != nil && template.BackfillDraining && !tx.IsDraining(c.Node)
		} else if r.Drain.Mark = tx.index; !tx.IsDraining(c.Node) {
			return false // the drain was cancelled meanwhile
		}
	}
	drain(tx, c, r.Drain)
	return true
}

func place(tx *tx, p wire.Placement) bool {
	app, worker := applications.edit(tx, p.Application), workers.edit(tx, structs.Fold(p.Node))
	if app == nil || app.Generation != p.Generation || !app.Unfinished() || worker == nil || tx.Container(p.Container) != nil {
		return false
	}
	if p.Revision != 0 && p.Revision != app.Fallback() || p.Revision == 0 && app.IsAwaiting() {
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
		!tx.mayAttach(app, need, p.Index),
		tx.passesMax(app.Queue, need.Quantity()) != nil,
		app.External != nil && p.Master != app.External.NeedsMaster(),
		app.EveryNode && tx.runsOn(app.Name, p.Node),
		app.Kind == structs.Job && !takeIndex(tx, app, p.Index, len(need.Volumes) > 0):
		return false
	}
	if len(need.Volumes) > 0 && revision == app.Revision {
		editShared(&app.Rollout, func(r *structs.Rollout) { r.Irreversible = true })
	}
	forgiveCrashes(tx, app)
	if app.Probation != nil && app.Probation.Until == 0 {
		timeProbation(tx, app)
	}
	granted := grant(app, p)
	applications.put(tx, app)
	c := &structs.Container{Queue: app.Queue, User: app.ChargedUser(), Master: p.Master, Grant: granted, Identity: structs.Identity{
		ID: p.Container, Application: app.Name, Attempt: app.Attempt, Revision: revision, Index: p.Index,
		Node: worker.Node, Address: worker.Address, Lease: worker.Grant(need),
		ReadinessGates: template.ReadinessGates(), DeletableGates: template.HoldingGates(), CreatedAt: tx.now,
		DefaultStop: template.StopOrder(),
	}}
	if implied := template.ImpliedCheck(); implied != nil && worker.Has(structs.FeatureChecks) {
		c.ReadinessGates = []string{implied.Name}
	}
	workers.put(tx, worker)
	c.PolicyIDs, c.InMesh = template.Resolved.PolicyIDs, template.InMesh()
	if app.Run != nil {
		c.RunOf = app.Origin()
	}
	c.VolumeDir = attachVolumes(tx, app, need.Volumes, p.Index, worker.Node)
	putContainer(tx, c)
	return true
}

// preempt takes one step. Whatever the leader saw, it takes a held container only
// once that has been warned for as long as its queue's reclaim_after.
func preempt(tx *tx, p wire.Preemption) bool {
	c := containers.edit(tx, p.Container)
	if c == nil || !c.Charged() || c.Stop != nil && !tx.Lingers(c) {
		return false
	}
	switch reclaimAfter := tx.Queue(c.Queue).ReclaimAfter; {
	case p.Step == wire.StepSpare:
		c.Notice = nil
		putContainer(tx, c)
	case c.Held() && reclaimAfter == 0:
		return false
	case p.Step == wire.StepWarn && c.Notice == nil:
		c.Notice = &structs.Notice{For: p.For, At: tx.now}
		putContainer(tx, c)
		noteOf(tx, c, "warned that queue "+p.For+" wants its room")
	case p.Step != wire.StepTake, c.Held() && (c.Notice == nil || tx.now < c.Notice.At.Add(reclaimAfter)):
		return false
	default:
		reason := "preempted for the guarantee of queue " + p.For
		noteOf(tx, c, reason)
		d := structs.Drain{Reason: reason, Force: c.Held(), Outcome: structs.PhasePreempted}
		if tx.Format() >= structs.Format2 {
			d.MaxGrace = tx.Queue(c.Queue).PreemptionGrace()
		}
		drain(tx, c, d)
		for _, rank := range tx.ranksBeside(c) {
			drain(tx, new(*rank), d)
		}
	}
	return true
}

// Lingers reports whether a container is stopping, but may take longer than a preemption would let it.
func (s *State) Lingers(c *structs.Container) bool {
	return c.Stop != nil && c.Charged() && s.outlasts(c, s.Queue(c.Queue).PreemptionGrace())
}

func (s *State) outlasts(c *structs.Container, bound structs.Duration) bool {
	return s.Format() >= structs.Format2 && c.Stop.Within(bound) != c.Stop
}

// noteOf adds an event about a container to its application, if that still exists.
func noteOf(tx *tx, c *structs.Container, what string) {
	if app := applications.edit(tx, c.Application); app != nil {
		note(tx, app, "%s", describe(c, what))
		applications.put(tx, app)
	}
}
