package fsm

import (
	"slices"

	"github.com/muster-cluster/muster/structs"
)

const keptRevisions = 10

var (
	revisions = newTable("revisions", func(r *structs.Revision) string { return revisionKey(r.Application, r.Number) }, nil)
	// origins has a row for each revision of a fleet or a job.
	origins = newTable("origins", func(o *structs.Origin) string { return revisionKey(o.Application, o.Number) },
		func(tx *tx, o *structs.Origin) { touchApplication(tx, o.Application) })
)

func revisionKey(application string, revision int) string {
	return join(application, sortable(revision))
}

// Template returns one revision of an application's template, or nil.
func (s *State) Template(application string, revision int) *structs.Template {
	if r := revisions.get(s, revisionKey(application, revision)); r != nil {
		return &r.Template
	}
	return nil
}

func (s *State) edition(application string, revision int) *structs.Edition {
	if o := origins.get(s, revisionKey(application, revision)); o != nil {
		return &structs.Edition{Origin: *o, Template: *s.Template(application, revision)}
	}
	return nil
}

// Revisions lists the revisions of an application that are kept, oldest first.
func (s *State) Revisions(name *structs.Named) (past []structs.PastRevision) {
	live := s.liveByRevision(name.Name)
	for e := range origins.scan(s, under(name.Name)) {
		past = append(past, structs.PastRevision{Number: e.Number, Cause: e.Cause, Failed: e.Failed, CreatedAt: e.CreatedAt, Live: live[e.Number]})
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
func revise(tx *tx, app *structs.Application, next structs.Edition, cause string) {
	previous, from := tx.edition(app.Name, app.Revision), tx.lastWorking(app)
	app.Revision++
	next.Origin = structs.Origin{Application: app.Name, Number: app.Revision, Terms: next.Terms, Restart: next.Restart, Cause: cause, CreatedAt: tx.now}
	origins.put(tx, new(next.Origin))
	revisions.put(tx, &structs.Revision{Application: app.Name, Number: app.Revision, Template: next.Template})
	app.Constraints, app.EveryNode, app.Counted = next.Constraints, next.EveryNode, next.Counted

	restarts := previous == nil || !previous.SameProcess(&next)
	if restarts {
		app.LastFailed, app.LastFailure = "", ""
	}
	if r := app.Rollout; r != nil && restarts && previous != nil && r.From != previous.Number {
		overtaken := previous.Origin
		overtaken.Failed = true
		origins.put(tx, &overtaken)
	}
	app.RolledBack = nil
	outdated := passOn(tx, &next)
	if app.Kind == structs.Fleet && (app.Rollout == nil && outdated || app.Rollout != nil && restarts) {
		if previous != nil && previous.EveryNode != next.EveryNode {
			from = 0 // the fleet's other settings would not suit that revision
		}
		app.Rollout = &structs.Rollout{From: from}
	}
	forgetRevisions(tx, app)
}

// lastWorking returns the revision that a failed rollout would go back to, or 0.
func (s *State) lastWorking(app *structs.Application) int {
	switch {
	case app.Rollout != nil:
		return app.Rollout.From
	case slices.ContainsFunc(s.LiveContainers(app.Name), func(c *structs.Container) bool { return c.WasReady && c.Revision == app.Revision }):
		return app.Revision
	}
	return 0
}

// passOn moves the containers that need no restart to a new revision, and reports whether any others are left.
func passOn(tx *tx, next *structs.Edition) (outdated bool) {
	same := map[int]bool{}
	for o := range origins.scan(tx.State, under(next.Application)) {
		same[o.Number] = tx.edition(o.Application, o.Number).SameProcess(next)
	}
	for _, c := range tx.LiveContainers(next.Application) {
		if !same[c.Revision] || c.Active() && !next.Admits(tx.Worker(c.Node)) {
			outdated = true
		} else if c.Active() {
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
		if e.Number <= app.Revision-keptRevisions && live[e.Number] == 0 && (app.Rollout == nil || app.Rollout.From != e.Number) {
			removeRevision(tx, e)
		}
	}
}

func removeRevision(tx *tx, r *structs.Revision) {
	origins.remove(tx, origins.get(tx.State, revisions.key(r)))
	revisions.remove(tx, r)
}
