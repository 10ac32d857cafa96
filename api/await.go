package api

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// The ways in which what was applied may come to nothing. Await wraps them with the facts.
var (
	ErrFailed     = errors.New("it fails")
	ErrSuperseded = errors.New("it was superseded")
	ErrStopped    = errors.New("somebody has stopped it")
	ErrPaused     = errors.New("somebody has paused its rollout")
)

// Await returns once what was applied has happened: a fleet is ready and has lasted its MinUptime, or its
// canaries have; a job has succeeded, or is on its schedule. It passes each version of the application to see.
// A SpecIndex of 0 stands for whichever spec has that Revision.
func (f Follower) Await(ctx context.Context, applied Applied, see func(*Application)) error {
	w := &awaited{Applied: applied, began: time.Now()}
	// Without a check a container is ready as soon as it runs, so only time tells it from one that crashes.
	var onTrial *Application
	for {
		var rest time.Duration
		err := f.Application(ctx, applied.Name, func(app *Application) (done bool, err error) {
			see(app)
			done, err = w.judge(app)
			isUp := done || app.Buffer != nil && app.Ready > 0 // a buffer that is claimed from is seldom full
			lasted := isUp && onTrial != nil && app.Revision == onTrial.Revision && app.LastFailed == onTrial.LastFailed
			if onTrial = nil; lasted || err != nil {
				return true, err
			} else if done && app.State == StateReady {
				onTrial, rest = app, w.untilProven(app)
			}
			return done, nil
		})
		if err != nil || rest <= 0 {
			return err
		}
		if err := pause(ctx, rest); err != nil {
			return err
		}
	}
}

type awaited struct {
	Applied
	began time.Time
	// attempt and createIndex are those of the application while it had the spec.
	attempt     int
	createIndex uint64
	// lastFailed is the failure that there was already.
	lastFailed string
}

func (w *awaited) judge(app *Application) (done bool, _ error) {
	if w.SpecIndex == 0 && app.Revision == w.Revision {
		w.SpecIndex = app.SpecIndex
	}
	if app.SpecIndex == w.SpecIndex && w.createIndex == 0 {
		w.attempt, w.createIndex, w.lastFailed = app.Attempt, app.CreateIndex, app.LastFailed
	}
	sameRun := app.Kind == Job && app.Attempt == w.attempt && app.CreateIndex == w.createIndex && app.NextRun.IsZero()
	switch r := app.RolledBack; {
	case r != nil && r.Revision >= w.Revision:
		return true, fmt.Errorf("%w, and %s", ErrFailed, r)
	case app.SpecIndex != w.SpecIndex && !sameRun:
		return true, fmt.Errorf("%w by a later change, and is at revision %d with a count of %d", ErrSuperseded, app.Revision, app.Count)
	case !app.NextRun.IsZero():
		return true, nil
	}
	switch app.State {
	case StateReady, StateCanary, StateSucceeded:
		return true, nil
	case StateScheduled:
		return true, errors.New("no time on its schedule is still to come; change the schedule")
	case StateFailed, StateFailing:
		if hasVerdict := app.Probation != nil && app.Probation.Verdict != ""; hasVerdict && app.LastFailed == w.lastFailed {
			return false, nil // it is being tried again, and will either fail or be cleared
		}
		return true, fmt.Errorf("%w; the last failure was %s", ErrFailed, app.LastFailure)
	case StatePaused:
		return true, ErrPaused
	case StateStopping, StateStopped:
		return true, ErrStopped
	}
	return false, nil
}

// untilProven returns how much of MinUptime the fleet's newest container has left. It compares only the leader's times.
func (w *awaited) untilProven(app *Application) time.Duration {
	if app.Ready == 0 || app.Update.MinUptime == nil {
		return 0
	}
	least, now := time.Duration(*app.Update.MinUptime), w.At.Add(time.Since(w.began))
	if n := len(app.Events); n > 0 && app.Events[n-1].Time.After(now) {
		now = app.Events[n-1].Time
	}
	if app.NewestSince.IsZero() {
		return least
	}
	return min(app.NewestSince.Add(least).Sub(now), least)
}
