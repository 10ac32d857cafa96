package download

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"
)

const (
	// Tries span about three minutes, unless the server asks for longer pauses.
	Tries                 = 12
	firstPause, lastPause = 500 * time.Millisecond, 30 * time.Second
	maxRetryAfter         = 10 * time.Minute
)

// Temporary is a failure that another try may not meet.
type Temporary struct {
	Err error
	// After is the pause that the server has asked for, if any.
	After time.Duration
}

// Error does not come with Unwrap, so that no decoder takes a cut connection for the end of its input.
func (t *Temporary) Error() string { return t.Err.Error() }

// Retry calls try until it meets no *Temporary, or the tries or the time run out. It tells note of each failure that is not final.
func Retry(ctx context.Context, tries int, note func(error), try func() error) error {
	pauses := backoff.ExponentialBackOff{InitialInterval: firstPause, MaxInterval: lastPause, Multiplier: 2, RandomizationFactor: 0.5}
	for tried := 1; ; tried++ {
		err := try()
		failure, temporary := errors.AsType[*Temporary](err)
		if !temporary {
			return err
		}
		pause := max(failure.After, 0) + pauses.NextBackOff() // the nodes that were told one time must not all come back at it
		deadline, bounded := ctx.Deadline()
		switch tooLate := bounded && time.Until(deadline) < pause; {
		case failure.After > maxRetryAfter || failure.After > 0 && tooLate:
			return fmt.Errorf("%w, and asks for a pause of %s", err, failure.After.Round(time.Second))
		case tried == tries || tooLate:
			return fmt.Errorf("%w, at try %d", err, tried)
		}
		note(err)
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
