package fsm

import (
	"reflect"
	"slices"

	"github.com/muster-cluster/muster/structs"
)

// Submit creates or changes applications, all or none.
var Submit = newCommand(10, "submit applications", 1, func(tx *tx, in *structs.Submission) ([]structs.Applied, error) {
	var applied []structs.Applied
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
	return applied, nil
})

func submit(tx *tx, spec *structs.Spec, user string) (action string, err error) {
	if queues.get(tx.State, spec.Queue) == nil {
		names := tx.queueNames()
		return "", structs.Errorf(structs.Invalid, "%s %q: there is no queue %q among %q.%s",
			spec.Kind, spec.Name, spec.Queue, names, structs.DidYouMean(spec.Queue, names))
	}
	before := tx.Application(spec.Name)
	app, action := &structs.Application{Name: spec.Name, Kind: spec.Kind, User: user, Count: 1, Attempt: 1, CreatedAt: tx.now}, "created"
	switch {
	case before == nil:
	case before.Deleting:
		return "", beingDeleted(before)
	case before.Kind != spec.Kind:
		return "", structs.Errorf(structs.Conflict, "%q is a %s; delete it before applying a %s of that name", spec.Name, before.Kind, spec.Kind)
	default:
		app, action = new(*before), "updated"
	}

	app.Queue, app.LostAfter, app.Transient = spec.Queue, spec.LostAfter, spec.Transient
	if spec.Count != nil {
		app.Count = *spec.Count
	}
	if !reflect.DeepEqual(tx.Template(app.Name, app.Revision), &spec.Template) {
		addRevision(tx, app, spec.Template)
	}
	if before != nil && app.Kind == structs.Job && (app.Revision != before.Revision || app.Count != before.Count) {
		app.Attempt++
		app.Progress, app.EndedAt, app.LastFailure = structs.Progress{}, 0, ""
	}
	if app.EndedAt == 0 {
		app.Stopped, app.Force = false, false
	}
	if reflect.DeepEqual(app, before) {
		return "unchanged", nil
	}
	note(tx, app, "%s: revision %d, count %d", action, app.Revision, app.Count)
	putWish(tx, app)
	return action, nil
}

func addRevision(tx *tx, app *structs.Application, template structs.Template) {
	app.Revision++
	app.LastFailure = ""
	revisions.put(tx, &structs.Revision{Application: app.Name, Number: app.Revision, Template: template})
	live := tx.LiveContainers(app.Name)
	for _, r := range revisions.list(tx.State, under(app.Name)) {
		inUse := slices.ContainsFunc(live, func(c *structs.Container) bool { return c.Revision == r.Number })
		if r.Number <= app.Revision-keptRevisions && !inUse {
			revisions.remove(tx, r)
		}
	}
}
