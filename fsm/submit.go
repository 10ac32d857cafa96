package fsm

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/muster-cluster/muster/structs"
)

// Submit creates or changes queues and applications, all or none.
var Submit = newCommand(10, "submit applications", 1, func(tx *tx, in *structs.Submission) ([]structs.Applied, error) {
	applied, err := defineQueues(tx, in.Queues)
	if err != nil {
		return nil, err
	}
	for i := range in.Specs {
		spec := &in.Specs[i]
		action, err := submit(tx, spec, in.User)
		if err != nil {
			return nil, err
		}
		applied = append(applied, structs.Applied{
			Kind: spec.Kind, Name: spec.Name, Action: action, Revision: tx.Application(spec.Name).Revision,
		})
	}
	// This comes last, so that one submission can give a queue children and move its applications to them.
	if err := checkParents(tx, in.Queues); err != nil {
		return nil, err
	}
	return applied, nil
})

func submit(tx *tx, spec *structs.Spec, user string) (action string, err error) {
	if err := tx.checkLeaf(spec.Queue); err != nil {
		return "", fmt.Errorf("%s %q: %w", spec.Kind, spec.Name, err)
	}
	before := tx.Application(spec.Name)
	app, action := &structs.Application{Name: spec.Name, Kind: spec.Kind, User: user, Count: 1, CreatedAt: tx.now}, "created"
	switch {
	case before == nil:
		before = &structs.Application{Stopped: true}
	case before.Deleting:
		return "", beingDeleted(before)
	case before.Kind != spec.Kind:
		return "", structs.Errorf(structs.Conflict, "%q is a %s; delete it before applying a %s of that name", spec.Name, before.Kind, spec.Kind)
	default:
		app, action = new(*before), "updated"
	}

	adoptSpec(tx, app, spec)
	if app.Kind == structs.Job {
		reviseJob(tx, before, app)
	} else {
		app.Attempt = 1
	}
	if app.EndedAt == 0 || app.Scheduled() {
		app.Stopped, app.Force = false, false
	}
	if reflect.DeepEqual(app, before) {
		return "unchanged", nil
	}
	if err := enterQueue(tx, before, app); err != nil {
		return "", err
	}
	note(tx, app, "%s: revision %d, count %d", action, app.Revision, app.Count)
	putWish(tx, app)
	return action, nil
}

// adoptSpec copies the settings. Those that running containers cannot take on make a new revision.
func adoptSpec(tx *tx, app *structs.Application, spec *structs.Spec) {
	if !reflect.DeepEqual(tx.Template(app.Name, app.Revision), &spec.Template) || app.EveryNode != spec.EveryNode ||
		!reflect.DeepEqual(app.Constraints, spec.Constraints) || !maps.Equal(app.Counted, spec.Counted) {
		addRevision(tx, app, spec.Template)
	}
	app.Queue, app.LostAfter, app.Transient = spec.Queue, spec.LostAfter, spec.Transient
	app.Priority, app.Placing, app.Batch = spec.Priority, spec.Placing, spec.Batch
	if spec.Count != nil {
		app.Count = *spec.Count
	} else if app.EveryNode {
		app.Count = tx.countSuited(app)
	}
}

func addRevision(tx *tx, app *structs.Application, template structs.Template) {
	app.Revision++
	app.LastFailed, app.LastFailure = "", ""
	revisions.put(tx, &structs.Revision{Application: app.Name, Number: app.Revision, Template: template})
	live := tx.LiveContainers(app.Name)
	for _, r := range revisions.list(tx.State, under(app.Name)) {
		inUse := slices.ContainsFunc(live, func(c *structs.Container) bool { return c.Revision == r.Number })
		if r.Number <= app.Revision-keptRevisions && !inUse {
			revisions.remove(tx, r)
		}
	}
}
