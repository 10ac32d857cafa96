package fsm

import (
	"maps"
	"slices"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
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

// CoversVolumes reports whether a container's node is to refuse an image whose volumes its template leaves out.
func (s *State) CoversVolumes(c *structs.Container) bool {
	r := s.revision(c.Application, c.Revision)
	return r != nil && r.CoversVolumes
}

// Need returns what a container of one of an application's revisions takes, and of which nodes.
func (s *State) Need(app *structs.Application, revision int) structs.Need {
	r := s.revision(app.Name, revision)
	need := app.Need(&r.Template)
	if revision != app.Revision {
		need.Counted, need.Constraints = r.Counted, r.Constraints
	}
	if s.Format() >= structs.Format2 {
		need.Constraints = s.WithPool(need.Constraints, app.Queue)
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
	var target *structs.Revision
	if app := s.Application(name.Name); app != nil && app.Kind == structs.Fleet {
		target, _ = s.rollbackTarget(app, 0) // there may be none
	}
	for e := range revisions.scan(s, under(name.Name)) {
		past = append(past, view.PastRevision{
			Number: e.Number, Cause: e.Cause, Failed: e.Failed && !e.Superseded, Superseded: e.Superseded, Rejected: e.Rejected,
			RollbackTarget: e == target, CreatedAt: e.CreatedAt, Author: e.Author, Live: live[e.Number],
		})
	}
	return past
}

// CompareRevisions lists the settings in which two differ.
func (s *State) CompareRevisions(q *wire.Comparison) ([]view.Difference, error) {
	var specs []structs.Spec
	for _, number := range []int{q.From, q.To} {
		r := s.revision(q.Name, number)
		if r == nil {
			return nil, structs.Errorf(structs.NotFound, "%s has no revision %d; `muster revisions %[1]s` lists those that are kept", q.Name, number)
		}
		specs = append(specs, structs.Spec{Template: r.Template, Placing: structs.Placing{Constraints: r.Constraints, EveryNode: r.EveryNode, Counted: r.Counted}})
	}
	return view.DiffSpecs(specs[0], specs[1]), nil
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
	wasSound := tx.Format() >= structs.Format2 && tx.countsAt(app.Name, app.Revision).Ready > 0 && !app.InDoubt(tx.now)
	app.Revision++
	next.Application, next.Number, next.Cause, next.CreatedAt, next.Author = app.Name, app.Revision, cause, tx.now, tx.author
	next.Rejected, next.Superseded, next.UsesHostPorts = false, false, tx.Format() >= structs.Format2 && next.Template.UsesHostPorts()
	restarts := previous == nil || !previous.SameProcess(&next)
	next.Failed = !restarts && app.Probation.Failed()
	revisions.put(tx, new(next))
	declareIntentions(tx, app.Name)
	app.Constraints, app.EveryNode, app.Counted = next.Constraints, next.EveryNode, next.Counted

	if previous != nil && previous.EveryNode != next.EveryNode {
		from = 0 // the fleet's other settings would not suit that revision
	}
	if restarts {
		app.LastFailed, app.LastFailure = "", ""
		beginProbation(tx, app, from)
		beginWait(tx, app)
	}
	if r := app.Rollout; r != nil && restarts && previous != nil && r.From != previous.Number {
		overtaken := *previous
		overtaken.Superseded = wasSound && !previous.Failed
		markFailed(tx, overtaken)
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

// launch is what a master has started in a granted container. It lasts until that ends.
type launch struct {
	Container string           `codec:"container"`
	Template  structs.Template `codec:"template"`
	structs.RaftIndex
}

var launches = newTable("launches", func(l *launch) string { return l.Container }, nil)

// TemplateOf returns what a container runs, or nil if that is not known.
func (s *State) TemplateOf(c *structs.Container) *structs.Template {
	template := s.Template(c.Application, c.Revision)
	if c.Grant == nil || template == nil {
		return template
	}
	env := map[string]string{structs.EnvGrant: c.Grant.ID.String()}
	if c.Master {
		env[structs.EnvMasterToken] = s.SigningKey().Secret(c.Grant.ID.Attempt.String())
	} else if l := launches.get(s, c.ID); l != nil {
		template = &l.Template
	} else {
		return nil
	}
	maps.Copy(env, template.Env)
	template = new(*template)
	template.Env = env
	return template
}

// StartContainer gives a granted container its process, once.
var StartContainer = newCommand(48, "start a container", 1, func(tx *tx, in *wire.Starting) (structs.None, error) {
	c, err := tx.editGranted(in.Container)
	if err != nil {
		return structs.None{}, err
	}
	template := in.Launch.Whole()
	template.Resources = c.Resources
	switch {
	case c.Grant.Launched:
		return structs.None{}, structs.Errorf(structs.Conflict, "%s has been started already; each grant runs one process", in.Container)
	case !c.Active():
		return structs.None{}, structs.Errorf(structs.Conflict, "%s was taken back before it started; ask for another", in.Container)
	case !in.Resources.Within(c.Resources):
		return structs.None{}, structs.Errorf(structs.Invalid, "%s was granted %s, and cannot start with more; ask for a larger one", in.Container, c.Resources)
	}
	if refusal := tx.Worker(c.Node).Unable(template.Demands().In(c.Queue)); refusal != structs.Fits {
		return structs.None{}, structs.Errorf(structs.Invalid, "%s is on node %s, which is %s", in.Container, c.Node, refusal)
	}
	launches.put(tx, &launch{Container: c.ID, Template: template})
	c.Grant.Launched = true
	putContainer(tx, c)
	return structs.None{}, nil
})

// StopContainer ends a container for its master, and does nothing to one that is ending.
var StopContainer = newCommand(49, "stop a container", 1, func(tx *tx, id *structs.ContainerID) (structs.None, error) {
	c, err := tx.editGranted(*id)
	if err == nil {
		giveBack(tx, c, structs.ExitStoppedByMaster, "its master stopped it")
	}
	return structs.None{}, err
})

func giveBack(tx *tx, c *structs.Container, status int, reason string) {
	if c.Active() {
		c.Grant.Ending = status
		drain(tx, c, structs.Drain{Reason: reason})
	}
}

// editGranted returns a container of a running attempt, other than the master's own, to change and put.
func (tx *tx) editGranted(id structs.ContainerID) (*structs.Container, error) {
	if _, err := tx.Attempt(id.Attempt); err != nil {
		return nil, err
	}
	c, err := tx.Granted(id)
	if err != nil {
		return nil, err
	} else if c.Master {
		return nil, structs.Errorf(structs.Invalid, "%s is the master's own; it ends when the master exits", id)
	}
	c = new(*c)
	c.Grant = new(*c.Grant)
	return c, nil
}

var containersByGrant = containers.by(func(c *structs.Container) string {
	if c.Grant == nil {
		return ""
	}
	return grantKey(c.Grant.ID)
})

func grantKey(id structs.ContainerID) string { return join(id.Attempt.String(), sortable(id.Number)) }

// Granted returns a container by its number.
func (s *State) Granted(id structs.ContainerID) (*structs.Container, error) {
	if c := containersByGrant.get(s, grantKey(id)); c != nil {
		return c, nil
	}
	return nil, structs.Errorf(structs.NotFound, "there is no %s; it was never granted, or has been forgotten since it ended", id)
}

// Grants returns the containers of an attempt that are on record, by number.
func (s *State) Grants(attempt structs.AttemptID) []*structs.Container {
	return containersByGrant.list(s, under(attempt.String()))
}

// grant numbers a container that is being placed.
func grant(app *structs.Application, p wire.Placement) *structs.Grant {
	if app.External == nil {
		return nil
	}
	app.External = new(*app.External)
	app.External.Granted++
	return &structs.Grant{ID: structs.ContainerID{Attempt: app.AttemptID(), Number: app.External.Granted}, Want: p.Want, Launched: p.Master}
}
