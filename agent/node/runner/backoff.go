package runner

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/muster-cluster/muster/rpc"
)

// retrier spaces the tries of one loop, and keeps a lasting failure from filling the log.
type retrier struct {
	pauses backoff.ExponentialBackOff
	// failures counts those in a row.
	failures int
	lastErr  string
}

// newRetrier pauses for at most 500 ms, which leaves several tries within the time that the leader gives a node to reconnect.
func newRetrier() retrier {
	return retrier{pauses: backoff.ExponentialBackOff{
		InitialInterval: 15 * time.Millisecond, MaxInterval: 375 * time.Millisecond, Multiplier: 2, RandomizationFactor: 1.0 / 3,
	}}
}

func (r *retrier) succeed() { *r = newRetrier() }

// fail counts a failure, and reports whether it differs from the one before.
func (r *retrier) fail(err error) (news bool) {
	news, r.lastErr = err.Error() != r.lastErr, err.Error()
	r.failures++
	return news
}

// pause reports false if ctx ends first.
func (r *retrier) pause(ctx context.Context) bool { return rpc.Sleep(ctx, r.pauses.NextBackOff()) }
