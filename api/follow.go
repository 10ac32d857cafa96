package api

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	// outageLimit is how long a Follower outlasts a missing agent, leader or node.
	outageLimit = 2 * time.Minute
	outagePause = 250 * time.Millisecond
	// followPause keeps a busy application from making its followers busy too.
	followPause = 10 * time.Millisecond
)

// Follower waits for things to happen, and outlasts elections and restarts while it does.
type Follower struct {
	Client *Client
	// Note is told what a person who waits would want to know.
	Note func(format string, args ...any)
	// Dropped, if set, is called when output that was to be read has gone to stay within log_limit.
	Dropped func()
}

// Persist repeats a read while it fails in a way that may pass.
func (f Follower) Persist(ctx context.Context, read func() error) error {
	var giveUp time.Time
	for {
		switch err := read(); {
		case !IsTemporary(err):
			return err
		case giveUp.IsZero():
			giveUp = time.Now().Add(outageLimit)
			f.Note("%v; trying again", err)
		case time.Now().After(giveUp):
			return err
		}
		if err := pause(ctx, outagePause); err != nil {
			return err
		}
	}
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err()
}

// Follow passes each version of a result to see, until that reports true or fails.
func Follow[T any](ctx context.Context, f Follower, read func(Query) (T, uint64, error), see func(T) (done bool, _ error)) error {
	var q Query
	for {
		var result T
		err := f.Persist(ctx, func() (err error) {
			result, q.Index, err = read(q)
			return err
		})
		if err != nil {
			return err
		}
		if done, err := see(result); done || err != nil {
			return err
		}
		if err := pause(ctx, followPause); err != nil {
			return err
		}
	}
}

// Application follows a fleet or a job.
func (f Follower) Application(ctx context.Context, name string, see func(*Application) (done bool, _ error)) error {
	return Follow(ctx, f, func(q Query) (*Application, uint64, error) { return f.Client.Application(ctx, name, q) }, see)
}

// Containers follows the containers of a fleet or a job.
func (f Follower) Containers(ctx context.Context, application string, see func([]Container) (done bool, _ error)) error {
	return Follow(ctx, f, func(q Query) ([]Container, uint64, error) { return f.Client.Containers(ctx, application, q) }, see)
}

// The ways in which what was applied may come to nothing. Await wraps them with the facts.
var (
	ErrFailed     = errors.New("it fails")
	ErrSuperseded = errors.New("it was superseded")
	ErrStopped    = errors.New("somebody has stopped it")
	ErrPaused     = errors.New("somebody has paused its rollout")
	ErrHeldBack   = errors.New("it is held back")
)

// Await returns once what was applied has happened: a fleet is ready and has lasted its MinUptime, or its
// canaries have; a job has succeeded, or waits for its schedule or to be submitted. It passes each version of the application to see.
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
	// hadVerdict is set if it had failed its probation already.
	hadVerdict bool
}

func (w *awaited) judge(app *Application) (done bool, _ error) {
	hasVerdict := app.Probation != nil && app.Probation.Verdict != ""
	if w.SpecIndex == 0 && app.Revision == w.Revision {
		w.SpecIndex = app.SpecIndex
	}
	if app.SpecIndex == w.SpecIndex && w.createIndex == 0 {
		w.attempt, w.createIndex, w.lastFailed = app.Attempt, app.CreateIndex, app.LastFailed
		w.hadVerdict = hasVerdict
	}
	sameRun := app.Kind == Job && app.Attempt == w.attempt && app.CreateIndex == w.createIndex && app.NextRun.IsZero()
	switch r := app.RolledBack; {
	case r != nil && r.Revision >= w.Revision:
		return true, fmt.Errorf("%w, and %s", ErrFailed, r)
	case app.SpecIndex != w.SpecIndex && !sameRun:
		return true, fmt.Errorf("%w by a later change, and is at revision %d with a count of %d", ErrSuperseded, app.Revision, app.Count)
	case !app.NextRun.IsZero() || w.OnDemand || app.State == StateIdle:
		return true, nil
	case app.HeldBack != "":
		return true, fmt.Errorf("%w, since %s", ErrHeldBack, app.HeldBack)
	}
	switch app.State {
	case StateReady, StateCanary, StateSucceeded:
		return true, nil
	case StateScheduled:
		return true, errors.New("no time on its schedule is still to come; change the schedule")
	case StateFailed, StateFailing:
		if hasVerdict && app.LastFailed == "" { // it missed its deadline
			return true, ErrFailed
		} else if hasVerdict && w.hadVerdict && app.LastFailed == w.lastFailed {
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
