package fsm

import (
	"slices"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
)

const keptRevisions = 10

var revisions = newTable("revisions", func(r *structs.Revision) string { return revisionKey(r.Application, r.Number) },
	func(tx *tx, r *structs.Revision) { touchApplication(tx, r.Application) })

func revisionKey(application string, revision int) string {
	return join(application, sortable(revision))
}

// Template returns one revision of an application's template, or nil.
func (s *State) Template(application string, revision int) *structs.Template {
	if r := s.revision(application, revision); r != nil {
		return &r.Template
	}
	return nil
}

func (s *State) revision(application string, number int) *structs.Revision {
	return revisions.get(s, revisionKey(application, number))
}

// Need returns what a container of one of an application's revisions takes, and of which nodes.
func (s *State) Need(app *structs.Application, revision int) structs.Need {
	r := s.revision(app.Name, revision)
	need := app.Need(&r.Template)
	if revision != app.Revision {
		need.Counted, need.Constraints = r.Counted, r.Constraints
	}
	if s.Format() >= structs.Format2 {
		need.Writes = r.Template.Writes(app)
		if r.UsesHostPorts {
			need.Demands.Features = append(need.Demands.Features, structs.FeatureHostPorts)
		}
	}
	return need
}

// Revisions lists the revisions of an application that are kept, oldest first.
func (s *State) Revisions(name *structs.Named) (past []view.PastRevision) {
	live := s.liveByRevision(name.Name)
	for e := range revisions.scan(s, under(name.Name)) {
		past = append(past, view.PastRevision{Number: e.Number, Cause: e.Cause, Failed: e.Failed, Rejected: e.Rejected, CreatedAt: e.CreatedAt, Live: live[e.Number]})
	}
	return past
}

func (s *State) liveByRevision(application string) map[int]int {
	live := map[int]int{}
	for _, c := range s.LiveContainers(application) {
		live[c.Revision]++
	}
	return live
}

// revise makes next the application's current revision. The containers that can
// take it on do so at once, and in a fleet a rollout replaces the rest.
func revise(tx *tx, app *structs.Application, next structs.Revision, cause string) {
	previous, from := tx.revision(app.Name, app.Revision), lastWorking(tx, app)
	app.Revision++
	next.Application, next.Number, next.Cause, next.CreatedAt = app.Name, app.Revision, cause, tx.now
	next.Rejected, next.UsesHostPorts = false, tx.Format() >= structs.Format2 && next.Template.UsesHostPorts()
	restarts := previous == nil || !previous.SameProcess(&next)
	next.Failed = !restarts && app.Probation.Failed()
	revisions.put(tx, new(next))
	app.Constraints, app.EveryNode, app.Counted = next.Constraints, next.EveryNode, next.Counted

	if previous != nil && previous.EveryNode != next.EveryNode {
		from = 0 // the fleet's other settings would not suit that revision
	}
	if restarts {
		app.LastFailed, app.LastFailure = "", ""
		beginProbation(tx, app, from)
	}
	if r := app.Rollout; r != nil && restarts && previous != nil && r.From != previous.Number {
		markFailed(tx, *previous)
	}
	app.RolledBack = nil
	need := tx.Need(app, app.Revision)
	if previous != nil && IsPinned(app, need) && (previous.EveryNode || !previous.Template.Writes(app).Exclusive()) {
		pinWhereLastRun(tx, app, need)
	}
	outdated := passOn(tx, &next, need.Writes)
	if app.Kind == structs.Fleet && (app.Rollout == nil && outdated || app.Rollout != nil && restarts) {
		app.Rollout = &structs.Rollout{From: from}
	}
	forgetRevisions(tx, app)
}

func markFailed(tx *tx, r structs.Revision) {
	r.Failed = true
	revisions.put(tx, &r)
}

// lastWorking returns the revision that a failed rollout would go back to, or 0.
func lastWorking(tx *tx, app *structs.Application) int {
	switch {
	case app.InDoubt(tx.now) && hasData(tx.revision(app.Name, app.Revision)):
		return 0 // older code may not suit what this revision has written
	case app.InDoubt(tx.now):
		return app.Probation.From
	case app.Rollout != nil:
		return app.Rollout.From
	case slices.ContainsFunc(tx.LiveContainers(app.Name), func(c *structs.Container) bool { return c.WasReady && c.Revision == app.Revision }):
		return app.Revision
	}
	return 0
}

// passOn moves the containers that need no restart to a new revision, and reports whether any others are left.
func passOn(tx *tx, next *structs.Revision, writes structs.Writes) (outdated bool) {
	same := map[int]bool{}
	for r := range revisions.scan(tx.State, under(next.Application)) {
		same[r.Number] = r.SameProcess(next)
	}
	for _, c := range tx.LiveContainers(next.Application) {
		stays := c.Active() || c.MayReturn()
		if !same[c.Revision] || stays && (!next.Admits(tx.Worker(c.Node)) || !slices.Equal(c.Writes, writes)) {
			outdated = true
		} else if stays {
			c = new(*c)
			c.Revision = next.Number
			putContainer(tx, c)
		}
	}
	return outdated
}

func forgetRevisions(tx *tx, app *structs.Application) {
	live := tx.liveByRevision(app.Name)
	for _, e := range revisions.list(tx.State, under(app.Name)) {
		isTarget := app.Rollout != nil && app.Rollout.From == e.Number || app.Probation != nil && app.Probation.From == e.Number
		if e.Number <= app.Revision-keptRevisions && live[e.Number] == 0 && !isTarget {
			revisions.remove(tx, e)
		}
	}
}
