package fsm

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
)

// beginWait holds back an application's current revision or run until what it comes after is done.
func beginWait(tx *tx, app *structs.Application) {
	app.Obstacle = ""
	app.Awaiting = structs.Each(app.After, func(name string) structs.Awaited {
		return structs.Awaited{Name: name, Revision: cmp.Or(tx.Application(name), &structs.Application{}).Revision}
	})
}

// settleOrder checks the order of a submission once all of it is stored, and has each wait begin from what was applied with it.
func settleOrder(tx *tx, specs []structs.Spec) error {
	after := func(name string) []string { return cmp.Or(tx.Application(name), &structs.Application{}).After }
	for i := range specs {
		spec := &specs[i]
		if err := tx.checkAwaitable(spec); err != nil {
			return structs.Errorf(structs.Invalid, "%s %q: %v", spec.Kind, spec.Name, err)
		}
		if app := applications.edit(tx, spec.Name); app.IsAwaiting() {
			beginWait(tx, app)
			applications.put(tx, app)
		}
	}
	if name, err := structs.CheckOrder(structs.Each(specs, func(spec structs.Spec) string { return spec.Name }), after); err != nil {
		return structs.Errorf(structs.Invalid, "%s %q: %v", tx.Application(name).Kind, name, err)
	}
	return nil
}

func (s *State) checkAwaitable(spec *structs.Spec) error {
	for _, name := range spec.After {
		if app := s.Application(name); app == nil || app.External != nil {
			names := structs.Each(s.Applications(), func(a *structs.Application) string { return a.Name })
			return structs.FieldPath{"after"}.Refuse("there is no fleet or job named %q; apply that first, or in the same file.%s", name, structs.DidYouMean(name, names))
		}
	}
	return nil
}

// Wait is how an application stands with those that it comes after.
type Wait struct {
	// For names what it still waits for, and is empty if that is nothing but time.
	For string
	// Failed is set if that will not come about by itself.
	Failed bool
	// Until is when the last of them will have lasted its min_uptime.
	Until structs.Time
}

// IsOver reports whether the application may go on.
func (w Wait) IsOver(now structs.Time) bool { return w.For == "" && now >= w.Until }

// Obstacle is For if that has failed, or else "".
func (w Wait) Obstacle() string {
	if !w.Failed {
		return ""
	}
	return w.For
}

// WaitOf prefers a failure, and names the one at the root of it. It looks back one step, to what that has on record.
func (s *State) WaitOf(app *structs.Application) (wait Wait) {
	for _, awaited := range app.Awaiting {
		next := s.waitFor(awaited)
		if next.Until = max(next.Until, wait.Until); wait.For == "" || next.Failed && !wait.Failed {
			wait = next
		}
	}
	return wait
}

func (s *State) waitFor(awaited structs.Awaited) Wait {
	app := s.Application(awaited.Name)
	if app == nil {
		return Wait{For: awaited.Name + ", which has been deleted", Failed: true}
	}
	name, status := string(app.Kind)+" "+app.Name, s.countedStatus(app)
	failed := func(how string) Wait {
		return Wait{For: fmt.Sprintf("%s, which %s; see `muster why %s`", name, how, app.Name), Failed: true}
	}
	left := s.revision(app.Name, app.Revision-1)
	switch state := status.State; {
	case app.RolledBack != nil && app.RolledBack.Revision >= awaited.Revision, left != nil && left.Rejected && left.Number >= awaited.Revision:
		return failed("was rolled back")
	case state == view.StateSucceeded:
		return Wait{}
	case state == view.StateReady:
		return Wait{Until: s.fullStatus(app).NewestSince.Add(*app.Update.MinUptime)}
	case state == view.StateFailed:
		return failed("has failed")
	case app.Stopped:
		return failed("is stopped")
	case app.IsAwaiting() && app.Obstacle != "":
		return Wait{For: app.Obstacle, Failed: true}
	case state == view.StateIdle:
		return Wait{For: name + " to succeed when it is next run, as by `muster restart " + app.Name + "`; a submit runs only a copy"}
	case state == view.StateFailing && app.Crashes.InARow > 0: // without a crash since, it is being tried again
		return failed("keeps failing")
	case state == view.StateScheduled:
		return Wait{For: name + " to succeed at the next time on its schedule"}
	case app.Kind == structs.Fleet:
		return Wait{For: name + " to be ready"}
	}
	return Wait{For: name + " to succeed"}
}

// reviewWait ends an application's wait or records what it has failed on, and reports whether either was due.
func reviewWait(tx *tx, app *structs.Application) bool {
	wait, known := tx.WaitOf(app), app.Obstacle
	if app.Obstacle = wait.Obstacle(); !app.IsAwaiting() || !wait.IsOver(tx.now) {
		return app.Obstacle != known
	}
	note(tx, app, "what it comes after is done: %.500s", strings.Join(app.After, ", "))
	app.Awaiting, app.Waiting, app.Missing = nil, "", 0
	return true
}
