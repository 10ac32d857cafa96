package fsm

import (
	"cmp"
	"fmt"
	"reflect"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// Submit creates or changes queues and applications, all or none.
var Submit = newCommand(10, "submit applications", 1, func(tx *tx, in *wire.Submission) ([]wire.Applied, error) {
	applied, err := defineQueues(tx, in.Queues, in.Expect.Queues)
	if err != nil {
		return nil, err
	}
	for i := range in.Specs {
		spec := &in.Specs[i]
		before := cmp.Or(tx.Application(spec.Name), &structs.Application{Kind: spec.Kind})
		if err := wire.CheckExpected(in.Expect.Specs, before.Kind, spec.Name, before.SpecIndex); err != nil {
			return nil, err
		}
		action, err := submit(tx, spec, in.User)
		if err != nil {
			return nil, err
		}
		app := tx.Application(spec.Name)
		applied = append(applied, wire.Applied{Kind: app.Kind, Name: app.Name, Action: action, Revision: app.Revision, SpecIndex: app.SpecIndex})
	}
	if tx.Format() >= structs.Format2 {
		for i := range applied {
			applied[i].At = tx.now
		}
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

	unsaid := tx.checkStillShared(before, spec)
	adoptSpec(tx, app, spec)
	if err := cmp.Or(tx.checkSharing(app), unsaid); err != nil {
		return "", err
	}
	if allowMoves(tx, app.Name, app.Constraints) {
		app.Generation++
	}
	if app.Kind == structs.Job {
		reviseJob(tx, before, app)
	} else {
		app.Attempt = 1
	}
	if app.EndedAt == 0 || app.Scheduled() {
		app.Stopped, app.Force = false, false
	}
	if reflect.DeepEqual(app, before) {
		if app.Crashes.InARow > 0 && tx.Format() >= structs.Format2 { // whoever applies it again has mended something
			note(tx, app, "applied again, so its crashes are forgotten")
			putDesired(tx, app)
		}
		return "unchanged", nil
	}
	if err := enterQueue(tx, before, app); err != nil {
		return "", err
	}
	note(tx, app, "%s: revision %d, count %d", action, app.Revision, app.Count)
	putDesired(tx, app)
	return action, nil
}

// adoptSpec copies the settings. A change to those that a container is made by makes a new revision.
func adoptSpec(tx *tx, app *structs.Application, spec *structs.Spec) {
	next := structs.Revision{Terms: spec.Terms(), Template: spec.Template}
	if current := tx.revision(app.Name, app.Revision); current == nil {
		revise(tx, app, next, "created")
	} else if next.Restart = current.Restart; !current.Same(&next) {
		revise(tx, app, next, "applied")
	}
	app.Queue, app.Options, app.Transient = spec.Queue, spec.Options, spec.Transient
	app.Priority, app.Placing, app.Batch = spec.Priority, spec.Placing, spec.Batch
	switch {
	case spec.Count != nil:
		app.Count = *spec.Count
	case app.EveryNode:
		app.Count = tx.countSuited(app)
	case spec.Buffer != nil && !reflect.DeepEqual(spec.Buffer, app.Buffer):
		claims := structs.CountClaims(tx.LiveContainers(app.Name))
		if tx.Format() < structs.Format2 {
			claims.Draining = 0
		}
		app.Count = spec.Buffer.Count(claims)
	}
	app.Labels, app.Buffer, app.Update, app.CountGiven = spec.Labels, spec.Buffer, spec.Update, spec.Count != nil
}
