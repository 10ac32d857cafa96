package fsm

import (
	"cmp"
	"fmt"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

// Attempt returns the application whose master may act as that attempt. Any error tells the master to exit.
func (s *State) Attempt(id structs.AttemptID) (*structs.Application, error) {
	switch app := s.External(id.Application); {
	case app == nil:
		return nil, structs.NoSuchExternal(id.Application)
	case app.Attempt != id.Number:
		return nil, structs.Errorf(structs.NotFound, "%s is over, and the application is at attempt %d; this master should exit", id, app.Attempt)
	case !app.Unfinished():
		return nil, structs.Errorf(structs.NotFound, "%s is over, as the application is %s; this master should exit", id, view.ReportOf(app, nil).Stage)
	case app.External.Epoch != s.Epoch():
		return nil, structs.Errorf(structs.NotFound, "%s is over, as a snapshot was restored; this master should exit", id)
	default:
		return app, nil
	}
}

// RegisterMaster records where an attempt's master is.
var RegisterMaster = newCommand(45, "register a master", 1, func(tx *tx, in *wire.Registering) (wire.Registered, error) {
	app, err := tx.Attempt(in.Attempt)
	if err != nil {
		return wire.Registered{}, err
	}
	if app = editExternal(app); !app.External.Registered {
		note(tx, app, "the master of attempt %d registered", app.Attempt)
	}
	o := app.External
	o.Registered, o.Contact, o.Diagnostics = true, in.Contact, ""
	applications.put(tx, app)
	return wire.Registered{Attempt: in.Attempt, Queue: app.Queue, Sizes: tx.Sizes(), Viewers: o.Viewers, Modifiers: o.Modifiers}, nil
})

// Exchange records what a master's heartbeat changes. It passes over containers that are no longer on record.
var Exchange = newCommand(46, "hear from a master", 1, func(tx *tx, in *wire.Exchange) (structs.None, error) {
	app, err := tx.Attempt(in.Attempt)
	if err != nil {
		return structs.None{}, err
	}
	app = editExternal(app)
	app.External.Progress = in.Progress
	applications.put(tx, app)
	each := func(ids []structs.ContainerID, change func(*structs.Container)) {
		for _, id := range ids {
			if c, err := tx.editGranted(id); err == nil && id.Attempt == in.Attempt {
				change(c)
			}
		}
	}
	each(in.Known, func(c *structs.Container) {
		c.Grant.Known = true
		putContainer(tx, c)
	})
	each(in.KnownEnded, func(c *structs.Container) {
		c.Grant.KnownEnded = true
		putContainer(tx, c)
	})
	each(in.Release, func(c *structs.Container) { giveBack(tx, c, structs.ExitAborted, "its master released it") })
	return structs.None{}, nil
})

// FinishMaster ends an application with its master's verdict. A repeat does nothing.
var FinishMaster = newCommand(47, "finish an application", 1, func(tx *tx, in *wire.Finishing) (structs.None, error) {
	if app := tx.External(in.Attempt.Application); app != nil && app.Attempt == in.Attempt.Number && app.External.Verdict != "" {
		return structs.None{}, nil
	}
	app, err := tx.Attempt(in.Attempt)
	if err != nil {
		return structs.None{}, err
	} else if !app.External.Registered {
		return structs.None{}, structs.Errorf(structs.Conflict, "the master of %s has not registered; do that first", in.Attempt)
	}
	app = editExternal(app)
	o := app.External
	o.Verdict, o.Diagnostics, o.TrackingURL = in.Verdict, in.Diagnostics, cmp.Or(in.TrackingURL, o.TrackingURL)
	if app.EndedAt, o.Progress = tx.now, 1; in.Verdict == structs.VerdictFailed {
		app.LastFailure = "its master said so: " + cmp.Or(in.Diagnostics, "no reason given")
		if master := tx.masterOf(app); master != nil {
			app.LastFailed = master.ID
		}
	}
	note(tx, app, "its master finished: %s", in.Verdict)
	putDesired(tx, app)
	return structs.None{}, nil
})

// masterOf returns the container of the current attempt's master, or nil.
func (s *State) masterOf(app *structs.Application) *structs.Container {
	if c := containersByGrant.first(s, under(app.AttemptID().String())); c != nil && c.Master {
		return c
	}
	return nil
}

func lapse(tx *tx, l structs.Lapse) bool {
	app := tx.External(l.Attempt.Application)
	if app == nil || app.Attempt != l.Attempt.Number || !app.Unfinished() {
		return false
	}
	endAttempt(tx, editExternal(app), l.Why, l.AtFault)
	return true
}

// accountForGrant ends the attempt if c was its master, which has then not finished.
func accountForGrant(tx *tx, app *structs.Application, c *structs.Container) {
	if !c.Master || c.Attempt != app.Attempt || !app.Unfinished() {
		return
	}
	why := "its master ended before it had finished: " + describe(c, view.ReportOfGrant(c).Diagnostics)
	endAttempt(tx, editExternal(app), why, c.Drain == nil && c.Outcome != structs.PhaseLost)
}

// endAttempt begins the next attempt, or fails the application. The leader then removes the containers.
func endAttempt(tx *tx, app *structs.Application, why string, atFault bool) {
	o := app.External
	if atFault && o.Epoch == tx.Epoch() { // a restore may show an exit that followed a finish
		o.CountFailure(tx.now)
	}
	if master := tx.masterOf(app); master != nil {
		app.LastFailed = master.ID
	}
	o.Diagnostics = fmt.Sprintf("attempt %d: %s", app.Attempt, why)
	app.LastFailure = o.Diagnostics
	if note(tx, app, "%s", o.Diagnostics); o.Unmanaged || o.Failures >= o.MaxAttempts {
		app.EndedAt = tx.now
	} else {
		app.Attempt++
		o.Epoch, o.Granted, o.Registered, o.Contact, o.Progress = tx.Epoch(), 0, false, structs.Contact{}, 0
	}
	putDesired(tx, app)
}

// isUntold reports whether the master of a running attempt has yet to hear of c's end.
func isUntold(app *structs.Application, c *structs.Container) bool {
	return c.Grant != nil && !c.Grant.KnownEnded && c.Attempt == app.Attempt && app.Unfinished()
}
