package fsm

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

const keptEvents = 20

var (
	applications = newTable("applications", func(a *structs.Application) string { return a.Name },
		func(tx *tx, a *structs.Application) {
			touchApplication(tx, a.Name)
			tx.touch(AllQueues)
		})
	applicationsByQueue = applications.by(func(a *structs.Application) string { return join(a.Queue, a.Name) })
)

func touchApplication(tx *tx, name string) {
	tx.touch(AllApplications)
	tx.touch(ApplicationTopic(name))
}

// Application returns the named application, or nil.
func (s *State) Application(name string) *structs.Application { return applications.get(s, name) }

// Applications returns all applications, by name.
func (s *State) Applications() []*structs.Application { return applications.list(s, "") }

// Status sums up the named application, or returns nil if there is none.
func (s *State) Status(name *structs.Named) *view.ApplicationStatus {
	app := s.Application(name.Name)
	if app == nil {
		return nil
	}
	status := s.fullStatus(app)
	status.Template = s.Template(app.Name, app.Revision)
	return &status
}

// Definition returns the spec of the named fleet or job, or nil if there is none.
func (s *State) Definition(name *structs.Named) *view.Definition {
	app := s.Application(name.Name)
	if app == nil || app.External != nil {
		return nil
	}
	spec := s.specOf(app)
	spec.Schedule = spec.Schedule.Unambiguous()
	return &view.Definition{Spec: spec, User: app.User, SpecIndex: app.SpecIndex}
}

func (s *State) specOf(app *structs.Application) structs.Spec {
	return app.Spec(cmp.Or(s.Template(app.Name, app.Revision), &structs.Template{}))
}

// Statuses sums up every application, by name.
func (s *State) Statuses() []view.ApplicationStatus {
	var statuses []view.ApplicationStatus
	for app := range applications.scan(s, "") {
		statuses = append(statuses, s.fullStatus(app))
	}
	return statuses
}

func (s *State) countedStatus(app *structs.Application) view.ApplicationStatus {
	return view.StatusOf(app, s.Counts(app.Name), s.countsAt(app.Name, app.Revision))
}

func (s *State) fullStatus(app *structs.Application) view.ApplicationStatus {
	status := s.countedStatus(app)
	template, secretVersions := s.Template(app.Name, app.Revision), map[int]string{}
	for c := range containersByApplication.scan(s, under(app.Name, livePart)) {
		status.Inspect(c, template)
		s.inspectInputs(&status, c, secretVersions)
		s.countPeerClaims(&status, c)
	}
	s.countSpills(&status)
	if status.Moving = s.describeMoves(app.Name); app.IsAwaiting() && app.Unfinished() && app.Obstacle != "" {
		status.HeldBack = "it comes after " + app.Obstacle
	}
	return status
}

// briefStatus may lack NewestSince. It reads the containers only if one of them has to say why it is not ready.
func (s *State) briefStatus(app *structs.Application) view.ApplicationStatus {
	status := s.countedStatus(app)
	if status.Ready+status.Outdated+status.Draining < status.Live {
		return s.fullStatus(app)
	}
	return status
}

// Scale sets the size of a fleet, and starts it again if it was stopped.
var Scale = newCommand(8, "scale a fleet", 1, func(tx *tx, in *wire.Scaling) (structs.None, error) {
	app, err := editApplication(tx, in.Name)
	switch {
	case err != nil:
		return structs.None{}, err
	case in.Sizes != nil:
		return structs.None{}, resize(tx, app, in.Sizes)
	case app.External != nil:
		return structs.None{}, structs.Errorf(structs.Invalid, "%q has a master of its own, which decides its size", app.Name)
	case app.Kind != structs.Fleet:
		return structs.None{}, structs.Errorf(structs.Invalid,
			"%q is a job, and only fleets scale; change its count and apply it to run it again", app.Name)
	case app.EveryNode:
		return structs.None{}, structs.Errorf(structs.Invalid,
			"fleet %q runs on every node, so it has no count to set; change its constraints and apply it", app.Name)
	case app.Buffer != nil:
		return structs.None{}, structs.Errorf(structs.Invalid,
			"fleet %q is sized by its claims, so it has no count to set; change its buffer with -ready, -min or -max, or stop it", app.Name)
	case app.Autoscale != nil:
		return structs.None{}, structs.Errorf(structs.Invalid,
			"fleet %q is sized by its load, so it has no count to set; change its bounds with -min and -max, or stop it", app.Name)
	case app.Deleting:
		return structs.None{}, beingDeleted(app)
	case app.Count != in.Count || app.Stopped:
		if app.Stopped {
			if err := tx.admit(app); err != nil {
				return structs.None{}, err
			}
		}
		note(tx, app, "scaled from %d to %d", app.Count, in.Count)
		app.Count, app.Stopped, app.Force = in.Count, false, false
		if err := tx.checkSharing(app); err != nil {
			return structs.None{}, err
		}
		putDesired(tx, app)
	}
	return structs.None{}, nil
})

// Stop has an application's master end its containers, and optionally forgets it then. A run's name stands for all its jobs.
var Stop = newCommand(9, "stop an application", 1, func(tx *tx, in *wire.Stopping) (structs.None, error) {
	app, err := editApplication(tx, in.Name)
	if strays := tx.LiveContainers(in.Name); err != nil && len(strays) > 0 {
		return structs.None{}, stopStrays(tx, strays, in)
	} else if err != nil {
		return structs.None{}, err
	}
	if !app.IsRun() {
		stop(tx, app, in)
		return structs.None{}, nil
	}
	for _, job := range jobsByRun.list(tx.State, under(app.Name)) {
		stop(tx, new(*job), in)
	}
	return structs.None{}, nil
})

func stop(tx *tx, app *structs.Application, in *wire.Stopping) {
	switch {
	case in.Force && !app.Force:
		note(tx, app, "stopped by force")
	case !app.Stopped:
		note(tx, app, "stopped")
	}
	app.Stopped, app.Force, app.Deleting = true, app.Force || in.Force, app.Deleting || in.Delete
	app.Rollout = nil
	putDesired(tx, app)
	for _, c := range tx.LiveContainers(app.Name) {
		if in.Force && c.SilentSince != 0 {
			giveUp(tx, new(*c))
		} else if in.Force && c.Drain != nil && tx.Format() >= structs.Format2 {
			drain(tx, new(*c), structs.Drain{Force: true}) // its master would pass over one that a preemption has forced
		}
	}
	finishDeleting(tx, app.Name)
}

func giveUp(tx *tx, c *structs.Container) {
	lose(tx, c, "it was stopped by force while node "+c.Node+" was silent")
}

// stopStrays forces out adopted containers whose application is gone, so that no master can.
func stopStrays(tx *tx, strays []*structs.Container, in *wire.Stopping) error {
	if !in.Force || !in.ByOperator {
		return structs.Errorf(structs.Conflict, "there is no fleet or job named %q, only %s of a former one, draining; an operator's -force ends even held ones",
			in.Name, structs.Plural(len(strays), "container"))
	}
	for _, c := range strays {
		if c.SilentSince != 0 {
			giveUp(tx, new(*c))
		} else {
			drain(tx, new(*c), structs.Drain{Force: true})
		}
	}
	return nil
}

func editApplication(tx *tx, name string) (*structs.Application, error) {
	if app := applications.edit(tx, name); app != nil {
		return app, nil
	}
	var names []string
	for app := range applications.scan(tx.State, "") {
		names = append(names, app.Name)
	}
	return nil, structs.NoSuchApplication(name, names)
}

func beingDeleted(app *structs.Application) error {
	return structs.Errorf(structs.Conflict,
		"%s %q is being deleted; wait for its containers to end, or use delete -force", app.Kind, app.Name)
}

// putDesired stores a change that the owner asked for.
func putDesired(tx *tx, app *structs.Application) {
	if before := tx.Application(app.Name); before == nil || !reflect.DeepEqual(tx.specOf(before), tx.specOf(app)) {
		app.SpecIndex = tx.index
	}
	app.Generation++
	app.Crashes, app.Waiting, app.Missing = structs.Crashes{}, "", 0
	if app.StoppedAt = 0; app.Stopped {
		app.StoppedAt = tx.now
	}
	applications.put(tx, app)
	if app.Kind == structs.Fleet && (app.Stopped || app.Count == 0 && app.Buffer == nil) { // a buffer's count leaves out the matches that drain
		endBackfill(tx, tx.LiveContainers(app.Name))
	}
}

func note(tx *tx, app *structs.Application, format string, args ...any) {
	recent := app.Events[max(0, len(app.Events)-keptEvents+1):]
	app.Events = slices.Concat(recent, []structs.Event{{Time: tx.now, Message: fmt.Sprintf(format, args...), Author: tx.author}})
}

func finishDeleting(tx *tx, name string) {
	app := tx.Application(name)
	if app != nil && app.Deleting && !tx.hasLiveContainers(name) {
		removeApplication(tx, app)
	}
}

func removeApplication(tx *tx, app *structs.Application) {
	for _, c := range containersByApplication.list(tx.State, under(app.Name)) {
		containers.remove(tx, c)
	}
	for _, r := range revisions.list(tx.State, under(app.Name)) {
		revisions.remove(tx, r)
	}
	forgetSetbacks(tx, app.Name)
	forgetPins(tx, app.Name)
	gangs.remove(tx, gangs.get(tx.State, app.Name))
	declareIntentions(tx, app.Name)
	applications.remove(tx, app)
}
