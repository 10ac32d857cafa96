package api

import (
	"context"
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
